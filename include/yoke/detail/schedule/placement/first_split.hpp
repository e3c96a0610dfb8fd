#pragma once

#include <yoke/detail/control/split.hpp>
#include <yoke/detail/schedule/model/entry_counts.hpp>
#include <yoke/detail/schedule/placement/share_costs.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// A group's shares before anything has been timed: by the user's weights, or else by the devices' speeds, as far
/// as their memories allow.
inline split first_split(const schedule_context& context, const share_costs& costs, std::size_t group) {
  const task_group& tasks = context.layout.groups[group];
  const std::vector<bool>& allowed = context.layout.allowed_for(tasks);
  const std::vector<double>& given = tasks.pinned.empty() ? context.rules().weights : tasks.pinned;
  std::vector<double> weights(context.devices());
  for (std::size_t device = 0; device < given.size(); ++device) weights[device] = allowed[device] ? given[device] : 0;
  if (std::ranges::max(weights) > 0) return split_by_entries(context.graph, tasks, weights);

  for (std::size_t device = 0; device < weights.size(); ++device)
    weights[device] = allowed[device] ? context.device(device).speed : 0;
  split by_hints = split_by_entries(context.graph, tasks, weights);
  for (const double fill : tuning::search_for_placement::first_fills) {
    const auto time = [&](std::size_t device, range share) {
      const auto& memory = context.device(device).traits.memory;
      // Each group may fill the same part of its own bytes.
      const share_bytes& own = costs.bytes(group);
      const double needed =
          own.whole + own.divisible * static_cast<double>(share.size()) / static_cast<double>(tasks.size);
      const bool fits = allowed[device] &&
                        (!memory || needed * costs.all_bytes() <=
                                        fill * static_cast<double>(memory->budget()) * (own.whole + own.divisible));
      return fits ? static_cast<double>(share.size()) / weights[device] : forever;
    };
    const auto too_large = [&](const range& share) {
      return !share.empty() && is_forever(time(static_cast<std::size_t>(&share - by_hints.data()), share));
    };
    if (std::ranges::none_of(by_hints, too_large)) break;
    if (split resident = fastest_split(tasks.size, tasks.grain, weights.size(), time); !resident.empty())
      return resident;
  }
  return by_hints;
}

}  // namespace yoke::detail
