#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

namespace yoke::detail {

// A task's structure is the offsets and indices that its mappers read.

inline segment_table* segments_behind(const mapping& map) {
  return (map.names ? map.names->entry_map().segments : map.segments).get();
}

/// Calls `visit` with each buffer of it, perhaps more than once.
template <class Visit>
void for_each_structure_buffer(const task& job, Visit visit) {
  if (job.structure == structure_use::none) return;
  for (const access& through : job.accesses) {
    if (const segment_table* table = segments_behind(through.map)) visit(table->source());
    if (through.map.names) visit(through.map.names->source());
  }
}

/// For a task whose `structure` is still to be settled. Nothing if it has none.
inline std::optional<task> make_structure_fetch(task& job) {
  if (std::ranges::none_of(job.accesses, &mapping::has_structure, &access::map)) return std::nullopt;
  job.structure = structure_use::constant;
  task fetch;
  fetch.name = job.name + " (structure)";
  fetch.size = 0;
  fetch.host_only = fetch.fetches_structure = true;
  fetch.on_host = [](const task& /*job*/, const launch& /*item*/) {};
  for_each_structure_buffer(job, [&](const std::shared_ptr<storage>& source) {
    if (std::ranges::count(fetch.accesses, source, &access::buffer) == 0)
      fetch.accesses.push_back({source, access_mode::read, {mapping::rule::whole, 0, {}}});
  });
  return fetch;
}

/// Finds the tasks whose structure the graph writes. Only those need it fetched within an epoch.
inline void settle_structure(std::deque<task>& jobs) {
  if (std::ranges::none_of(jobs, &task::fetches_structure)) return;
  std::unordered_set<const storage*> written;
  for (const task& job : jobs) {
    for (const access& through : job.accesses) {
      if (through.writes() && job.size > 0) written.insert(through.buffer.get());
    }
  }
  const auto is_written = [&](const access& through) { return written.contains(through.buffer.get()); };
  const auto can_do_without = [&](const access& through) {
    return through.map.names && through.map.names->is_optional && !is_written(through);
  };
  for (std::size_t id = 0; id < jobs.size(); ++id) {
    if (!jobs[id].fetches_structure) continue;
    task& job = jobs[id + 1];
    job.structure = structure_use::constant;
    if (job.size > 0 && std::ranges::any_of(jobs[id].accesses, is_written)) {
      job.structure =
          std::ranges::any_of(job.accesses, can_do_without) ? structure_use::ignored : structure_use::rewritten;
    }
    jobs[id].size = job.structure == structure_use::rewritten ? 1 : 0;
  }
}

/// Brings a mapper's tables up to date, and throws if they do not suit the task. Returns a number that changes with
/// them.
inline std::uint64_t read_structure(const task& job, const access& through) {
  index_table* const names = through.map.names.get();
  if (names != nullptr && names->is_idle) return 0;
  const auto target = [&] { return job.describe(through); };
  std::uint64_t stamp = 0;
  std::string fault;
  if (segment_table* const table = segments_behind(through.map)) {
    table->refresh();
    stamp += table->serial();
    const storage& cut = names != nullptr ? *names->source() : *through.buffer;
    fault = table->fault(through.map.shift + job.size, cut.rows(),
                         [&] { return (names != nullptr ? "the index buffer of " : "") + target(); });
  }
  if (names != nullptr && fault.empty()) {
    names->refresh(*through.buffer);
    stamp += names->serial();
    if (!names->is_optional) fault = names->fault(job.entries(through, job.indices()), target);
  }
  if (!fault.empty()) fail_task(job.name, fault);
  return stamp;
}

/// Of what has just been read.
inline std::uint64_t digest_of_structure(const task& job) {
  std::uint64_t digest = 0;
  for (const access& through : job.accesses) {
    if (segment_table* const table = segments_behind(through.map)) digest += table->digest();
    if (through.map.names && !through.map.names->is_idle) digest += through.map.names->digest();
  }
  return digest;
}

/// For all of a task's mappers. `is_at_hand(access)` says whether the host will have all its rows in any case.
template <class IsAtHand>
std::uint64_t read_structure_of(const task& job, IsAtHand is_at_hand) {
  std::uint64_t stamp = 0;
  for (const access& through : job.accesses) {
    if (!through.map.has_structure()) continue;
    if (through.map.names && through.map.names->is_optional)
      through.map.names->is_idle = job.structure == structure_use::ignored || is_at_hand(through);
    stamp += read_structure(job, through);
  }
  return stamp;
}

}  // namespace yoke::detail
