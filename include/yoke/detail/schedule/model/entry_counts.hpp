#pragma once

#include <yoke/detail/control/cost_map.hpp>
#include <yoke/detail/control/split.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/schedule/graph_layout.hpp>
#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace yoke::detail {

// Before anything is timed, the indices of a task with segments are taken to cost as much as they have bytes.

inline bool counts_entries(const task& job) {
  return job.split && job.structure == structure_use::constant &&
         std::ranges::any_of(job.accesses, [](const access& through) { return through.map.segments != nullptr; });
}

/// Leaves out the rows that other indices may touch too.
inline double own_bytes(const task& job, range indices) {
  std::size_t bytes = 0;
  for (const access& through : job.accesses) {
    if (!through.map.same_for_all() && !through.map.names && through.map.reach == 0)
      bytes += job.window_bytes(through, indices);
  }
  return static_cast<double>(std::max(bytes, indices.size()));
}

/// Leaves the map flat if the indices are much alike.
inline void map_by_entries(const task& job, cost_map& map) {
  const std::size_t bins = std::min(job.size, cost_map::most_bins);
  std::vector<double> weights;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    const range indices{bin * job.size / bins, (bin + 1) * job.size / bins};
    weights.push_back(own_bytes(job, indices) / static_cast<double>(indices.size()));
  }
  if (std::log(std::ranges::max(weights) / std::ranges::min(weights)) > tuning::cost_map::uneven_enough)
    map.assign(std::move(weights));
}

/// Shares whose bytes follow the weights, or whose indices do if no task has segments.
inline split split_by_entries(const task_graph& graph, const task_group& group, const std::vector<double>& weights) {
  split shares = split_by_weight(group.size, group.grain, weights);
  if (std::ranges::none_of(group.tasks, [&](std::size_t id) { return counts_entries(*graph.tasks[id].job); }))
    return shares;
  const auto bytes_of = [&](range indices) {
    double bytes = 0;
    for (const std::size_t id : group.tasks) bytes += own_bytes(*graph.tasks[id].job, indices);
    return bytes;
  };
  const double for_each_weight = bytes_of({0, group.size}) / std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<double> sizes;
  double due = 0;
  std::size_t border = 0;
  for (const double weight : weights) {
    due += weight * for_each_weight;
    const std::size_t next = longest_prefix({0, group.size}, 1, [&](range part) { return bytes_of(part) <= due; }).end;
    sizes.push_back(weight > 0 ? static_cast<double>(std::max<std::size_t>(next - border, 1)) : 0);
    border = next;
  }
  return split_by_weight(group.size, group.grain, sizes);
}

}  // namespace yoke::detail
