#pragma once

#include <yoke/detail/schedule/snapshot.hpp>
#include <yoke/detail/schedule/split/work_stealer.hpp>
#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>

namespace yoke::detail {

/// A little work for an idle device without a share, if that keeps all probing under its part of the time. Otherwise
/// nobody would learn that the device has recovered.
inline std::optional<steal> choose_probe(const snapshot& state, const work_stealer& stealer, std::size_t device) {
  const schedule_context& context = *state.context;
  const auto probers = static_cast<double>(context.layout.groups.size() * context.devices());
  for (const std::size_t id : state.epoch->lookahead()) {
    const task_group& group = context.group(id);
    if (!group.shares[device].empty() || !context.layout.allowed[id][device] || !group.pinned.empty() ||
        context.on_trial[id])
      continue;
    const double allowance = (context.seconds_run - group.probed_at[device]) * tuning::time_for_probes / probers;
    const double least = context.shortest_batch(id, device) / 2;
    if (allowance < least) continue;

    const auto& queues = state.epoch->tasks[id].queues;
    const auto victim =
        static_cast<std::size_t>(std::ranges::max_element(queues, {}, &task_queue::work) - queues.begin());
    if (victim == device || victim == state.epoch->shared_queue() || queues[victim].ranges.empty()) continue;
    const range source = queues[victim].ranges.front().indices;
    const task_model& model = context.model(id);
    const std::size_t size = std::min(model.map.indices_for(source, least / model.rate(context.table(), device)),
                                      source.size() / tuning::stealing::probe_divisor);
    const steal probe{context.layout.group_of[id], victim, device,
                      stealer.tail_of(id, source, static_cast<double>(size))};
    // An item that is mostly fixed cost would teach nothing.
    const double fixed = context.device(device).fixed_seconds();
    if (model.rate(context.table(), device) * model.map.work(probe.indices) < fixed) continue;
    const work_stealer::candidate cost = stealer.price(probe);
    if (cost.thief_cost + cost.back <= allowance) return probe;
  }
  return std::nullopt;
}

}  // namespace yoke::detail
