#pragma once

#include <yoke/detail/graph/integer_buffer.hpp>
#include <yoke/detail/instruction/residency.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

namespace yoke::detail {

/// The hidden buffers that packed rows and columns pass through. They are listed with the graph's own, so budgets,
/// eviction and recordings treat them like any other.
class scratch_buffers {
 public:
  using key = std::tuple<std::uint64_t, std::size_t, std::size_t, std::size_t>;

  struct layout {
    shape size;
    std::size_t element_bytes = 0;
    bool lasts = false;  ///< It is for a share, and so is used in every epoch.
  };

  scratch_buffers(residency& memories, std::vector<storage*>& registry) : memories_(&memories), registry_(&registry) {}

  /// `contents` are those of a new one, unless they are null.
  storage& at(const key& wanted, const layout& made, const void* contents = nullptr) {
    auto found = all_.find(wanted);
    if (found == all_.end()) {
      const std::size_t bytes = made.size.rows * made.size.columns * made.element_bytes;
      auto added =
          std::make_unique<storage>(made.size, made.element_bytes,
                                    made.lasts ? host_block::on_own_pages(bytes) : host_block::zeroed(bytes), false);
      added->scratch_serial = next_serial();
      if (contents != nullptr) std::copy_n(static_cast<const std::byte*>(contents), bytes, added->host().data);
      reserve_one_more(*registry_);
      found = all_.emplace(wanted, entry{std::move(added)}).first;
      registry_->push_back(found->second.data.get());
    }
    found->second.lasts = found->second.lasts || made.lasts;
    found->second.last_use = ++uses_;
    found->second.last_epoch = epochs_;
    return *found->second.data;
  }

  /// An extent for some of its rows in the memory of `beside`, without evicting anything. Null when there is no room.
  extent* place(storage& scratch, range rows, const replica& beside) {
    if (!beside.memory) return &scratch.host_extent();
    operand wanted{.buffer = &scratch, .window = rows};
    return memories_->reserve(beside.device, {&wanted, 1}, false) == reservation::ready ? wanted.place : nullptr;
  }

  /// The device that carries out commands in a memory.
  [[nodiscard]] std::size_t device_of(const replica& at) const {
    return at.memory ? at.device : memories_->host_device();
  }

  void begin_epoch() {
    ++epochs_;
    erase_if([&](const entry& each) { return epochs_ - each.last_epoch > tuning::packing::epochs_to_forget; });
  }

  /// Drops those of single items that have ended.
  void trim() {
    if (all_.empty()) return;
    erase_if([&](const entry& each) {
      return !each.lasts && uses_ - each.last_use > tuning::packing::recent_scratch && is_idle(*each.data);
    });
  }

  /// These are for when no command is in flight.
  void erase(const storage* scratch) noexcept {
    std::erase_if(all_, [&](const auto& each) { return each.second.data.get() == scratch; });
  }

  void clear() noexcept {
    erase_if([](const entry& /*each*/) { return true; });
  }

 private:
  struct entry {
    std::unique_ptr<storage> data;
    bool lasts = false;
    std::size_t last_use = 0;
    std::size_t last_epoch = 0;
  };

  static bool is_idle(const storage& scratch) {
    return std::ranges::all_of(scratch.replicas(), [](const auto& at) { return at->uses.empty(); });
  }

  template <class IsUnwanted>
  void erase_if(IsUnwanted is_unwanted) noexcept {
    std::erase_if(all_, [&](const auto& each) {
      if (!is_unwanted(each.second)) return false;
      std::erase(*registry_, each.second.data.get());
      memories_->note_fewer_buffers();
      return true;
    });
  }

  residency* memories_;
  std::vector<storage*>* registry_;
  std::map<key, entry> all_;
  std::size_t uses_ = 0;
  std::size_t epochs_ = 0;
};

}  // namespace yoke::detail
