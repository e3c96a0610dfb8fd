#pragma once

#include <yoke/backend/body_scope.hpp>
#include <yoke/dispatch/checks.hpp>
#include <yoke/dispatch/partial_sums.hpp>
#include <yoke/dispatch/plan.hpp>
#include <yoke/runtime/shared_storage.hpp>
#include <yoke/runtime/turn.hpp>

#include <cstddef>
#include <deque>
#include <iterator>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

class dispatcher;

/// What a graph and its nodes share.
struct graph_state {
  /// A graph's dispatcher on one executor. The graph owns it, since it points into the graph's buffers.
  struct session {
    std::weak_ptr<const void> executor;
    std::shared_ptr<dispatcher> schedule;
  };

  std::deque<task> tasks;
  std::vector<precedence> precedences;
  std::shared_ptr<shared_storage> epoch = zeroed_storage({1, 1}, sizeof(std::size_t));
  std::vector<session> sessions;
  turn user;
  bool running = false;

  /// Waits for a run on another thread, and drops what was compiled from the graph.
  [[nodiscard]] std::unique_lock<turn> begin_change() {
    std::unique_lock mine(user, std::defer_lock);
    if (!user.held_above(body_owner)) mine.lock();
    if (!mine || running) throw error("a graph cannot be changed from inside its own run");
    sessions.clear();
    return mine;
  }

  /// Adds the user's task, whose first `declared` accesses are the user's, with the tasks that finish it.
  /// Returns their positions. A task that fails its checks leaves the graph as it was.
  range add(task job, std::size_t declared, std::span<task> finishers = {}) {
    const auto mine = begin_change();
    check_task(job, declared);
    std::vector<task> rest(std::make_move_iterator(finishers.begin()), std::make_move_iterator(finishers.end()));
    const std::size_t first = tasks.size();
    for (task& finisher : rest) check_task(finisher, 0);
    for (std::size_t i = 0; i < declared; ++i) {
      if (job.accesses[i].mode == access_mode::accumulate) rest.push_back(make_merge(job, {first, i}));
    }
    tasks.push_back(std::move(job));
    for (task& finisher : rest) {
      precedences.emplace_back(first, tasks.size());
      tasks.push_back(std::move(finisher));
    }
    return {first, tasks.size()};
  }
};

}  // namespace yoke::detail
