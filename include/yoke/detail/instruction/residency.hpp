#pragma once

#include <yoke/detail/instruction/eviction_order.hpp>
#include <yoke/detail/instruction/operand.hpp>
#include <yoke/detail/instruction/transfers.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace yoke::detail {

enum class reservation : std::uint8_t { ready, after_a_completion, never };

/// Finds room for items in all device memories, each under its budget, and evicts when there is none.
class residency {
 public:
  /// Frees some memory on a device that buffers outside the run hold. False when there is none.
  std::function<bool(const device_memory&)> reclaim;
  /// Told of an extent just before it is freed.
  std::function<void(const storage&, const extent&)> on_free;

  residency(std::vector<std::shared_ptr<device_memory>> memories, transfers& copies)
      : memories_(std::move(memories)), leaving_bytes_(memories_.size()), orders_(memories_.size()), copies_(&copies) {}

  [[nodiscard]] bool has_memory(std::size_t device) const { return memories_[device] != nullptr; }

  /// The buffers that the epoch uses, which are the ones that may be evicted.
  void begin_epoch(const std::vector<storage*>& buffers) {
    buffers_ = &buffers;
    note_fewer_buffers();
    for (storage* buffer : buffers) {
      buffer->count_epoch();
      evict_guests(*buffer, is_forgotten);
    }
  }

  /// One of those is about to be destroyed.
  void note_fewer_buffers() noexcept {
    for (eviction_order& each : orders_) each.start_over();
  }

  /// The first device that works in host memory.
  [[nodiscard]] std::size_t host_device() const {
    return static_cast<std::size_t>(std::ranges::find(memories_, nullptr, &std::shared_ptr<device_memory>::get) -
                                    memories_.begin());
  }

  /// Null when the device has no replica of it.
  [[nodiscard]] const replica* replica_of(const storage& buffer, std::size_t device) const {
    return buffer.find_replica(memories_[device].get());
  }

  /// Frees the old homes whose rows have all moved. No command is in flight. Returns whether there were any.
  bool drop_old_homes(std::span<storage* const> buffers) {
    const auto is_spare = [](const storage& buffer, const extent& place) {
      if (!overlap(place.at->home, place.window)) return false;
      range_set wanted;  // The host may have them too, but they are nearer here.
      place.valid.for_each_in(place.at->home, [&](range rows) { wanted.insert(rows); });
      for (const auto& other : place.at->extents) {
        if (other->home) wanted.erase(other->valid);
      }
      return wanted.empty() && rows_only_in(buffer, place).empty();
    };
    bool has_dropped = false;
    for (storage* buffer : buffers) has_dropped = evict_guests(*buffer, is_spare) || has_dropped;
    return has_dropped;
  }

  /// Gives every operand its extent.
  reservation reserve(std::size_t device, std::span<operand> operands, bool may_evict = true) {
    may_evict_ = may_evict;
    reservation result = try_reserve(device, operands);
    if (result != reservation::never || !may_evict) return result;
    // The extents it chose may be far larger than the item, and in each other's way.
    for (storage* buffer : *buffers_) {
      if (replica* at = buffer->find_replica(memories_[device].get())) at->home = {};
    }
    while (evict_one(device, victims::any)) {
    }
    return leaving_bytes_[device] > 0 ? reservation::after_a_completion : try_reserve(device, operands);
  }

  /// Rows that a later epoch will want count as used in this one, so that they are not forgotten.
  void keep(std::size_t device, const storage& buffer, range rows) const {
    if (const replica* at = replica_of(buffer, device))
      at->extents.for_each_overlapping(rows, [&](extent& place) { place.last_used = buffer.epochs(); });
  }

  /// Starts write-backs early, so that the next streamed item need not wait for them.
  void keep_free(std::size_t device, std::size_t bytes) {
    while (memories_[device]->available() + leaving_bytes_[device] < bytes && evict_one(device, victims::idle_guests)) {
    }
  }

  /// The command has ended. When its data cannot be trusted, the rows it wrote stop being current.
  void release(const command& done, bool data_lost) noexcept {
    for (const held_extent& held : done.held) {
      extent& place = *held.place;
      std::erase_if(place.at->uses, [&](const use& entry) { return entry.by == &done; });
      if (data_lost) distrust(*held.buffer, place, held.written);
      if (--place.users == 0 && place.leaving) free(*held.buffer, place);
    }
  }

  static void distrust(const storage& buffer, extent& place, range window) noexcept {
    place.packed.clear();
    try {
      for (const range rows : unwrap(window, buffer.rows())) place.valid.erase(rows);
    } catch (const std::bad_alloc&) {
      place.valid.clear();  // Reading a lost row is an error, where a stale one would be a wrong result.
    }
  }

 private:
  reservation try_reserve(std::size_t device, std::span<operand> operands) {
    std::size_t exact_bytes = 0;
    for (operand& each : operands) {
      each.place = nullptr;
      if (!each.on_host) exact_bytes += each.buffer->bytes_of(each.window);
    }
    chosen_ = operands;
    reservation result = reservation::ready;
    for (std::size_t i = 0; i < operands.size() && result == reservation::ready; ++i) {
      operand& each = operands[i];
      if (each.on_host || !memories_[device] || each.window.empty()) {
        each.place = &each.buffer->host_extent();
      } else {
        result = place(device, each, joined_window(each, operands), exact_bytes);
      }
    }
    chosen_ = {};
    return result;
  }

  /// Accesses of one item that overlap share an extent, so that a body reads through one what it wrote through another.
  static range joined_window(const operand& own, std::span<const operand> operands) {
    range joined = own.window;
    if (wraps(joined, own.buffer->rows())) return joined;
    for (range before; before != joined;) {
      before = joined;
      for (const operand& other : operands) {
        const bool alike = other.buffer == own.buffer && !other.on_host && !wraps(other.window, own.buffer->rows());
        if (alike && overlap(other.window, joined)) joined = hull(joined, other.window);
      }
    }
    return joined;
  }

  reservation place(std::size_t device, operand& wanted, range window, std::size_t exact_bytes) {
    storage& buffer = *wanted.buffer;
    replica& at = buffer.replica_on(memories_[device], device);
    for (const operand& other : chosen_) {
      if (other.place != nullptr && other.place->at == &at && contains(other.place->window, window)) {
        wanted.place = other.place;
        return reservation::ready;
      }
    }
    wanted.place = best_extent(at, window);
    if (contains(at.home, window) && (wanted.place == nullptr || !wanted.place->home)) {
      const reservation result = allocate(device, wanted, at.home, victims::guests);
      if (result == reservation::ready) wanted.place->home = true;
      if (result != reservation::never) return result;
      at.home = {};
      wanted.place = best_extent(at, window);
    }
    if (wanted.place != nullptr) return reservation::ready;
    if (contains(wanted.hint, window) && buffer.bytes_of(wanted.hint) + exact_bytes <= at.memory->available() / 2) {
      wanted.place = add_extent(buffer, at, wanted.hint);
    }
    return wanted.place != nullptr ? reservation::ready : allocate(device, wanted, window, victims::any);
  }

  /// Null when there is no room.
  extent* add_extent(storage& buffer, replica& at, range window) {
    orders_[at.device].note_holder(buffer);
    return buffer.add_extent(at, window);
  }

  static extent* best_extent(const replica& at, range window) {
    extent* best = nullptr;
    const auto merit = [&](const extent& place) {
      return std::tuple(place.home, place.valid.count(window), ~place.number);
    };
    at.extents.for_each_overlapping(window, [&](extent& place) {
      if (!place.leaving && contains(place.window, window) && (best == nullptr || merit(place) > merit(*best)))
        best = &place;
    });
    return best;
  }

  reservation allocate(std::size_t device, operand& wanted, range window, victims furthest) {
    storage& buffer = *wanted.buffer;
    const device_memory& memory = *memories_[device];
    replica& at = *buffer.find_replica(&memory);
    wanted.place = nullptr;
    while ((wanted.place = add_extent(buffer, at, window)) == nullptr) {
      if (!may_evict_) return reservation::never;
      const std::size_t leaving = leaving_bytes_[device];
      if (leaving > 0 && memory.available() + leaving >= buffer.bytes_of(window))
        return reservation::after_a_completion;
      if (evict_one(device, victims::idle_guests) || (reclaim && reclaim(memory))) continue;
      if (!evict_one(device, furthest)) return leaving > 0 ? reservation::after_a_completion : reservation::never;
    }
    return reservation::ready;
  }

  bool evict_one(std::size_t device, victims furthest) {
    const eviction_order::victim next = orders_[device].next(*memories_[device], *buffers_, furthest, chosen_);
    if (next.place != nullptr) evict(*next.buffer, *next.place);
    return next.place != nullptr;
  }

  /// It has long been unused, or a home has replaced it.
  static bool is_forgotten(const storage& buffer, const extent& guest) {
    const std::uint64_t patience =
        overlap(guest.at->home, guest.window) ? tuning::guest::epochs_when_replaced : tuning::guest::epochs_to_forget;
    return buffer.epochs() - guest.last_used >= patience;
  }

  /// Returns whether there were any.
  bool evict_guests(storage& buffer, bool (*is_wanted)(const storage&, const extent&)) {
    std::vector<extent*> found;
    for (const auto& at : buffer.replicas()) {
      for (const auto& place : at->extents) {
        if (at->memory && !place->home && !place->leaving && is_wanted(buffer, *place)) found.push_back(place.get());
      }
    }
    for (extent* place : found) {
      if (is_wanted(buffer, *place)) evict(buffer, *place);  // Another's going may have left it the only holder.
    }
    return !found.empty();
  }

  void evict(storage& buffer, extent& place) {
    copies_->write_back(buffer, place);
    place.valid.clear();
    place.leaving = true;
    place.home = false;
    leaving_bytes_[place.at->device] += buffer.bytes_of(place.window);
    if (place.users == 0) free(buffer, place);
  }

  void free(storage& buffer, extent& place) {
    leaving_bytes_[place.at->device] -= buffer.bytes_of(place.window);
    if (on_free) on_free(buffer, place);
    buffer.remove_extent(place);
  }

  std::vector<std::shared_ptr<device_memory>> memories_;
  std::vector<std::size_t> leaving_bytes_;
  std::vector<eviction_order> orders_;
  transfers* copies_;
  const std::vector<storage*>* buffers_ = nullptr;
  std::span<const operand> chosen_;  // The reservation under way, whose extents must stay.
  bool may_evict_ = true;            // For it.
};

}  // namespace yoke::detail
