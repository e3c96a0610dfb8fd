#pragma once

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/graph/task_graph_builder.hpp>

#include <memory>
#include <mutex>
#include <utility>

namespace yoke::detail {

/// The graph, compiled anew after each change. The caller holds the graph's lock.
inline const std::shared_ptr<const task_graph>& compiled(graph_state& graph) {
  if (!graph.compiled) {
    {
      const std::scoped_lock lock(graph.structure);
      settle_structure(graph.tasks);
    }
    task_graph made = task_graph_builder::compile(graph.tasks, graph.precedences);
    made.keeps_homes = graph.keeps_homes;
    made.tasks_in_flight = graph.tasks_in_flight;
    graph.compiled = std::make_shared<const task_graph>(std::move(made));
  }
  return graph.compiled;
}

}  // namespace yoke::detail
