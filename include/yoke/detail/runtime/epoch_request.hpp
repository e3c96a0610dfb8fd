#pragma once

#include <cstddef>

namespace yoke::detail {

class buffer_locks;
struct graph_state;

/// What a run asks of its next epoch.
struct epoch_request {
  graph_state* graph = nullptr;  ///< The run's own, or several epochs of that.
  const buffer_locks* buffers = nullptr;
  std::size_t left = 0;          ///< Counting this one. Zero when unknown.
  std::size_t most_at_once = 1;  ///< Before a predicate or an observer has to see the data.
  std::size_t* count = nullptr;  ///< The graph's count of epochs, if its tasks read that.
};

}  // namespace yoke::detail
