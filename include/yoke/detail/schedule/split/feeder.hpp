#pragma once

#include <yoke/detail/schedule/snapshot.hpp>
#include <yoke/detail/schedule/split/batch_sizer.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

/// The next batch for a device.
struct batch_choice {
  std::size_t task = 0;
  std::size_t device = 0;
  std::size_t queue = 0;  ///< The device's own, or the shared one.
  pending_range source;   ///< What it is cut from.
  range indices;
  range expected;         ///< Those that the device is likely to run next.
  std::size_t width = 1;  ///< Its items, one for each stream.
  bool trial = false;     ///< Of another number of streams.
  /// Seconds of copying per unit of work, if this batch is long enough to show that.
  std::optional<double> link_rate;
};

/// Indices that are too large for one device's memory, and the device that should have them.
struct hand_off {
  std::size_t to = 0;
  range indices;
};

/// Chooses what each device takes next from its queues.
class feeder {
 public:
  explicit feeder(const snapshot& state)
      : context_(state.context), epoch_(state.epoch), outlooks_(state.outlooks), sizer_(state) {}

  /// Whether the device would run dry, or its link idle, before the dispatcher next hears from it.
  [[nodiscard]] bool hungry(std::size_t device) const {
    const device_state& state = context_->device(device);
    const std::size_t count = state.in_flight.size();
    if (count == 0) return true;
    if (count >= tuning::feeding::most_batches) return false;
    const auto copying = static_cast<std::size_t>(std::ranges::count_if(state.in_flight, [&](const batch& each) {
      return each.copy_seconds > tuning::feeding::notable_copy * each.seconds;
    }));
    const std::size_t depth =
        (state.traits.queues_ahead ? 2 : 1) + (copying > 0 && state.traits.copies_overlap ? 1 : 0);
    if (count < depth || (copying > 0 && copying < depth && link_bound(device))) return true;
    if (!state.traits.queues_ahead) return false;
    double behind = -state.in_flight.front().seconds;
    for (const batch& each : state.in_flight) behind += each.seconds;
    return behind < state.latency && state.in_flight.back().seconds > 0;
  }

  /// Nothing when no work in the device's queues can start. The `blocked` tasks are waiting for its memory.
  [[nodiscard]] std::optional<batch_choice> choose(std::size_t device,
                                                   std::span<const std::size_t> blocked = {}) const {
    const auto first_of = [&](std::optional<double> gap, auto suits) -> std::optional<batch_choice> {
      for (const std::size_t id : epoch_->lookahead()) {
        if (!context_->layout.allowed[id][device] || std::ranges::count(blocked, id) > 0 || !suits(id)) continue;
        if (outlooks_->is_too_late(id, device)) continue;
        if (auto found = choose_from(id, device, gap)) return found;
      }
      return std::nullopt;
    };
    // A task that has not been timed here goes first: until it has, nobody knows when the device will finish.
    const auto is_untimed = [&](std::size_t id) {
      const auto is_issued = [&](const range_edge& edge) {
        return epoch_->tasks[edge.earlier].queues[device].ranges.empty();
      };
      return !context_->model(id).on[device].has_rate() && !is_running(id, device) &&
             std::ranges::all_of(context_->graph.tasks[id].follows, is_issued);
    };
    if (auto found = first_of(std::nullopt, is_untimed)) return found;
    if (const double gap = idle_gap(device); gap > 0) {
      const auto fits_in = [&](std::size_t id) { return gap > context_->shortest_batch(id, device) / 2; };
      if (auto found = first_of(gap, fits_in)) return found;
    }
    return first_of(std::nullopt, [](std::size_t /*id*/) { return true; });
  }

  /// For a batch that can never fit. Nothing when it cannot be cut.
  [[nodiscard]] std::optional<batch_choice> halved(const batch_choice& whole) const {
    const std::size_t grain = context_->group(whole.task).grain;
    const std::size_t size = std::max(round_down(whole.indices.size() / 2, grain), grain);
    range half = context_->with_remainder(whole.task, whole.indices, size);
    // What is left over after the last whole grain may be an item of its own.
    if (half == whole.indices && half.size() >= grain + context_->job(whole.task).limits.min_item)
      half.end = half.begin + grain;
    if (half == whole.indices) return std::nullopt;
    return describe(whole.task, whole.device, whole.queue, whole.source, half);
  }

  /// Indices may differ in the memory they need, so a batch that cannot be cut to fit may fit elsewhere.
  [[nodiscard]] std::optional<hand_off> elsewhere(const batch_choice& unfit) const {
    const std::size_t id = unfit.task;
    const auto budget = [&](std::size_t each) {
      const auto& memory = context_->device(each).traits.memory;
      return memory ? static_cast<double>(memory->budget()) : forever;
    };
    hand_off moved{unfit.device, unfit.indices};
    for (std::size_t other = 0; other < context_->devices(); ++other) {
      if (context_->layout.allowed[id][other] && budget(other) > budget(moved.to)) moved.to = other;
    }
    if (moved.to == unfit.device || !context_->group(id).pinned.empty()) return std::nullopt;
    const std::size_t end = unfit.source.indices.end;
    while (moved.indices.end < end) {  // Its neighbours are likely to be as large.
      const range next = context_->with_remainder(id, {moved.indices.end, end}, context_->group(id).grain);
      if (static_cast<double>(footprint_bytes(context_->job(id), next)) <= budget(unfit.device)) break;
      moved.indices.end = next.end;
    }
    return moved;
  }

 private:
  [[nodiscard]] bool is_running(std::size_t id, std::size_t device) const {
    return std::ranges::count(context_->device(device).in_flight, id, &batch::task) > 0;
  }

  [[nodiscard]] bool link_bound(std::size_t device) const {
    const auto waits_for_link = [](const batch& each) { return each.seconds > 0 && each.copy_seconds > each.seconds; };
    return std::ranges::any_of(context_->device(device).in_flight, waits_for_link);
  }

  /// How long the device would wait for the copy of its next batch, if that is like the last.
  [[nodiscard]] double idle_gap(std::size_t device) const {
    const device_state& state = context_->device(device);
    if (state.in_flight.empty() || !state.traits.copies_overlap) return 0;
    return state.in_flight.back().copy_seconds - state.in_flight.back().seconds;
  }

  [[nodiscard]] range resident_indices(std::size_t id, std::size_t device) const {
    const task_group& group = context_->group(id);
    const range share = group.shares[device];
    const double streamed = (1 - context_->device(device).resident) * static_cast<double>(share.size());
    const std::size_t first = round_up(share.begin + static_cast<std::size_t>(std::ceil(streamed)), group.grain);
    return first + group.grain <= share.end ? range{first, share.end} : range{};
  }

  /// One grain of a coarse task may be all that a slow device should have.
  [[nodiscard]] bool awaits_first_grain(std::size_t id, std::size_t device) const {
    const task_cost& cost = context_->model(id).on[device];
    return context_->is_coarse(id) && cost.small_probes == 0 && !cost.has_rate() && is_running(id, device);
  }

  [[nodiscard]] range allowed_front(std::size_t id, std::size_t device, std::size_t queue, range indices) const {
    if (awaits_first_grain(id, device)) return {};
    const std::size_t allowance = round_down(epoch_->tasks[id].queues[queue].allowance, context_->group(id).grain);
    return allowance == 0 ? range{} : context_->with_remainder(id, indices, allowance);
  }

  /// With a gap to fill, only work whose data is on the device already will do.
  [[nodiscard]] std::optional<batch_choice> choose_from(std::size_t id, std::size_t device,
                                                        std::optional<double> gap) const {
    for (const std::size_t queue : {device, epoch_->shared_queue()}) {
      for (pending_range each : epoch_->tasks[id].queues[queue].ranges) {
        if (gap && !each.stolen) each.indices = intersection(each.indices, resident_indices(id, device));
        if (context_->on_trial[id]) each.indices = allowed_front(id, device, queue, each.indices);
        if (each.indices.empty() || (gap && each.border)) continue;
        const range indices = issuable_front(id, device, each, gap.value_or(forever));
        if (indices.empty()) continue;
        if (gap && context_->fetch_seconds(id, device, indices) > tuning::feeding::notable_copy * *gap) continue;
        return describe(id, device, queue, each, indices);
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] range issuable_front(std::size_t id, std::size_t device, const pending_range& from,
                                     double longest) const {
    const std::size_t grain = context_->group(id).grain;
    const auto can_issue = [&](range part) { return epoch_->can_issue(id, part); };
    if (!can_issue(context_->with_remainder(id, from.indices, grain))) return {};
    range indices = longest_prefix(sizer_.cut(id, device, from, longest), grain, can_issue);
    const device_state& state = context_->device(device);
    if (state.has_memory()) {
      const auto leaves_room = [&](range part) {
        return context_->guest_bytes(id, device, part) <= state.guest_limit();
      };
      if (!leaves_room(indices)) indices = longest_prefix(indices, grain, leaves_room);
    }
    indices = context_->with_remainder(id, from.indices, std::max(indices.size(), grain));
    return can_issue(indices) ? indices : range{};
  }

  [[nodiscard]] batch_choice describe(std::size_t id, std::size_t device, std::size_t queue,
                                      const pending_range& source, range indices) const {
    const task_cost& cost = context_->model(id).on[device];
    const double least_seconds = context_->shortest_batch(id, device) / 2;
    const bool shows_rate = cost.has_rate() && context_->compute_seconds(id, device, indices) >= least_seconds;
    const std::size_t grains = std::max<std::size_t>(indices.size() / context_->group(id).grain, 1);
    // The items of two such batches would interleave, and one's time would count for the other.
    const bool may_vary = context_->rules().tune_streams && shows_rate && !context_->on_trial[id] &&
                          std::ranges::none_of(context_->device(device).in_flight, &batch::trial);
    const std::size_t trial = may_vary ? cost.streams.due_trial().value_or(0) : 0;

    batch_choice choice{id, device, queue, source, indices, expected_next(id, device, indices, source)};
    choice.trial = trial > 0 && trial <= grains;
    choice.width = choice.trial ? trial : std::min(source.border ? 1 : cost.streams.streams(), grains);
    const double link_seconds = context_->avoidable_fetch_seconds(id, device, indices);
    if (!source.border && (shows_rate || link_seconds >= least_seconds))
      choice.link_rate = link_seconds / context_->model(id).map.work(indices);
    return choice;
  }

  /// Stolen rows are rounded out to blocks, so that the next epoch's steal is likely to find the same extent.
  [[nodiscard]] range expected_next(std::size_t id, std::size_t device, range indices,
                                    const pending_range& source) const {
    const task_group& group = context_->group(id);
    if (!source.stolen) {
      const device_state& state = context_->device(device);
      const bool plenty =
          state.has_memory() && footprint_bytes(context_->job(id), source.indices) <= state.spare_bytes / 2;
      return plenty && !context_->rules().shared_queue ? source.indices : indices;
    }
    const std::size_t block =
        round_up(divide_up(group.size, tuning::feeding::stolen_blocks * context_->devices()), group.grain);
    return {round_down(source.indices.begin, block), std::min(group.size, round_up(source.indices.end, block))};
  }

  const schedule_context* context_;
  const epoch_state* epoch_;
  const device_outlooks* outlooks_;
  batch_sizer sizer_;
};

}  // namespace yoke::detail
