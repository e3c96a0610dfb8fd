#pragma once

#include <yoke/detail/graph/checks.hpp>
#include <yoke/detail/graph/merge_task.hpp>
#include <yoke/detail/graph/structure.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/sync/reentrant_lock.hpp>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

class task_graph;
class session;
class unroller;

/// What a graph and its nodes share.
struct graph_state {
  /// What one epoch driver has made of the graph. The graph keeps it, since it points into the graph's buffers.
  struct attachment {
    std::weak_ptr<const void> owner;
    std::shared_ptr<session> state;
    std::shared_ptr<void> across_ranks = nullptr;  ///< In its place, what an MPI executor has made.
  };

  enum class change : std::uint8_t {
    settings,  ///< Needs no other buffer of the user's, so a run's predicate may make it.
    tasks,
  };

  std::deque<task> tasks;
  std::vector<precedence> precedences;
  std::shared_ptr<shared_storage> epoch = zeroed_storage({1, 1}, sizeof(std::size_t));
  std::shared_ptr<const task_graph> compiled;  ///< Null after a change.
  std::shared_ptr<unroller> unrolled;          ///< For epochs that overlap. Null after a change too.
  std::size_t tasks_in_flight = SIZE_MAX;      ///< As in its task_graph.
  std::vector<attachment> attachments;
  reentrant_lock user;
  std::mutex structure;  ///< Lets `tasks` be read without waiting for `user`.
  bool running = false;
  bool keeps_homes = false;  ///< See `task_graph`.

  [[nodiscard]] std::size_t epochs_counted() const {
    const auto mine = epoch->lock_contents();
    return epoch_on_host();
  }

  void set_epochs_counted(std::size_t count) const {
    const auto mine = epoch->lock_contents();
    epoch->mark_host_written();
    epoch_on_host() = count;
  }

  void count_epochs(std::size_t count) const {
    const auto mine = epoch->lock_contents();
    epoch->mark_host_written();
    epoch_on_host() += count;
  }

  /// Waits for a run on another thread.
  [[nodiscard]] std::pair<std::unique_lock<reentrant_lock>, std::unique_lock<std::mutex>> begin_change(change what) {
    if (user.held_above(body_owner)) throw error("a graph cannot be changed by one of its own bodies");
    std::unique_lock mine(user);
    if (running && what == change::tasks) throw error("a graph cannot get more tasks from inside its own run");
    compiled.reset();
    unrolled.reset();
    return {std::move(mine), std::unique_lock(structure)};
  }

  /// Adds the user's task with the tasks that finish it: the `join` of a reduction, and a merge for each accumulation.
  /// Returns their positions, which follow those of the `preparations`. A task that fails its checks leaves the graph
  /// as it was.
  range add(task job, task* join = nullptr, std::vector<task> preparations = {}) {
    const auto mine = begin_change(change::tasks);
    add_own_rows(job, join != nullptr);
    std::vector<task> before;
    const auto fetch_structure_of = [&](task& reader) {
      if (std::optional<task> fetch = make_structure_fetch(reader)) before.push_back(std::move(*fetch));
    };
    for (task& preparation : preparations) {
      preparation.name = job.name + " (" + preparation.name + ")";
      fetch_structure_of(preparation);
      before.push_back(std::move(preparation));
    }
    fetch_structure_of(job);
    const std::size_t first = tasks.size() + before.size();
    std::vector<task> rest = finishers(job, first, join);
    for (task& each : before) tasks.push_back(std::move(each));
    for (const access& through : job.accesses) {
      if (through.writes() || through.mode == access_mode::accumulate)
        shared_storage::of(*through.buffer).region().note_writer();
    }
    tasks.push_back(std::move(job));
    for (task& finisher : rest) {
      precedences.emplace_back(first, tasks.size());
      tasks.push_back(std::move(finisher));
    }
    return {first, tasks.size()};
  }

  /// Within a change. A size that fails its checks leaves the task as it was.
  void resize(std::size_t id, std::size_t size) {
    task job = tasks[id];
    job.size = job.columns == 0 ? 0 : size;
    check_size(job);
    task join;
    if (job.fit_leaves != nullptr) job.fit_leaves(job, join = tasks[id + 1]);
    std::vector<task> rest = finishers(job, id, job.fit_leaves != nullptr ? &join : nullptr);
    tasks[id] = std::move(job);
    for (task& finisher : rest) tasks[++id] = std::move(finisher);
  }

 private:
  [[nodiscard]] std::size_t& epoch_on_host() const { return *reinterpret_cast<std::size_t*>(epoch->host().data); }

  /// An interleaved update writes only row i through its view. That becomes an access of its own, before any leaves.
  static void add_own_rows(task& job, bool has_leaves) {
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      if (!job.accesses[i].map.is_interleaved || !job.accesses[i].writes()) continue;
      job.accesses[i].mode = access_mode::read;
      job.accesses.insert(job.accesses.end() - (has_leaves ? 1 : 0),
                          {job.accesses[i].buffer, access_mode::update, {mapping::rule::halo, 0, {}}});
    }
  }

  static std::vector<task> finishers(task& job, std::size_t position, task* join) {
    const std::size_t declared = job.accesses.size() - (join != nullptr ? 1 : 0);
    check_task(job, declared);
    std::vector<task> rest;
    if (join != nullptr) check_task(rest.emplace_back(std::move(*join)), 0);
    for (std::size_t i = 0; i < declared; ++i) {
      if (job.accesses[i].mode == access_mode::accumulate) rest.push_back(make_merge(job, {position, i}));
    }
    return rest;
  }
};

}  // namespace yoke::detail
