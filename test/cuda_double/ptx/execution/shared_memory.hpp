#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "../program.hpp"
#include "access.hpp"
#include "lanes.hpp"

namespace cuda_double::ptx {

/// A block's shared memory. It knows who last read and wrote each byte, and so finds a missing barrier whatever the
/// interleaving. Where it cannot tell whether two accesses are ordered, as after a fence, it takes them to be.
class shared_memory {
 public:
  shared_memory(const program& code, std::size_t dynamic_bytes) : code_(code), dynamic_bytes_(dynamic_bytes) {}

  /// Where the bytes are, or null if no variable holds them all. Throws on a race.
  std::byte* reach(const access& wanted, unsigned thread);

  /// All accesses so far come before all later ones: of the block, or of one warp.
  void order_block() { block_ordered_at_ = ++clock_; }
  void order_warp(unsigned warp) { warp_ordered_at_[warp] = ++clock_; }

 private:
  static constexpr unsigned most_warps = 32;
  static constexpr std::uint8_t several = 0xFF;

  /// The latest write to a byte, or the reads of it that no barrier has ordered.
  struct use {
    std::uint32_t time = 0;
    std::uint8_t warp = 0;  ///< Or `several`, as the lane may be.
    std::uint8_t lane = 0;
    tolerance tolerates = tolerance::none;
  };
  struct byte_history {
    use read;
    use write;
  };
  struct segment {
    std::vector<std::byte> bytes;
    std::vector<byte_history> history;
  };

  segment& segment_at(std::size_t index);
  [[nodiscard]] bool ordered(const use& earlier, const use& later) const;
  void note_read(byte_history& history, const use& now) const;
  void note_write(byte_history& history, const use& now) const;
  [[noreturn]] static void report(const use& now, const char* does, const use& earlier, const char* did);

  const program& code_;
  std::size_t dynamic_bytes_;
  std::map<std::size_t, segment> segments_;
  std::uint32_t clock_ = 1;
  std::uint32_t block_ordered_at_ = 1;
  std::array<std::uint32_t, most_warps> warp_ordered_at_{};
};

}  // namespace cuda_double::ptx
