#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <queue>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// An item waits only for those items of an earlier task whose rows it shares.
struct range_edge {
  std::size_t earlier = 0;
  const access* theirs = nullptr;
  const access* mine = nullptr;

  friend bool operator==(const range_edge&, const range_edge&) = default;
};

/// What a task reads of an earlier one's results.
struct data_edge {
  std::size_t earlier = 0;
  std::size_t bytes = 0;
};

inline constexpr std::size_t no_task = SIZE_MAX;

struct planned_task {
  const task* job = nullptr;
  std::size_t origin = 0;  ///< Its position in the graph. Fused tasks come after all of those.
  std::vector<range_edge> follows;
  std::vector<data_edge> inputs;
  std::vector<std::size_t> opened_by_start;  ///< The tasks that have a range edge to this one.
  std::vector<std::size_t> opened_by_end;    ///< The tasks that wait for all of this one, in order.
  std::size_t waits = 0;                     ///< How often it stands in those lists of other tasks.
  std::size_t rank = 0;                      ///< Its place in an order that respects every edge.
  std::vector<std::size_t> buffers;          ///< For each access, the position in task_graph::buffers.
  std::vector<std::size_t> live_in;          ///< The accesses that read rows from before the epoch.
  std::size_t other_end = no_task;           ///< Of the loop or branch that it opens or closes.
  bool is_preceded = false;                  ///< Some edge into it was stated, and does not follow from accesses.
  bool in_loop = false;                      ///< Or in a branch: it runs any number of times in an epoch.
};

struct planned_buffer {
  std::shared_ptr<storage> data;
  bool written = false;
  bool written_unsplit = false;  ///< So its rows come back to their devices in every epoch.
  bool live_in = false;          ///< An epoch reads what it held before.
  std::size_t last_split_reader = no_task;

  [[nodiscard]] bool is_read_split() const { return last_split_reader != no_task; }
};

/// A graph compiled to flat arrays. The tasks of a loop stand together, and only its two ends have edges to others.
class task_graph {
 public:
  std::vector<planned_task> tasks;
  std::vector<planned_buffer> buffers;
  std::vector<std::size_t> order;           ///< The tasks by rank.
  std::vector<std::size_t> with_structure;  ///< The tasks that have one, and any indices.
  std::vector<std::size_t> epoch_ends;      ///< Of a graph of several epochs: the last task of each.
  /// Of a graph that has variants: the edges that were stated, to compile those with.
  std::optional<std::vector<precedence>> stated_edges;
  std::size_t bytes = 0;     ///< Of all the buffers.
  bool keeps_homes = false;  ///< It runs between the epochs of a larger graph, whose rows should stay put.
  /// Of a graph of several epochs: tasks that stand this far apart never overlap.
  std::size_t tasks_in_flight = SIZE_MAX;

  [[nodiscard]] bool is_unrolled() const { return !epoch_ends.empty(); }
  /// Tasks that stand a multiple of this apart are copies of one.
  [[nodiscard]] std::size_t period() const { return is_unrolled() ? epoch_ends.front() + 1 : SIZE_MAX; }

  void wait_for_end(std::size_t earlier, std::size_t later) {
    std::vector<std::size_t>& waiting = tasks[earlier].opened_by_end;
    if (waiting.empty() || waiting.back() != later) waiting.push_back(later);
  }

  void wait_by_range(const range_edge& edge, std::size_t later) {
    if (std::ranges::count(tasks[later].follows, edge) > 0) return;
    tasks[later].follows.push_back(edge);
    tasks[edge.earlier].opened_by_start.push_back(later);
  }

  void add_input(data_edge edge, std::size_t later) {
    std::vector<data_edge>& inputs = tasks[later].inputs;
    if (inputs.empty() || inputs.back().earlier != edge.earlier) inputs.push_back({edge.earlier, 0});
    inputs.back().bytes += edge.bytes;
  }

  template <class Visit>
  void for_each_successor(std::size_t id, Visit visit) const {
    std::ranges::for_each(tasks[id].opened_by_start, std::ref(visit));
    std::ranges::for_each(tasks[id].opened_by_end, std::ref(visit));
  }

  /// All the edges are there. Throws when they form a cycle.
  void rank_tasks() {
    std::vector<std::size_t> waits(tasks.size());
    for (std::size_t id = 0; id < tasks.size(); ++id) {
      std::vector<std::size_t>& waiting = tasks[id].opened_by_end;
      std::ranges::sort(waiting);
      waiting.erase(std::ranges::unique(waiting).begin(), waiting.end());
      for_each_successor(id, [&](std::size_t next) { ++waits[next]; });
    }
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> free;
    for (std::size_t id = 0; id < tasks.size(); ++id) {
      tasks[id].waits = waits[id];
      if (waits[id] == 0) free.push(id);
    }
    order.reserve(tasks.size());
    while (!free.empty()) {
      const std::size_t id = free.top();
      free.pop();
      tasks[id].rank = order.size();
      order.push_back(id);
      for_each_successor(id, [&](std::size_t next) {
        if (--waits[next] == 0) free.push(next);
      });
    }
    if (order.size() < tasks.size()) throw error("the graph has a cycle: " + describe_cycle(waits));
  }

 private:
  /// Every task that still waits has a predecessor that does, so walking backwards must come round.
  [[nodiscard]] std::string describe_cycle(const std::vector<std::size_t>& waits) const {
    std::vector<std::size_t> waits_for(tasks.size());
    std::size_t start = 0;
    for (std::size_t id = 0; id < tasks.size(); ++id) {
      if (waits[id] == 0) continue;
      start = id;
      for_each_successor(id, [&](std::size_t next) { waits_for[next] = id; });
    }
    for (std::size_t step = 0; step < tasks.size(); ++step) start = waits_for[start];
    // An internal task goes by the name of the user's task before it.
    const auto owner = [&](std::size_t id) {
      while (tasks[id].job->internal) --id;
      return id;
    };
    constexpr std::size_t longest_text = 2000;
    std::string text = in_quotes(tasks[start].job->name);
    const char* link = " waits for ";
    for (std::size_t id = start; text.size() < longest_text; id = waits_for[id]) {
      const std::size_t next = waits_for[id];
      if (!tasks[id].job->internal || owner(id) != next)
        text += std::exchange(link, ", which waits for ") + in_quotes(tasks[next].job->name);
      if (next == start) return text;
    }
    return text + " ...";
  }
};

}  // namespace yoke::detail
