#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/util/handles.hpp>
#include <yoke/error.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace yoke {
namespace detail {
struct graph_state;
struct task_limits;
}  // namespace detail

/// A task of a graph, or all those of an inner graph. Each setter returns the node, so that calls chain. They may be
/// called between runs, and by a run's predicate.
// NOLINTBEGIN(modernize-use-nodiscard)
class node {
 public:
  /// Refers to no task.
  node() = default;

  /// All of this task ends before any of `later` starts.
  node precede(const node& later) const;

  /// Gives a split task another number of indices, or of rows for a shape. What was learnt about it is kept.
  /// Like every setter, it does not reach the copies that other graphs have made of the task.
  node resize(std::size_t size) const;

  /// Splits the task in these proportions, one for each device of the executor, with no stealing and no retuning.
  node pin(std::vector<double> ratios) const;

  /// No item or chunk has fewer indices, unless the whole task has.
  node min_item(std::size_t indices) const;

  /// Every item and chunk starts on a multiple of this.
  node align(std::size_t indices) const;

  /// Runs the task only on the devices at these positions in the executor's list.
  node only_on(std::vector<std::size_t> devices) const;

 private:
  friend struct detail::handles;
  node(detail::handles /*library*/, std::weak_ptr<detail::graph_state> graph, range tasks)
      : graph_(std::move(graph)), tasks_(tasks) {}

  template <class Edit>
  node change(Edit edit) const;
  template <class Edit>
  void for_each_task(detail::graph_state& graph, Edit edit) const;
  node set_limit(std::size_t detail::task_limits::* limit, std::size_t indices, const char* name) const;

  std::weak_ptr<detail::graph_state> graph_;
  range tasks_;  // The user's task, then those that finish it.
};
// NOLINTEND(modernize-use-nodiscard)

}  // namespace yoke

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/impl/node.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
