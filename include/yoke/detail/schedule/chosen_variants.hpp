#pragma once

#include <yoke/detail/graph/structure.hpp>
#include <yoke/detail/graph/task_graph_builder.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/schedule/graph_layout.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <vector>

namespace yoke::detail {

/// A graph in which each algorithm has the variant that suits some devices.
class chosen_variants {
 public:
  task_graph graph;

  /// `whole` has variants.
  chosen_variants(const task_graph& whole, const device_table& table,
                  const unsupported_reason_finder& unsupported_reason) {
    unsigned chosen = 0;
    std::vector<std::size_t> devices;
    for (const planned_task& each : whole.tasks) {
      task& job = jobs_.emplace_back(*each.job);
      if (!job.variant) continue;
      if (job.variant->choose) {
        const device_outline found = find_devices(job, table, unsupported_reason, devices);
        chosen = found.count > 0 ? job.variant->choose(found) : 0;
      }
      if (chosen != 0) apply(chosen, devices, job);
    }
    settle_structure(jobs_);
    graph = task_graph_builder::compile(jobs_, whole.stated_edges.value_or(std::vector<precedence>()));
    graph.keeps_homes = whole.keeps_homes;
    graph.tasks_in_flight = whole.tasks_in_flight;
  }
  chosen_variants(const chosen_variants&) = delete;
  chosen_variants& operator=(const chosen_variants&) = delete;
  ~chosen_variants() = default;

 private:
  /// The GPUs that may run a task. With none, all its devices if each has a memory. Pinned ratios leave none out.
  static device_outline find_devices(const task& job, const device_table& table,
                                     const unsupported_reason_finder& unsupported_reason,
                                     std::vector<std::size_t>& devices) {
    check_limits(job, table.listed());
    devices.clear();
    for (std::size_t device = 0; device < table.listed(); ++device) {
      const auto& memory = table.devices[device].traits.memory;
      if (!job.limits.bar(device) && unsupported_reason(job, device).empty() && !(memory && memory->lost()))
        devices.push_back(device);
    }
    const auto is_gpu = [&](std::size_t device) { return table.devices[device].traits.has_streams(); };
    if (job.limits.ratios.empty() && std::ranges::any_of(devices, is_gpu))
      std::erase_if(devices, [&](std::size_t device) { return !is_gpu(device); });
    device_outline found{.count = devices.size(), .are_gpus = std::ranges::all_of(devices, is_gpu)};
    for (const std::size_t device : devices) {
      if (!table.devices[device].has_memory()) return {};
      found.least_budget = std::min(found.least_budget, table.devices[device].traits.memory->budget());
    }
    return found;
  }

  static void apply(unsigned chosen, const std::vector<std::size_t>& devices, task& job) {
    const bool runs = (job.variant->variants >> chosen) % 2 == 1;
    job.size = runs ? job.variant->size : 0;
    if (runs && !job.host_only) job.limits.devices = devices;
    if (runs || !job.opens || !job.opens->passes) return;
    job.opens->passes = 0;
    job.accesses.clear();
  }

  std::deque<task> jobs_;
};

}  // namespace yoke::detail
