#pragma once

#include <yoke/detail/instruction/lowering.hpp>
#include <yoke/detail/schedule/device_outlooks.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/feeder.hpp>
#include <yoke/detail/schedule/unsplit/placer.hpp>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <list>
#include <span>
#include <string>

namespace yoke::detail {

/// Has batches lowered, one item for each stream, and keeps each device's list of those in flight.
class batcher {
 public:
  struct issued {
    reservation room = reservation::never;
    batch* made = nullptr;  ///< Null unless there was room for an item.
  };

  batcher(schedule_context& context, device_outlooks& outlooks, lowering& lowerer)
      : context_(&context), outlooks_(&outlooks), lowering_(&lowerer) {}

  /// Issues as many of the batch's items as there is memory for. They have equal work.
  issued issue(const batch_choice& choice) {
    return with_batch(choice.task, choice.device, choice.indices, 0, choice.width, [&](batch& next) {
      item_placement item = placement(choice.task, choice.device, choice.indices, choice.expected);
      // One copy for the whole batch is cheaper than one for each item, and lets them start together.
      reservation room = choice.width > 1 ? lowering_->fetch_operands(item) : reservation::ready;
      const std::size_t end = choice.indices.end;
      for (; item.lane < choice.width && room == reservation::ready && next.indices.end < end; ++item.lane) {
        item.indices = context_->lane_part(choice.task, {next.indices.end, end}, choice.width - item.lane);
        room = add_item(next, item);
      }
      return room;
    });
  }

  /// Issues an unsplit task, to start when the items `after` have ended.
  issued issue(const task_choice& choice, std::span<command* const> after) {
    constexpr range all{0, 1};
    return with_batch(choice.task, choice.device, all, choice.lane, 1, [&](batch& next) {
      next.seconds = choice.seconds;
      item_placement item = placement(choice.task, choice.device, all, all);
      item.lane = choice.lane;
      const reservation room = add_item(next, item);
      if (room != reservation::ready) return room;
      for (command* earlier : after) command_pool::order(*earlier, *next.items.front());
      return room;
    });
  }

  [[noreturn]] void fail_for_memory(std::size_t id, std::size_t device, range indices) const {
    const device_traits& traits = context_->device(device).traits;
    fail_task(context_->job(id).name, "device " + std::to_string(device) + " (" + traits.name +
                                          ") is out of memory: indices " + to_text(indices) + " need " +
                                          std::to_string(footprint_bytes(context_->job(id), indices)) +
                                          " bytes; its budget is " + std::to_string(traits.memory->budget()) +
                                          ", of which " + std::to_string(traits.memory->used()) + " cannot be freed");
  }

 private:
  [[nodiscard]] item_placement placement(std::size_t id, std::size_t device, range indices, range expected) const {
    const bool is_share = context_->job(id).split && context_->fetches_as_share(id, device, indices);
    return {.task = id,
            .device = device,
            .indices = indices,
            .expected = expected,
            .stop = context_->may_cut_short(device) ? &context_->stopped : nullptr,
            .together = is_share ? context_->group(id).shares[device] : indices,
            .together_lasts = is_share || !context_->job(id).split};
  }

  /// Whatever `add_items(batch)` has issued must drain, so the batch is closed even if it throws.
  template <class AddItems>
  issued with_batch(std::size_t id, std::size_t device, range indices, std::size_t first_lane, std::size_t most_items,
                    AddItems add_items) {
    batch& next = open_batch(id, device, indices, first_lane, most_items);
    reservation room = reservation::never;
    try {
      room = add_items(next);
    } catch (...) {
      close_batch(device, next);
      throw;
    }
    return close_batch(device, next) ? issued{reservation::ready, &next} : issued{room};
  }

  reservation add_item(batch& into, const item_placement& item) {
    const auto [room, issued_item] = lowering_->lower(item);
    if (issued_item == nullptr) return room;
    issued_item->part_of = &into;
    into.items.push_back(issued_item);
    into.indices.end = item.indices.end;
    return room;
  }

  batch& open_batch(std::size_t id, std::size_t device, range indices, std::size_t first_lane, std::size_t most_items) {
    device_table& table = context_->table();
    if (table.spare_batches.empty()) table.spare_batches.emplace_back();
    batch& next = table.spare_batches.front();
    next.reset(id, {indices.begin, indices.begin});
    next.reserve(most_items);
    next.first_lane = first_lane;
    next.copy_seconds = context_->fetch_seconds(id, device, indices);
    std::list<batch>& list = table.devices[device].list_for(next);
    next.onto_idle = list.empty();
    list.splice(list.end(), table.spare_batches, table.spare_batches.begin());
    return next;
  }

  /// Completes the record of the device's newest batch, or withdraws it if it got no item.
  bool close_batch(std::size_t device, batch& next) {
    device_table& table = context_->table();
    device_state& state = table.devices[device];
    outlooks_->invalidate(device);
    if (next.items.empty()) {
      table.recycle(device, next);
      return false;
    }
    next.width = next.items.size();
    if (context_->job(next.task).split) next.seconds = context_->compute_seconds(next.task, device, next.indices);
    if (next.width != state.last_issued_width) wait_for_other_widths(state, next);
    state.last_issued_width = next.width;
    for (const command* item : next.items) {
      next.waits += static_cast<std::size_t>(
          std::ranges::count_if(item->after, [&](const predecessor& link) { return holds_up(*link.earlier, *item); }));
    }
    const double now = outlooks_->now();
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
        if (item->step().lane != earlier->step().lane) command_pool::order(*earlier, *item);
      }
    }
  }

  schedule_context* context_;
  device_outlooks* outlooks_;
  lowering* lowering_;
};

}  // namespace yoke::detail
