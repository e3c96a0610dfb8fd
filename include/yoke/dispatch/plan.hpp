#pragma once

#include <yoke/dispatch/task.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <queue>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace yoke::detail {

/// All of the first task ends before any of the second starts.
using precedence = std::pair<std::size_t, std::size_t>;

/// An item waits only for those items of an earlier task whose rows it shares.
struct range_edge {
  std::size_t earlier = 0;
  const access* theirs = nullptr;
  const access* mine = nullptr;
};

struct planned_task {
  const task* job = nullptr;
  std::vector<range_edge> follows;
  std::vector<std::size_t> opened_by_start;  ///< The tasks that have a range edge to this one.
  std::vector<std::size_t> opened_by_end;    ///< The tasks that wait for all of this one.
  std::size_t waits = 0;                     ///< How often it stands in those lists of other tasks.
  std::size_t rank = 0;                      ///< Its place in an order that respects every edge.
  std::vector<std::size_t> buffers;          ///< For each access, the position in plan::buffers.
};

struct planned_buffer {
  storage* data = nullptr;
  bool written = false;
  bool written_unsplit = false;  ///< So its rows come back to their devices in every epoch.
  bool live_in = false;          ///< An epoch reads what it held before.
  bool read_split = false;
};

/// A graph compiled to flat arrays, with the dependencies that follow from its accesses.
class plan {
 public:
  std::vector<planned_task> tasks;
  std::vector<planned_buffer> buffers;
  std::vector<std::size_t> order;  ///< The tasks by rank.

  plan(const std::deque<task>& jobs, std::span<const precedence> precedences) : tasks(jobs.size()) {
    std::unordered_map<const storage*, std::size_t> positions;
    std::vector<history> histories;
    for (std::size_t id = 0; id < jobs.size(); ++id) {
      const task& job = jobs[id];
      tasks[id].job = &job;
      if (job.merges) wait_for_end(job.merges->task, id);
      for (const access& through : job.accesses) {
        const auto [known, is_new] = positions.try_emplace(through.buffer.get(), buffers.size());
        if (is_new) buffers.push_back({through.buffer.get()});
        tasks[id].buffers.push_back(known->second);
      }
      histories.resize(buffers.size());
      // Reads first: a task that reads and overwrites a buffer still needs what it held.
      for (const bool writes : {false, true}) {
        for (std::size_t i = 0; i < job.accesses.size(); ++i) {
          const std::size_t buffer = tasks[id].buffers[i];
          if (job.accesses[i].writes() == writes) add_access(id, job.accesses[i], buffers[buffer], histories[buffer]);
        }
      }
    }
    for (const auto& [earlier, later] : precedences) wait_for_end(earlier, later);
    rank_tasks();
    check_borrowed_overlap();
  }

 private:
  struct footprint {
    std::size_t task = 0;
    const access* through = nullptr;
    range window;
  };

  /// The accesses to a buffer that a later one may still conflict with.
  struct history {
    std::vector<footprint> writes;
    std::vector<footprint> reads;
    range_set overwritten;
  };

  void add_access(std::size_t id, const access& through, planned_buffer& buffer, history& past) {
    const task& job = *tasks[id].job;
    if (job.size == 0 || through.mode == access_mode::accumulate) return;
    const footprint own{id, &through, job.window(through, job.indices())};
    if (own.window.empty()) return;
    if (through.reads()) {
      buffer.live_in = buffer.live_in || !past.overwritten.covers(own.window);
      buffer.read_split = buffer.read_split || job.split;
    }
    for (const footprint& earlier : past.writes) add_edge(earlier, own);
    if (!through.writes()) {
      past.reads.push_back(own);
      return;
    }
    for (const footprint& earlier : past.reads) add_edge(earlier, own);
    buffer.written = true;
    buffer.written_unsplit = buffer.written_unsplit || !job.split;
    past.overwritten.insert(own.window);
    // Later accesses reach what this one covers through it, unless a custom mapper leaves gaps between its items.
    if (!job.split || through.map.kind != mapping::rule::custom) {
      const auto covered = [&](const footprint& earlier) { return contains(own.window, earlier.window); };
      std::erase_if(past.writes, covered);
      std::erase_if(past.reads, covered);
    }
    past.writes.push_back(own);
  }

  void add_edge(const footprint& earlier, const footprint& later) {
    if (earlier.task == later.task || !windows_overlap(earlier.window, later.window, later.through->buffer->rows()))
      return;
    const auto by_range = [&](const footprint& side) {
      return tasks[side.task].job->split && !side.through->map.is_whole();
    };
    if (!by_range(earlier) || !by_range(later)) {
      wait_for_end(earlier.task, later.task);
      return;
    }
    tasks[later.task].follows.push_back({earlier.task, earlier.through, later.through});
    tasks[earlier.task].opened_by_start.push_back(later.task);
    ++tasks[later.task].waits;
  }

  void wait_for_end(std::size_t earlier, std::size_t later) {
    std::vector<std::size_t>& waiting = tasks[earlier].opened_by_end;
    if (!waiting.empty() && waiting.back() == later) return;
    waiting.push_back(later);
    ++tasks[later].waits;
  }

  template <class Visit>
  void for_each_successor(std::size_t id, Visit visit) const {
    std::ranges::for_each(tasks[id].opened_by_start, visit);
    std::ranges::for_each(tasks[id].opened_by_end, visit);
  }

  void rank_tasks() {
    std::vector<std::size_t> waits(tasks.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> free;
    for (std::size_t id = 0; id < tasks.size(); ++id) {
      waits[id] = tasks[id].waits;
      if (waits[id] == 0) free.push(id);
    }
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

  /// Two buffers over the same memory would hide their conflicts from the dependencies.
  void check_borrowed_overlap() const {
    std::vector<const planned_buffer*> lent;
    for (const planned_buffer& buffer : buffers) {
      if (buffer.data->borrowed() && buffer.data->host().bytes > 0) lent.push_back(&buffer);
    }
    std::ranges::sort(lent, std::less{}, [](const planned_buffer* buffer) { return buffer->data->host().data; });
    for (auto first = lent.begin(); first != lent.end(); ++first) {
      const host_block& block = (*first)->data->host();
      for (auto next = first + 1;
           next != lent.end() && std::less{}((*next)->data->host().data, block.data + block.bytes); ++next) {
        if ((*first)->written || (*next)->written) {
          fail_task(first_user(**next),
                    "it uses borrowed memory that another buffer of the graph borrows too, and one "
                    "of them is written; borrow it once and share the handle");
        }
      }
    }
  }

  [[nodiscard]] const std::string& first_user(const planned_buffer& buffer) const {
    const auto position = static_cast<std::size_t>(&buffer - buffers.data());
    const auto uses = [&](const planned_task& each) { return std::ranges::count(each.buffers, position) > 0; };
    return std::ranges::find_if(tasks, uses)->job->name;
  }
};

}  // namespace yoke::detail
