#include "dag/dag_command.hpp"

#include <nlohmann/json.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <functional>
#include <iostream>
#include <numeric>
#include <span>
#include <sstream>
#include <utility>

#include "dag/heft.hpp"
#include "dag/paced_graph.hpp"
#include "dag/task_graph.hpp"
#include "input/text.hpp"
#include "output.hpp"
#include "simulate/simulate.hpp"
#include "timing.hpp"

namespace yoke::bench {
namespace {

constexpr std::size_t most_devices = 64;

struct replay {
  std::string graph;
  std::size_t tasks = 0;
  double heft_seconds = 0;
  double alone_seconds = 0;  ///< On the best device.
  std::vector<double> epoch_seconds;

  /// The mean of the last third of the epochs.
  [[nodiscard]] double settled_seconds() const {
    const auto last = std::span(epoch_seconds).last(std::max<std::size_t>(1, epoch_seconds.size() / 3));
    return std::accumulate(last.begin(), last.end(), 0.0) / static_cast<double>(last.size());
  }
  [[nodiscard]] double ratio() const { return heft_seconds / settled_seconds(); }

  [[nodiscard]] double overall_ratio() const {
    return heft_seconds * static_cast<double>(epoch_seconds.size()) /
           std::accumulate(epoch_seconds.begin(), epoch_seconds.end(), 0.0);
  }

  /// The speed of the slowest epoch after the first, over that of the best device alone.
  [[nodiscard]] double worst_over_alone() const {
    return alone_seconds / std::ranges::max(std::span(epoch_seconds).subspan(epoch_seconds.size() > 1 ? 1 : 0));
  }
};

double seconds_alone(const std::vector<costed_task>& costs, std::size_t devices) {
  std::vector<double> totals(devices);
  for (const costed_task& task : costs) std::ranges::transform(totals, task.seconds, totals.begin(), std::plus{});
  return std::ranges::min(totals);
}

replay replay_simulated(const task_graph& recorded, const dag_options& options) {
  const std::vector<costed_task> costs = simulated_costs(recorded, options.machine);
  return {recorded.name, recorded.tasks.size(), schedule_by_heft(costs).makespan,
          seconds_alone(costs, options.machine.speeds.size()),
          simulate_epochs(as_scenario(recorded, options.machine, options.epochs))};
}

/// Threads share their memory, so no output has to travel, and `precede` says all that the accesses would.
graph as_graph(const task_graph& recorded, paced_graph& bodies) {
  graph tasks;
  std::vector<node> nodes;
  for (const graph_task& task : recorded.tasks) {
    const auto body = [&bodies, id = nodes.size()](host_chunk chunk) { bodies.run_task(id, chunk.device()); };
    nodes.push_back(tasks.task(task.name, body));
    for (const std::size_t earlier : task.after) nodes[earlier].precede(nodes.back());
  }
  return tasks;
}

replay replay_on_threads(const task_graph& recorded, const dag_options& options) {
  constexpr double least_seconds = 1e-12;
  std::vector<costed_task> costs = thread_costs(recorded, options.machine);
  const double unscaled = schedule_by_heft(costs).makespan;
  if (unscaled < least_seconds) throw bad_input("--threads: the tasks of " + excerpt(recorded.name) + " take no time");
  replay result{recorded.name, recorded.tasks.size(), options.heft_ms / 1e3};
  for (costed_task& task : costs) {
    for (double& seconds : task.seconds) seconds *= result.heft_seconds / unscaled;
  }

  result.alone_seconds = seconds_alone(costs, options.machine.speeds.size());
  paced_graph bodies(std::move(costs));
  const graph tasks = as_graph(recorded, bodies);
  executor runner(std::vector<device>(options.machine.speeds.size(), host_device(1)));
  const timed_step epoch{.body = [&] { runner.run(tasks); }, .after = [&] { bodies.finish_epoch(); }};
  result.epoch_seconds = time_in_turns({epoch}, options.epochs).front();
  return result;
}

double mean_ratio(const std::vector<replay>& replays) {
  double sum = 0;
  for (const replay& each : replays) sum += each.ratio();
  return sum / static_cast<double>(replays.size());
}

json to_json(const std::vector<replay>& replays, const dag_options& options) {
  json graphs = json::array();
  for (const replay& each : replays) {
    json ratios = json::array();
    for (const double seconds : each.epoch_seconds) ratios.push_back(each.heft_seconds / seconds);
    graphs.push_back({{"name", each.graph},
                      {"tasks", each.tasks},
                      {"heft_seconds", each.heft_seconds},
                      {"first_seconds", each.epoch_seconds.front()},
                      {"settled_seconds", each.settled_seconds()},
                      {"ratio", each.ratio()},
                      {"overall_ratio", each.overall_ratio()},
                      {"worst_over_alone", each.worst_over_alone()},
                      {"ratio_by_epoch", ratios}});
  }
  json document{{"measured_on", options.threads ? "CPU" : "simulated"},
                {"speeds", options.machine.speeds},
                {"affinity", options.machine.affinity},
                {"seed", options.machine.seed},
                {"epochs", options.epochs},
                {"graphs", graphs},
                {"mean_ratio", mean_ratio(replays)}};
  if (!options.threads) document["link_gb_s"] = options.machine.link_gb_s;
  return document;
}

std::string heading(const dag_options& options) {
  const dag_machine& machine = options.machine;
  std::ostringstream text;
  text << (options.threads ? "CPU threads with timed sleeps" : "Simulated devices") << " at speeds ";
  for (std::size_t i = 0; i < machine.speeds.size(); ++i) text << (i == 0 ? "" : ":") << machine.speeds[i];
  if (machine.affinity > 1) text << ", affinity " << machine.affinity << " (seed " << machine.seed << ")";
  if (!options.threads) text << ", links of " << machine.link_gb_s << " GB/s";
  text << ".\nHEFT knows the true costs, and yoke starts cold. Settled: the mean of the last third of "
       << options.epochs << " epochs.\n\n";
  return text.str();
}

table summary(const std::vector<replay>& replays) {
  table rows({"graph", "tasks", "HEFT ms", "yoke first ms", "yoke settled ms", "HEFT / yoke", "all epochs",
              "alone / worst later"});
  for (const replay& each : replays) {
    rows.add_row({each.graph, std::to_string(each.tasks), fixed(each.heft_seconds * 1e3, 3),
                  fixed(each.epoch_seconds.front() * 1e3, 3), fixed(each.settled_seconds() * 1e3, 3),
                  fixed(each.ratio(), 3), fixed(each.overall_ratio(), 3), fixed(each.worst_over_alone(), 2)});
  }
  rows.add_row({"mean", "", "", "", "", fixed(mean_ratio(replays), 3), "", ""});
  return rows;
}

table ratios_by_epoch(const std::vector<replay>& replays, std::size_t epochs) {
  std::vector<std::string> headings{"HEFT / yoke in epoch"};
  for (std::size_t epoch = 1; epoch <= epochs; ++epoch) headings.push_back(std::to_string(epoch));
  table rows(std::move(headings));
  for (const replay& each : replays) {
    std::vector<std::string> cells{each.graph};
    for (const double seconds : each.epoch_seconds) cells.push_back(fixed(each.heft_seconds / seconds, 3));
    rows.add_row(std::move(cells));
  }
  return rows;
}

}  // namespace

void run_dag(const dag_options& options) {
  if (options.machine.speeds.empty() || options.machine.speeds.size() > most_devices) {
    throw bad_input("--speeds: give 1 to " + std::to_string(most_devices));
  }
  // All the files first, so that a bad one is reported at once.
  std::vector<task_graph> graphs(options.files.size());
  std::ranges::transform(options.files, graphs.begin(), read_task_graph);
  std::vector<replay> replays(graphs.size());
  std::ranges::transform(graphs, replays.begin(), [&](const task_graph& recorded) {
    return options.threads ? replay_on_threads(recorded, options) : replay_simulated(recorded, options);
  });

  if (options.json) {
    print_json(to_json(replays, options));
    return;
  }
  std::cout << heading(options) << summary(replays);
  if (options.threads) std::cout << '\n' << ratios_by_epoch(replays, options.epochs);
}

}  // namespace yoke::bench
