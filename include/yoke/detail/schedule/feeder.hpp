#pragma once

#include <yoke/detail/schedule/batcher.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/issuer.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/sizing.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

namespace yoke::detail {

/// Keeps devices supplied with batches from their queues.
class feeder {
 public:
  feeder(const schedule_context& work, epoch_state& state, forecast& outlooks, issuer& commands)
      : work_(&work),
        epoch_state_(&state),
        forecast_(&outlooks),
        issuer_(&commands),
        sizer_(work, outlooks),
        batcher_(work, outlooks, commands) {}

  /// Whether the device would run dry, or its link idle, before the dispatcher next hears from it.
  [[nodiscard]] bool hungry(std::size_t device) const {
    constexpr std::size_t most_batches = 8;
    const device_state& state = work_->host.devices[device];
    const std::size_t count = state.in_flight.size();
    if (count == 0) return true;
    if (count >= most_batches) return false;
    const auto copying = static_cast<std::size_t>(std::ranges::count_if(
        state.in_flight, [&](const batch& each) { return each.copy_seconds > each.seconds / 8; }));
    const std::size_t depth =
        (state.traits.queues_ahead ? 2 : 1) + (copying > 0 && state.traits.copies_overlap ? 1 : 0);
    if (count < depth || (copying > 0 && copying < depth && link_bound(device))) return true;
    if (!state.traits.queues_ahead) return false;
    double behind = -state.in_flight.front().seconds;
    for (const batch& each : state.in_flight) behind += each.seconds;
    return behind < state.latency && state.in_flight.back().seconds > 0;
  }

  /// Issues one batch from the device's queues. False when nothing there can start.
  bool feed(std::size_t device) {
    // A task that has not been timed here goes first: until it has, nobody knows when the device will finish.
    for (const std::size_t id : epoch_state_->horizon()) {
      const task_cost& cost = work_->model(id).on[device];
      if (!cost.has_rate() && !is_running(id, device) && feed_task(id, device, std::nullopt)) return true;
    }
    if (const double gap = idle_gap(device); gap > 0) {
      for (const std::size_t id : epoch_state_->horizon()) {
        if (gap > work_->shortest_batch(id, device) / 2 && feed_task(id, device, gap)) return true;
      }
    }
    return std::ranges::any_of(epoch_state_->horizon(),
                               [&](std::size_t id) { return feed_task(id, device, std::nullopt); });
  }

 private:
  [[nodiscard]] bool is_running(std::size_t id, std::size_t device) const {
    return std::ranges::count(work_->host.devices[device].in_flight, id, &batch::task) > 0;
  }

  [[nodiscard]] bool link_bound(std::size_t device) const {
    const auto waits_for_link = [](const batch& each) { return each.seconds > 0 && each.copy_seconds > each.seconds; };
    return std::ranges::any_of(work_->host.devices[device].in_flight, waits_for_link);
  }

  /// How long the device would wait for the copy of its next batch, if that is like the last.
  [[nodiscard]] double idle_gap(std::size_t device) const {
    const device_state& state = work_->host.devices[device];
    if (state.in_flight.empty() || !state.traits.copies_overlap) return 0;
    return state.in_flight.back().copy_seconds - state.in_flight.back().seconds;
  }

  [[nodiscard]] range resident_indices(std::size_t id, std::size_t device) const {
    const task_group& group = work_->group(id);
    const range share = group.shares[device];
    const double streamed = (1 - work_->host.devices[device].resident) * static_cast<double>(share.size());
    const std::size_t first = round_up(share.begin + static_cast<std::size_t>(std::ceil(streamed)), group.grain);
    return first + group.grain <= share.end ? range{first, share.end} : range{};
  }

  /// With a gap to fill, only work whose data is on the device already will do.
  bool feed_task(std::size_t id, std::size_t device, std::optional<double> gap) {
    if (!work_->fit.allowed[id][device]) return false;
    for (const std::size_t from : {device, epoch_state_->shared_queue()}) {
      for (pending_range each : epoch_state_->tasks[id].queues[from].pieces) {
        if (gap && !each.stolen) each.indices = intersection(each.indices, resident_indices(id, device));
        if (each.indices.empty() || (gap && each.border)) continue;
        const range indices = choose(id, device, each, gap.value_or(forever));
        if (indices.empty() || (gap && work_->fetch_seconds(id, device, indices) > *gap / 8)) continue;
        return start(id, device, from, indices, each);
      }
    }
    return false;
  }

  [[nodiscard]] range choose(std::size_t id, std::size_t device, const pending_range& from, double longest) const {
    const std::size_t grain = work_->group(id).grain;
    const auto can_issue = [&](range part) { return epoch_state_->can_issue(id, part); };
    if (!can_issue(sizer_.with_remainder(id, from.indices, grain))) return {};
    range indices = longest_prefix(sizer_.cut(id, device, from, longest), grain, can_issue);
    const device_state& state = work_->host.devices[device];
    if (state.has_memory()) {
      const auto leaves_room = [&](range part) {
        return issuer_->guest_bytes(id, device, part) <= state.guest_limit();
      };
      if (!leaves_room(indices)) indices = longest_prefix(indices, grain, leaves_room);
    }
    indices = sizer_.with_remainder(id, from.indices, std::max(indices.size(), grain));
    return can_issue(indices) ? indices : range{};
  }

  bool start(std::size_t id, std::size_t device, std::size_t from, range indices, const pending_range& source) {
    const std::size_t grain = work_->group(id).grain;
    issued done = issue_split(id, device, indices, source);
    while (done.result == room::never) {
      const range half = sizer_.with_remainder(id, indices, std::max(round_down(indices.size() / 2, grain), grain));
      if (half == indices) return pass_on(id, device, from, indices, source.indices);
      indices = half;
      done = issue_split(id, device, indices, source);
    }
    if (done.result != room::ready) return false;
    epoch_state_->mark_issued(id, from, done.indices);
    return true;
  }

  /// Indices may differ in the memory they need, so one that does not fit here may fit elsewhere.
  bool pass_on(std::size_t id, std::size_t device, std::size_t from, range indices, range source) {
    const auto budget = [&](std::size_t each) {
      const auto& memory = work_->host.devices[each].traits.memory;
      return memory ? static_cast<double>(memory->budget()) : forever;
    };
    std::size_t roomiest = device;
    for (std::size_t other = 0; other < work_->devices(); ++other) {
      if (work_->fit.allowed[id][other] && budget(other) > budget(roomiest)) roomiest = other;
    }
    if (roomiest == device || !work_->group(id).pinned.empty()) batcher_.fail_for_memory(id, device, indices);
    while (indices.end < source.end) {  // Its neighbours are likely to be as large.
      const range next = sizer_.with_remainder(id, {indices.end, source.end}, work_->group(id).grain);
      if (static_cast<double>(footprint_bytes(work_->job(id), next)) <= budget(device)) break;
      indices.end = next.end;
    }
    epoch_state_->hand_over(id, from, roomiest, indices, true);
    forecast_->set_time(forecast_->now());
    return true;
  }

  issued issue_split(std::size_t id, std::size_t device, range indices, const pending_range& source) {
    device_state& state = work_->host.devices[device];
    task_cost& cost = work_->model(id).on[device];
    const double seconds = work_->compute_seconds(id, device, indices);
    const bool telling = cost.has_rate() && seconds >= work_->shortest_batch(id, device) / 2;
    const std::size_t grains = std::max<std::size_t>(indices.size() / work_->group(id).grain, 1);
    const std::optional<std::size_t> trial =
        work_->rules().tune_streams && telling ? cost.streams.due_trial() : std::nullopt;
    const bool tries = trial && *trial <= grains;
    const std::size_t width = tries ? *trial : std::min(source.border ? 1 : cost.streams.streams(), grains);

    const double link_seconds = work_->avoidable_fetch_seconds(id, device, indices);
    const issued done = batcher_.issue(id, device, indices, expected_next(id, device, indices, source), width);
    if (done.result != room::ready) return done;
    batch& added = state.in_flight.back();
    added.trial = tries && added.width == width;
    if (added.trial) cost.streams.start_trial();
    if (cost.small_probes > 0) --cost.small_probes;
    if (!source.border && (telling || link_seconds >= work_->shortest_batch(id, device) / 2)) {
      epoch_state_->tasks[id].queues[device].link_rate = link_seconds / work_->model(id).map.work(indices);
    }
    if (state.has_memory()) work_->host.rooms.keep_free(device, 2 * issuer_->guest_bytes(id, device, done.indices));
    return done;
  }

  /// Stolen rows are rounded out to blocks, so that the next epoch's steal is likely to find the same extent.
  [[nodiscard]] range expected_next(std::size_t id, std::size_t device, range indices,
                                    const pending_range& source) const {
    const task_group& group = work_->group(id);
    if (!source.stolen) {
      const device_state& state = work_->host.devices[device];
      const bool plenty =
          state.has_memory() && footprint_bytes(work_->job(id), source.indices) <= state.spare_bytes / 2;
      return plenty && !work_->rules().shared_queue ? source.indices : indices;
    }
    const std::size_t block = round_up(divide_up(group.size, 16 * work_->devices()), group.grain);
    return {round_down(source.indices.begin, block), std::min(group.size, round_up(source.indices.end, block))};
  }

  const schedule_context* work_;
  epoch_state* epoch_state_;
  forecast* forecast_;
  issuer* issuer_;
  batch_sizer sizer_;
  batcher batcher_;
};

}  // namespace yoke::detail
