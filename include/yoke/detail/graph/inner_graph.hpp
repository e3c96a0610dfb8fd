#pragma once

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/error.hpp>
#include <yoke/mappers.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// How an inner graph runs.
struct inner_rules {
  std::string name;
  std::optional<std::size_t> passes;  ///< See `control_region`.
  std::shared_ptr<storage> flag;
};

/// It does nothing but wait, unless it has an access: then it runs on the host.
inline task region_end(const std::string& name, std::shared_ptr<storage> touched, access_mode mode, launcher call) {
  task end;
  end.name = name;
  end.host_only = true;
  end.size = touched ? 1 : 0;
  end.on_host = call;
  if (touched) end.accesses.push_back({std::move(touched), mode, erase_mapper(whole)});
  return end;
}

inline void count_pass(const task& /*job*/, const launch& item) {
  ++*reinterpret_cast<std::size_t*>(item.bindings.front().data);
}

/// Copies the tasks of `inner` to the end of `outer`, and returns their positions.
inline range add_inner_graph(graph_state& outer, graph_state& inner, const inner_rules& rules) {
  if (&outer == &inner) fail_task(rules.name, "a graph cannot contain itself");
  if (rules.passes > static_cast<std::size_t>(PTRDIFF_MAX))
    fail_task(rules.name, "the number of passes overflows; was it negative?");
  std::unique_lock reading(inner.structure);
  std::deque<task> copies = inner.tasks;
  const std::vector<precedence> edges = inner.precedences;
  reading.unlock();

  const bool reads_epoch = std::ranges::any_of(copies, [&](const task& job) {
    return std::ranges::any_of(job.accesses, [&](const access& through) { return through.buffer == inner.epoch; });
  });
  // The dispatcher reads the flag itself, once this task has made it current on the host.
  copies.push_front(region_end(rules.name, rules.flag, access_mode::value, [](const task&, const launch&) {}));
  copies.push_back(region_end(rules.name, reads_epoch ? inner.epoch : nullptr, access_mode::update, count_pass));
  copies.front().opens = control_region{copies.size() - 1, rules.passes};
  copies.back().internal = true;

  const auto mine = outer.begin_change(graph_state::change::tasks);
  const std::size_t first = outer.tasks.size();
  const std::size_t last = first + copies.size() - 1;
  for (task& job : copies) {
    if (job.merges) job.merges->task += first + 1;
    outer.tasks.push_back(std::move(job));
  }
  for (const auto& [earlier, later] : edges) outer.precedences.emplace_back(first + 1 + earlier, first + 1 + later);
  outer.precedences.emplace_back(first, last);
  for (std::size_t id = first + 1; id < last; ++id) {
    outer.precedences.emplace_back(first, id);
    if (outer.tasks[id].opens) id += outer.tasks[id].opens->reach;
    outer.precedences.emplace_back(id, last);
  }
  return {first, last + 1};
}

}  // namespace yoke::detail
