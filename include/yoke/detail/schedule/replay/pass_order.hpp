#pragma once

#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/replay.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace yoke::detail {

// The tasks of a pass are a range of positions in the graph: all of them, or the inside of a loop and its closing task.

struct pass_entry {
  std::size_t task = 0;
  bool runs = true;  ///< False for the end of a loop that makes no pass, which only hands on its edges.
};

/// Nothing for a task that opens no loop.
inline std::optional<std::size_t> most_passes(const task& job) { return job.opens ? job.opens->passes : std::nullopt; }

inline range inside_of(const task_graph& graph, std::size_t loop) {
  return {loop + 1, graph.tasks[loop].other_end + 1};
}

/// Lists the tasks in the order that the dynamic path last began them, with the loops unrolled. False when a flag
/// decides what runs, a task's rows depend on what the graph writes, or there are too many.
inline bool list_pass(const schedule_context& context, range tasks, std::vector<pass_entry>& listed) {
  std::vector<std::size_t> outermost;
  for (std::size_t id = tasks.begin; id < tasks.end; ++id) {
    if (outermost.size() == tuning::replay::most_tasks || context.job(id).structure == structure_use::rewritten)
      return false;
    outermost.push_back(id);
    if (most_passes(context.job(id))) id = context.graph.tasks[id].other_end;
  }
  std::ranges::sort(outermost, {}, [&](std::size_t id) { return context.starts[id].sequence; });

  for (const std::size_t id : outermost) {
    listed.push_back({id});
    if (listed.size() > tuning::replay::most_tasks) return false;
    const std::optional<std::size_t> passes = most_passes(context.job(id));
    if (!passes) continue;
    if (!context.job(id).accesses.empty()) return false;
    if (*passes == 0) listed.push_back({context.graph.tasks[id].other_end, false});
    for (std::size_t pass = 0; pass < *passes; ++pass) {
      if (pass > 0) listed.push_back({id});
      if (!list_pass(context, inside_of(context.graph, id), listed)) return false;
    }
  }
  return true;
}

}  // namespace yoke::detail
