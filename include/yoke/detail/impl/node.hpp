#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/control/weights.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/error.hpp>
#include <yoke/node.hpp>

#include <cstddef>
#include <string>
#include <vector>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke {

template <class Edit>
node node::change(Edit edit) const {
  const auto graph = graph_.lock();
  if (!graph) throw error("this node refers to no task, or its graph is gone");
  const auto mine = graph->begin_change(detail::graph_state::change::settings);
  edit(*graph, graph->tasks[tasks_.begin]);
  return *this;
}

/// The user's task, or those of the inner graph that are not bound to the host.
template <class Edit>
void node::for_each_task(detail::graph_state& graph, Edit edit) const {
  const bool is_inner = graph.tasks[tasks_.begin].opens.has_value();
  for (std::size_t id = tasks_.begin; id < tasks_.end; ++id) {
    if (is_inner ? !graph.tasks[id].host_only : id == tasks_.begin) edit(graph.tasks[id]);
  }
}

YOKE_DETAIL_IMPL node node::precede(const node& later) const {
  return change([&](detail::graph_state& graph, const detail::task& job) {
    if (later.graph_.lock().get() != &graph) detail::fail_task(job.name, "precede needs a task of the same graph");
    for (std::size_t id = job.opens ? tasks_.end - 1 : tasks_.begin; id < tasks_.end; ++id)
      graph.precedences.emplace_back(id, later.tasks_.begin);
  });
}

YOKE_DETAIL_IMPL node node::resize(std::size_t size) const {
  return change([&](detail::graph_state& graph, const detail::task& job) {
    if (!job.split) detail::fail_task(job.name, "only a single split task has a size to change");
    graph.resize(tasks_.begin, size);
  });
}

YOKE_DETAIL_IMPL node node::pin(std::vector<double> ratios) const {
  return change([&](detail::graph_state& graph, const detail::task& job) {
    if (!job.split && !job.opens)
      detail::fail_task(job.name, "it is never split, so it has no ratios to pin; use only_on");
    if (!detail::are_weights(ratios))
      detail::fail_task(job.name, "pinned ratios must be finite, not negative, and not all zero");
    for_each_task(graph, [&](detail::task& each) {
      if (each.split) each.limits.ratios = ratios;
    });
  });
}

YOKE_DETAIL_IMPL node node::set_limit(std::size_t detail::task_limits::* limit, std::size_t indices,
                                      const char* name) const {
  return change([&](detail::graph_state& graph, const detail::task& job) {
    if (indices == 0) detail::fail_task(job.name, std::string(name) + " must be at least 1");
    for_each_task(graph, [&](detail::task& each) { each.limits.*limit = indices; });
  });
}

YOKE_DETAIL_IMPL node node::min_item(std::size_t indices) const {
  return set_limit(&detail::task_limits::min_item, indices, "min_item");
}

YOKE_DETAIL_IMPL node node::align(std::size_t indices) const {
  return set_limit(&detail::task_limits::alignment, indices, "align");
}

YOKE_DETAIL_IMPL node node::only_on(std::vector<std::size_t> devices) const {
  return change([&](detail::graph_state& graph, const detail::task& job) {
    if (devices.empty()) detail::fail_task(job.name, "only_on needs at least one device");
    for_each_task(graph, [&](detail::task& each) { each.limits.devices = devices; });
  });
}

}  // namespace yoke
// NOLINTEND(misc-definitions-in-headers)
