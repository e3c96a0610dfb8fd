#pragma once

#include <yoke/error.hpp>
#include <yoke/runtime/graph_state.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace yoke {

/// A task of a graph, or all those of an inner graph. Each setter returns the node, so that calls chain. They may be
/// called between runs, and by a run's predicate.
// NOLINTBEGIN(modernize-use-nodiscard)
class node {
 public:
  /// Refers to no task.
  node() = default;

  /// All of this task ends before any of `later` starts.
  node precede(const node& later) const {
    return change([&](detail::graph_state& graph, const detail::task& job) {
      if (later.graph_.lock().get() != &graph) detail::fail_task(job.name, "precede needs a task of the same graph");
      for (std::size_t id = job.opens ? tasks_.end - 1 : tasks_.begin; id < tasks_.end; ++id)
        graph.precedences.emplace_back(id, later.tasks_.begin);
    });
  }

  /// Gives a split task another number of indices, or of rows for a shape. What was learnt about it is kept.
  /// Like every setter, it does not reach the copies that other graphs have made of the task.
  node resize(std::size_t size) const {
    return change([&](detail::graph_state& graph, const detail::task& job) {
      if (!job.split) detail::fail_task(job.name, "only a single split task has a size to change");
      graph.resize(tasks_.begin, size);
    });
  }

  /// Splits the task in these proportions, one for each device of the executor, with no stealing and no retuning.
  node pin(std::vector<double> ratios) const {
    return change([&](detail::graph_state& graph, const detail::task& job) {
      const double total = std::accumulate(ratios.begin(), ratios.end(), 0.0);
      if (!job.split && !job.opens)
        detail::fail_task(job.name, "it is never split, so it has no ratios to pin; use only_on");
      if (!std::isfinite(total) || total <= 0 || std::ranges::min(ratios) < 0) {
        detail::fail_task(job.name, "pinned ratios must be finite, not negative, and not all zero");
      }
      for_each_task(graph, [&](detail::task& each) {
        if (each.split) each.limits.ratios = ratios;
      });
    });
  }

  /// No item or chunk has fewer indices, unless the whole task has.
  node min_item(std::size_t indices) const { return set_limit(&detail::task_limits::min_item, indices, "min_item"); }

  /// Every item and chunk starts on a multiple of this.
  node align(std::size_t indices) const { return set_limit(&detail::task_limits::alignment, indices, "align"); }

  /// Runs the task only on the devices at these positions in the executor's list.
  node only_on(std::vector<std::size_t> devices) const {
    return change([&](detail::graph_state& graph, const detail::task& job) {
      if (devices.empty()) detail::fail_task(job.name, "only_on needs at least one device");
      for_each_task(graph, [&](detail::task& each) { each.limits.devices = devices; });
    });
  }

 private:
  friend struct detail::handles;
  node(detail::handles /*library*/, std::weak_ptr<detail::graph_state> graph, range tasks)
      : graph_(std::move(graph)), tasks_(tasks) {}

  template <class Edit>
  node change(Edit edit) const {
    const auto graph = graph_.lock();
    if (!graph) throw error("this node refers to no task, or its graph is gone");
    const auto mine = graph->begin_change(detail::graph_state::change::settings);
    edit(*graph, graph->tasks[tasks_.begin]);
    return *this;
  }

  /// The user's task, or those of the inner graph that are not bound to the host.
  template <class Edit>
  void for_each_task(detail::graph_state& graph, Edit edit) const {
    const bool is_inner = graph.tasks[tasks_.begin].opens.has_value();
    for (std::size_t id = tasks_.begin; id < tasks_.end; ++id) {
      if (is_inner ? !graph.tasks[id].host_only : id == tasks_.begin) edit(graph.tasks[id]);
    }
  }

  node set_limit(std::size_t detail::task_limits::* limit, std::size_t indices, const std::string& name) const {
    return change([&](detail::graph_state& graph, const detail::task& job) {
      if (indices == 0) detail::fail_task(job.name, name + " must be at least 1");
      for_each_task(graph, [&](detail::task& each) { each.limits.*limit = indices; });
    });
  }

  std::weak_ptr<detail::graph_state> graph_;
  range tasks_;  // The user's task, then those that finish it.
};
// NOLINTEND(modernize-use-nodiscard)

}  // namespace yoke
