#pragma once

#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <utility>

namespace yoke::detail {

/// Keeps released blocks for the next request of about their size, so that a settled epoch makes no call to the driver.
///
/// It never splits a block, so it cannot fragment: when sizes drift, blocks that no longer suit go back whole to the
/// driver, which remaps their pages. It only keeps the books, and needs an outer lock.
class block_cache {
 public:
  explicit block_cache(std::size_t budget) : budget_(budget), most_waste_(budget / tuning::cuda::total_waste_divisor) {}

  /// An idle block that is at most a quarter too large, or null.
  [[nodiscard]] std::byte* reuse(std::size_t bytes) {
    const auto best = idle_.lower_bound(bytes);
    if (best == idle_.end()) return nullptr;
    const std::size_t capacity = best->first;
    if (capacity - bytes > std::min(bytes / tuning::cuda::block_waste_divisor, most_waste_ - waste_)) return nullptr;
    std::byte* const block = best->second.block;
    loan& made = lend(block, capacity, bytes);
    made.entry = idle_.extract(best);
    idle_bytes_ -= capacity;
    return block;
  }

  /// A block fresh from the driver, in use.
  void adopt(std::byte* block, std::size_t bytes) {
    auto entry = idle_.extract(idle_.emplace(bytes, idle_block{block}));
    lend(block, bytes, bytes).entry = std::move(entry);
  }

  void release(std::byte* block) noexcept {
    loan ended = std::move(lent_.extract(block).mapped());
    lent_bytes_ -= ended.capacity;
    waste_ -= ended.waste;
    ended.entry.mapped().since = releases_++;
    idle_.insert(std::move(ended.entry));
    idle_bytes_ += ended.capacity;
  }

  /// Calls `free` with idle blocks, the longest idle first, until a fresh one of `bytes` keeps the total within the
  /// budget and within twice the most that was ever in use.
  template <class Free>
  void make_room(std::size_t bytes, Free free) {
    const std::size_t needed = lent_bytes_ + bytes;
    const std::size_t peak = std::max(peak_, needed);
    const std::size_t limit = std::max(peak, std::min(budget_ + most_waste_, 2 * peak));
    shed_down_to(limit - needed, free);
  }

  template <class Free>
  void shed_all(Free free) {
    shed_down_to(0, free);
  }

 private:
  struct idle_block {
    std::byte* block = nullptr;
    std::uint64_t since = 0;
  };

  using idle_blocks = std::multimap<std::size_t, idle_block>;  // By capacity.

  struct loan {
    std::size_t capacity = 0;
    std::size_t waste = 0;
    idle_blocks::node_type entry;  // Kept, so that a release allocates nothing.
  };

  loan& lend(std::byte* block, std::size_t capacity, std::size_t bytes) {
    loan& made = lent_.emplace(block, loan{capacity, capacity - bytes, {}}).first->second;
    lent_bytes_ += capacity;
    waste_ += capacity - bytes;
    peak_ = std::max(peak_, lent_bytes_);
    return made;
  }

  template <class Free>
  void shed_down_to(std::size_t idle_limit, Free free) {
    while (idle_bytes_ > idle_limit) {
      const auto oldest = std::ranges::min_element(idle_, {}, [](const auto& entry) { return entry.second.since; });
      free(oldest->second.block);
      idle_bytes_ -= oldest->first;
      idle_.erase(oldest);
    }
  }

  std::size_t budget_;
  std::size_t most_waste_;
  std::unordered_map<std::byte*, loan> lent_;
  idle_blocks idle_;
  std::size_t lent_bytes_ = 0;
  std::size_t idle_bytes_ = 0;
  std::size_t waste_ = 0;  // What the blocks in use have beyond the sizes asked for.
  std::size_t peak_ = 0;
  std::uint64_t releases_ = 0;
};

}  // namespace yoke::detail
