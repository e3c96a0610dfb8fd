#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "../launch.hpp"
#include "access.hpp"
#include "lanes.hpp"
#include "thread_order.hpp"

namespace cuda_double::ptx {

/// A block's shared memory. It knows who last read and wrote each byte, and so finds a missing barrier whatever the
/// interleaving.
class shared_memory {
 public:
  shared_memory(const launch& described, const thread_order& order) : described_(described), order_(order) {}

  /// Where the bytes are, or null if no variable holds them all. Throws on a race.
  std::byte* reach(const access& wanted, const stamp& by);

 private:
  static constexpr std::uint8_t several = 0xFF;  // In place of a warp or a lane.

  /// The latest write to a byte, or the reads of it that no barrier has ordered.
  struct use : stamp {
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
  void note_read(byte_history& history, const use& now) const;
  void note_write(byte_history& history, const use& now) const;
  [[noreturn]] static void report(const use& now, const char* does, const use& earlier, const char* did);

  const launch& described_;
  const thread_order& order_;
  std::map<std::size_t, segment> segments_;
};

}  // namespace cuda_double::ptx
