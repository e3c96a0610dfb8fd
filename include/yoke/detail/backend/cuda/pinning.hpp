#pragma once

#include <yoke/detail/backend/cuda/gpu_thread.hpp>
#include <yoke/detail/backend/cuda/health.hpp>
#include <yoke/detail/memory/host_block.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/range.hpp>

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace yoke::detail {

inline std::size_t default_pinned_budget() {
  return static_cast<std::size_t>(std::max(sysconf(_SC_PHYS_PAGES), 0L)) / 2 * page_bytes();
}

/// The host memory that yoke has pinned, in all the process's buffers.
struct pin_ledger {
  std::mutex attach_mutex;  ///< Guards every host_block::pins.
  std::mutex mutex;         ///< Guards the rest, and is held while the driver pins or unpins.
  std::map<const std::byte*, std::size_t> windows;
  std::size_t bytes = 0;

  [[nodiscard]] bool overlaps(const std::byte* start, std::size_t length) const {
    const auto after = windows.lower_bound(start + length);
    return after != windows.begin() && std::prev(after)->first + std::prev(after)->second > start;
  }
};

/// Never destroyed, since a global buffer may outlive any other static.
YOKE_DETAIL_SHARED inline pin_ledger& process_pins() {
  static auto* const ledger = new pin_ledger;
  return *ledger;
}

/// The GPU on whose behalf memory is pinned. It is current on the calling thread.
struct pinner {
  gpu_health& health;
  std::shared_ptr<gpu_thread> thread;
  std::size_t budget = 0;
};

/// Bytes that one copy can cover, because they are all in one registration or all in none.
struct host_stretch {
  std::size_t bytes = 0;
  bool pinned = false;
};

/// The page locks on one host block, taken window by window as copies first touch it.
///
/// Only pages that lie wholly inside the block are pinned. The others are shared with memory that is not ours, whose
/// owner's copies would fail if they crossed the edge of a registration.
class host_pins {
 public:
  static constexpr std::size_t window_bytes = tuning::cuda::pinned_window_bytes;

  /// The first stretch of the `bytes` at `start`, which lie in `block`.
  static host_stretch stretch_at(host_block& block, const std::byte* start, std::size_t bytes, const pinner& by) {
    if (!block.is_worth_pinning()) return {bytes, false};
    return of(block).stretch_from(static_cast<std::size_t>(start - block.data), bytes, by);
  }

  explicit host_pins(const host_block& block)
      : data_(block.data), bytes_(block.bytes), outlasts_runs_(block.owner != nullptr) {
    const auto address = reinterpret_cast<std::uintptr_t>(block.data);
    const std::size_t bytes = block.owns_pages ? round_up(block.bytes, page_bytes()) : block.bytes;
    pages_ = {round_up(address, page_bytes()) - address, round_down(address + bytes, page_bytes()) - address};
    windows_.resize(divide_up(pages_.size(), window_bytes));
  }
  host_pins(const host_pins&) = delete;
  host_pins& operator=(const host_pins&) = delete;
  ~host_pins() {
    for (std::size_t i = 0; i < windows_.size(); ++i) {
      if (windows_[i].pinned_on) windows_[i].pinned_on->call([&] { unpin(offsets_of(i)); });
    }
  }

 private:
  enum class lock_state : std::uint8_t { untried, pinned, refused };

  struct window {
    lock_state state = lock_state::untried;
    /// A registration belongs to the GPU that was current. Null when the user's own registration serves.
    std::shared_ptr<gpu_thread> pinned_on;
  };

  static host_pins& of(host_block& block) {
    const std::scoped_lock lock(process_pins().attach_mutex);
    if (!block.pins) block.pins = std::make_shared<host_pins>(block);
    return *static_cast<host_pins*>(block.pins.get());
  }

  [[nodiscard]] range offsets_of(std::size_t index) const {
    const std::size_t first = pages_.begin + index * window_bytes;
    return {first, std::min(first + window_bytes, pages_.end)};
  }

  host_stretch stretch_from(std::size_t offset, std::size_t bytes, const pinner& by) {
    if (offset < pages_.begin) return {std::min(bytes, pages_.begin - offset), false};
    if (offset >= pages_.end) return {bytes, false};
    const std::size_t index = (offset - pages_.begin) / window_bytes;
    const range offsets = offsets_of(index);
    const std::scoped_lock lock(mutex_);
    window& own = windows_[index];
    // The user may drop their registration between runs, and pageable memory must not reach CUDA.
    const bool may_be_gone = outlasts_runs_ && own.state == lock_state::pinned && !own.pinned_on;
    if (own.state == lock_state::untried || may_be_gone) own = try_to_pin(offsets, by);
    return {std::min(bytes, offsets.end - offset), own.state == lock_state::pinned};
  }

  /// The window stays untried where the cause may pass.
  [[nodiscard]] window try_to_pin(range offsets, const pinner& by) const {
    std::byte* const start = data_ + offsets.begin;
    const std::size_t bytes = offsets.size();
    pin_ledger& ledger = process_pins();
    const std::scoped_lock lock(ledger.mutex);
    // Another buffer over the same memory could drop its registration in the middle of our copy.
    if (ledger.overlaps(start, bytes)) return {};
    const std::byte* const last = data_ + std::min(offsets.end, bytes_) - 1;  // The user does not know of the padding.
    if (is_pinned(start, by.health) && is_pinned(last, by.health)) return {lock_state::pinned, nullptr};
    if (ledger.bytes + bytes > by.budget) return {};
    const auto entry = ledger.windows.emplace(start, bytes).first;  // First, so that no throw can leave pages pinned.
    // Read-only pages are refused here, and staged. With cudaHostRegisterReadOnly a page that is only copy-on-write
    // could be pinned too, and the GPU would go on seeing its old contents.
    // No error here loses the GPU: some hosts refuse with cudaErrorUnknown, and a real fault fails the copy too.
    if (cleared(cudaHostRegister(start, bytes, cudaHostRegisterPortable)) != cudaSuccess) {
      ledger.windows.erase(entry);
      return {lock_state::refused, nullptr};
    }
    ledger.bytes += bytes;
    return {lock_state::pinned, by.thread};
  }

  void unpin(range offsets) const {
    pin_ledger& ledger = process_pins();
    const std::scoped_lock lock(ledger.mutex);
    std::byte* const start = data_ + offsets.begin;
    // A registration that outlived the memory would send copies of the next block there to the old pages: try twice.
    if (cleared(cudaHostUnregister(start)) != cudaSuccess) cleared(cudaHostUnregister(start));
    ledger.windows.erase(start);
    ledger.bytes -= offsets.size();
  }

  static bool is_pinned(const std::byte* address, gpu_health& health) {
    cudaPointerAttributes attributes{};
    return health.succeeded(cudaPointerGetAttributes(&attributes, address)) && attributes.type == cudaMemoryTypeHost;
  }

  std::byte* data_;
  std::size_t bytes_;
  bool outlasts_runs_;  // The pins on borrowed memory go when a run ends.
  range pages_;         // Offsets of the whole pages.
  std::mutex mutex_;
  std::vector<window> windows_;
};

}  // namespace yoke::detail
