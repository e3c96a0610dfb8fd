#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace cuda_double::ptx {

/// Who made an access, and when by its block's clock.
struct stamp {
  std::uint32_t time = 0;
  std::uint8_t warp = 0;
  std::uint8_t lane = 0;
};

/// Which accesses by a block's threads happen before which. Where it cannot tell, it takes them to be ordered.
class thread_order {
 public:
  [[nodiscard]] std::uint32_t now() const { return clock_; }

  /// All accesses so far come before all later ones: of the block, or of one warp.
  void order_block() { block_ordered_at_ = ++clock_; }
  void order_warp(unsigned warp) { warp_ordered_at_[warp] = ++clock_; }

  /// A fence orders nothing until some thread goes on to look at a flag or a lock.
  void release() { released_at_ = ++clock_; }
  void acquire() { block_ordered_at_ = std::max(block_ordered_at_, released_at_); }

  [[nodiscard]] bool ordered(const stamp& earlier, const stamp& later) const {
    if (earlier.time < block_ordered_at_) return true;
    return earlier.warp == later.warp && (earlier.lane == later.lane || earlier.time < warp_ordered_at_[later.warp]);
  }

 private:
  static constexpr unsigned most_warps = 32;

  std::uint32_t clock_ = 1;
  std::uint32_t block_ordered_at_ = 1;
  std::uint32_t released_at_ = 0;
  std::array<std::uint32_t, most_warps> warp_ordered_at_{};
};

}  // namespace cuda_double::ptx
