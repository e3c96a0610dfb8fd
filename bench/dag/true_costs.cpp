#include "dag/true_costs.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "workloads/random.hpp"

namespace yoke::bench {
namespace {

/// Uniform in the logarithm, so that a device is as likely to suit a task as not to.
double affinity_of(std::size_t task, std::size_t device, const dag_machine& machine) {
  const double draw = random_fraction(random_bits(machine.seed) + task * machine.speeds.size() + device);
  return std::pow(machine.affinity, 2 * draw - 1);
}

/// An empty buffer would not order its readers after its writer.
std::size_t buffer_bytes(const graph_task& task) { return std::max<std::size_t>(task.output_bytes, 1); }

}  // namespace

detail::scenario as_scenario(const task_graph& graph, const dag_machine& machine, std::size_t epochs) {
  detail::scenario truth{.name = graph.name, .epochs = epochs, .size = 1};
  std::size_t memory_bytes = std::size_t{16} << 30U;
  for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
    const graph_task& task = graph.tasks[id];
    memory_bytes += 2 * buffer_bytes(task);
    truth.buffers.push_back({task.name, buffer_bytes(task)});
    truth.tasks.push_back(
        {.name = task.name, .seconds_per_index = task.seconds, .reads = task.after, .writes = {id}, .split = false});
    for (std::size_t device = 0; device < machine.speeds.size(); ++device) {
      truth.tasks.back().affinity.push_back(affinity_of(id, device, machine));
    }
  }
  for (const double speed : machine.speeds) {
    truth.devices.push_back({.name = "gpu " + std::to_string(truth.devices.size()),
                             .speed = {.steps = {{0, speed}}},
                             .memory = {{memory_bytes, machine.link_gb_s * 1e9}},
                             .latency = dag_machine::latency_seconds,
                             .fixed = dag_machine::item_seconds});
  }
  return truth;
}

std::vector<costed_task> simulated_costs(const task_graph& graph, const dag_machine& machine) {
  std::vector<costed_task> tasks = thread_costs(graph, machine);
  for (costed_task& task : tasks) {
    for (double& seconds : task.seconds) seconds += dag_machine::item_seconds;
    for (auto& [from, copy_seconds] : task.inputs) {
      const auto bytes = static_cast<double>(buffer_bytes(graph.tasks[from]));
      copy_seconds = 2 * (dag_machine::item_seconds + bytes / (machine.link_gb_s * 1e9));  // To the host, and on.
    }
  }
  return tasks;
}

std::vector<costed_task> thread_costs(const task_graph& graph, const dag_machine& machine) {
  std::vector<costed_task> tasks(graph.tasks.size());
  for (std::size_t id = 0; id < tasks.size(); ++id) {
    for (std::size_t device = 0; device < machine.speeds.size(); ++device) {
      const double speed = machine.speeds[device] * affinity_of(id, device, machine);
      tasks[id].seconds.push_back(graph.tasks[id].seconds / speed);
    }
    for (const std::size_t earlier : graph.tasks[id].after) tasks[id].inputs.push_back({.from = earlier});
  }
  return tasks;
}

}  // namespace yoke::bench
