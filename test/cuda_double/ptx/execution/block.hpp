#pragma once

#include <array>
#include <cstddef>
#include <deque>

#include "shared_memory.hpp"
#include "warp.hpp"

namespace cuda_double::ptx {

class grid;

/// How many threads met at a barrier, and how many of them brought a true predicate.
struct barrier_tally {
  unsigned threads = 0;
  unsigned votes = 0;
};

/// A thread block: its warps, its barriers and its shared memory.
class block {
 public:
  static constexpr unsigned barrier_count = 16;

  block(grid& parent, std::size_t index);

  /// Lets one warp run up to `budget` instructions, and returns how many it did. Throws if none can ever run.
  std::size_t take_turn(std::size_t budget);
  [[nodiscard]] bool ended() const { return live_warps_ == 0; }

  [[nodiscard]] std::size_t index() const { return index_; }
  shared_memory& shared() { return shared_; }
  thread_order& order() { return order_; }
  /// A fence, or an access that releases.
  void release();

  /// `expected` is the number of threads that the barrier waits for, or 0 for all that have not exited.
  void arrive(const warp& from, lane_mask lanes, unsigned barrier, unsigned expected, unsigned votes);
  /// Threads that exit no longer hold a barrier up.
  void note_exit(const warp& from);
  /// Of the barrier that is releasing its threads.
  [[nodiscard]] barrier_tally tally() const { return released_; }

 private:
  struct barrier_state {
    std::array<lane_mask, 32> arrived{};  ///< By warp.
    unsigned expected = 0;
    barrier_tally tally;
  };

  void release_if_complete(unsigned barrier);

  grid& parent_;
  std::size_t index_;
  thread_order order_;
  shared_memory shared_;
  std::deque<warp> warps_;
  unsigned live_warps_ = 0;
  std::array<barrier_state, barrier_count> barriers_;
  barrier_tally released_;
};

}  // namespace cuda_double::ptx
