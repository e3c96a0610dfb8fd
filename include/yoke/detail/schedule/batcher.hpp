#pragma once

#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/issuer.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <list>
#include <span>
#include <string>
#include <utility>

namespace yoke::detail {

struct issued {
  room result = room::never;
  range indices;
};

/// Cuts a batch into items of equal work, one for each stream, and puts it among its device's batches in flight.
class batcher {
 public:
  batcher(const schedule_context& work, forecast& outlooks, issuer& commands)
      : work_(&work), forecast_(&outlooks), issuer_(&commands) {}

  /// Issues as many of the batch's items as there is memory for.
  issued issue(std::size_t id, std::size_t device, range indices, range expected, std::size_t width) {
    batch& next = open_batch(id, device, indices, 0);
    room result = room::ready;
    try {
      // One copy for the whole batch is cheaper than one for each item, and lets them start together.
      if (width > 1) result = issuer_->prepare(id, device, 0, indices, expected);
      for (std::size_t lane = 0; lane < width && result == room::ready && next.indices.end < indices.end; ++lane) {
        const range part = lane_part(id, {next.indices.end, indices.end}, width - lane);
        result = issuer_->issue(device, part, expected, next);
        if (result == room::ready) next.indices.end = part.end;
      }
    } catch (...) {
      close_batch(device, next);
      throw;
    }
    const range done = next.indices;
    return {close_batch(device, next) ? room::ready : result, done};
  }

  /// Issues an unsplit task, to start when the items `after` have ended. The item is null unless there was room.
  std::pair<room, command*> issue_unsplit(std::size_t id, std::size_t device, std::size_t lane, double seconds,
                                          std::span<command* const> after) {
    constexpr range all{0, 1};
    batch& next = open_batch(id, device, all, lane);
    next.seconds = seconds;
    room result = room::never;
    try {
      result = issuer_->issue(device, all, all, next);
    } catch (...) {
      close_batch(device, next);
      throw;
    }
    next.indices = all;
    command* const item = next.items.empty() ? nullptr : next.items.front();
    for (command* earlier : item != nullptr ? after : after.first(0)) command_pool::order(*earlier, *item);
    close_batch(device, next);
    return {result, item};
  }

  [[noreturn]] void fail_for_memory(std::size_t id, std::size_t device, range indices) const {
    const device_traits& traits = work_->host.devices[device].traits;
    fail_task(work_->job(id).name, "device " + std::to_string(device) + " (" + traits.name +
                                       ") is out of memory: indices " + to_text(indices) + " need " +
                                       std::to_string(footprint_bytes(work_->job(id), indices)) +
                                       " bytes; its budget is " + std::to_string(traits.memory->budget()) +
                                       ", of which " + std::to_string(traits.memory->used()) + " cannot be freed");
  }

 private:
  batch& open_batch(std::size_t id, std::size_t device, range indices, std::size_t first_lane) {
    device_table& host = work_->host;
    if (host.spare_batches.empty()) host.spare_batches.emplace_back();
    batch& next = host.spare_batches.front();
    next.reset(id, {indices.begin, indices.begin});
    next.first_lane = first_lane;
    next.copy_seconds = work_->fetch_seconds(id, device, indices);
    std::list<batch>& list = host.devices[device].list_for(next);
    next.onto_idle = list.empty();
    list.splice(list.end(), host.spare_batches, host.spare_batches.begin());
    return next;
  }

  [[nodiscard]] range lane_part(std::size_t id, range left, std::size_t lanes) const {
    if (lanes == 1) return left;
    const cost_map& map = work_->model(id).map;
    const std::size_t grain = work_->group(id).grain;
    const std::size_t size = map.indices_for(left, map.work(left) / static_cast<double>(lanes));
    const std::size_t most = (left.size() / grain - (lanes - 1)) * grain;
    return {left.begin, left.begin + std::clamp(round_down(size + grain / 2, grain), grain, most)};
  }

  /// Completes the record of the device's newest batch, or withdraws it if it got no item.
  bool close_batch(std::size_t device, batch& next) {
    device_table& host = work_->host;
    device_state& state = host.devices[device];
    forecast_->invalidate(device);
    if (next.items.empty()) {
      host.recycle(device, next);
      return false;
    }
    next.width = next.items.size();
    if (work_->job(next.task).split) next.seconds = work_->compute_seconds(next.task, device, next.indices);
    if (next.width != state.last_issued_width) wait_for_other_widths(state, next);
    state.last_issued_width = next.width;
    for (const command* item : next.items) {
      next.waits += static_cast<std::size_t>(
          std::ranges::count_if(item->after, [&](const predecessor& link) { return holds_up(*link.earlier, *item); }));
    }
    const double now = forecast_->now();
    next.onto_idle = next.onto_idle && next.waits == 0;
    next.unblocked_at = now + state.latency;
    if (next.copy_seconds > 0) {
      next.unblocked_at = state.link_free_at = std::max(state.link_free_at, next.unblocked_at) + next.copy_seconds;
    }
    return true;
  }

  /// Batches of different widths would stretch each other unevenly, and neither time would mean anything.
  static void wait_for_other_widths(const device_state& state, const batch& next) {
    if (state.in_flight.size() < 2 || state.traits.max_lanes == 1) return;
    for (command* earlier : std::prev(state.in_flight.end(), 2)->items) {
      for (command* item : next.items) {
        if (item->lane != earlier->lane) command_pool::order(*earlier, *item);
      }
    }
  }

  const schedule_context* work_;
  forecast* forecast_;
  issuer* issuer_;
};

}  // namespace yoke::detail
