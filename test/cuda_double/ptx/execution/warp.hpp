#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "../failure.hpp"
#include "frame.hpp"
#include "routine.hpp"

namespace cuda_double::ptx {

class block;
class grid;

/// Up to 32 threads. Those that are at the same instruction of the same call form a path, and run it together.
class warp {
 public:
  warp(grid& launch, block& parent, unsigned index, lane_mask lanes);

  [[nodiscard]] bool can_run() const { return !ready_.empty(); }
  /// Runs up to `budget` instructions, and returns how many it did.
  std::size_t run(std::size_t budget);
  /// Says where the warp waits in vain.
  [[nodiscard]] failure deadlock() const;

  [[nodiscard]] grid& parent_grid() const { return grid_; }
  [[nodiscard]] block& parent() const { return block_; }
  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] unsigned thread_of(unsigned lane) const { return index_ * warp_size + lane; }
  [[nodiscard]] lane_mask live_lanes() const { return live_; }
  [[nodiscard]] std::uint64_t instructions_run() const { return instructions_run_; }

  // The rest is for the instruction that is running.

  [[nodiscard]] const row& read(operand from) const {
    return from.constant ? bound_->code.constants[from.index] : bound_->registers[from.index];
  }
  [[nodiscard]] row& write(operand to) const { return bound_->registers[to.index]; }
  /// Those of `lanes` in which a predicate, perhaps negated, holds.
  [[nodiscard]] lane_mask holds(operand predicate, lane_mask lanes) const {
    return true_lanes(read(predicate), lanes) ^ (predicate.negated ? lanes : 0);
  }
  [[nodiscard]] std::span<std::byte> stack(unsigned lane) { return stacks_[lane]; }
  [[nodiscard]] std::size_t frame_offset() const { return bound_->local_offset; }

  /// Lets another path run next, since this one may be waiting for it.
  void give_way();
  void jump(lane_mask lanes, std::size_t target);
  void call(lane_mask lanes, const routine& callee, std::span<const slot> arguments, slot result);
  void return_from_call(lane_mask lanes);
  void exit(lane_mask lanes);

  /// Holds the lanes until the block releases the barrier, and then has them do `after`.
  void wait_at_barrier(lane_mask lanes, unsigned barrier, const action& after);
  void pass_barrier(unsigned barrier);

  /// Holds each lane until all live lanes of its member mask have offered a value too, and then has them do `after`.
  void meet(lane_mask lanes, const row& members, const row& values, const action& after);
  /// During `after`: who met, and what each offered.
  [[nodiscard]] lane_mask group() const { return group_; }
  [[nodiscard]] const row& offered() const { return offered_; }

 private:
  struct path {
    lane_mask lanes = 0;
    std::size_t next = 0;
    std::shared_ptr<frame> in;
  };
  struct waiting_path {
    path rest;
    const action* after = nullptr;
    std::optional<unsigned> barrier;  ///< None: it waits for other lanes.
  };

  void take_path(bool at_random);
  std::size_t run_path(std::size_t budget);
  [[nodiscard]] path split_off(lane_mask lanes);
  void enter(lane_mask lanes, std::shared_ptr<frame> entered);
  void resume(lane_mask lanes, std::optional<unsigned> barrier);
  void complete_meetings();
  [[nodiscard]] failure located(const failure& fault, const path& at) const;

  grid& grid_;
  block& block_;
  unsigned index_;
  lane_mask live_;
  std::uint64_t instructions_run_ = 0;

  path current_;
  const frame* bound_ = nullptr;  // Whose registers operands refer to.
  std::size_t yield_at_ = 0;      // The current path gives way when it gets to this instruction, or beyond.
  bool gives_way_ = false;
  std::vector<path> ready_;
  std::vector<waiting_path> waiting_;
  std::array<std::vector<std::byte>, warp_size> stacks_;

  lane_mask meeting_ = 0;
  lane_mask group_ = 0;
  std::array<lane_mask, warp_size> members_{};
  row offered_{};
};

}  // namespace cuda_double::ptx
