#include "block.hpp"

#include <algorithm>
#include <utility>

#include "../failure.hpp"
#include "grid.hpp"

namespace cuda_double::ptx {

block::block(grid& parent, std::size_t index) : parent_(parent), index_(index), shared_(parent.described(), order_) {
  const std::size_t threads = parent.described().block.count();
  for (std::size_t first = 0; first < threads; first += warp_size) {
    const auto lanes = static_cast<lane_mask>(low_bits(threads - first));
    warps_.emplace_back(parent, *this, live_warps_++, lanes);
  }
}

std::size_t block::take_turn(std::size_t budget) {
  const std::size_t first = parent_.random_below(warps_.size());
  for (std::size_t step = 0; step < warps_.size(); ++step) {
    warp& next = warps_[(first + step) % warps_.size()];
    if (next.can_run()) return next.run(budget);
  }
  const auto stuck = std::ranges::find_if(warps_, [](const warp& each) { return each.live_lanes() != 0; });
  throw stuck->deadlock();
}

void block::release() {
  order_.release();
  parent_.writes().note_release(index_, order_.now());
}

void block::arrive(const warp& from, lane_mask lanes, unsigned barrier, unsigned expected, unsigned votes) {
  barrier_state& state = barriers_[barrier];
  state.arrived[from.index()] |= lanes;
  state.expected = expected;
  state.tally.threads += lane_count(lanes);
  state.tally.votes += votes;
  release_if_complete(barrier);
}

void block::note_exit(const warp& from) {
  if (from.live_lanes() == 0) --live_warps_;
  for (unsigned barrier = 0; barrier < barrier_count; ++barrier) {
    if (barriers_[barrier].tally.threads > 0) release_if_complete(barrier);
  }
}

// Hardware counts whole warps, even those with threads that have exited.
void block::release_if_complete(unsigned barrier) {
  barrier_state& state = barriers_[barrier];
  unsigned arrived_warps = 0;
  for (const warp& each : warps_) {
    const lane_mask arrived = state.arrived[each.index()];
    const bool counts = arrived != 0 || state.expected == 0;
    if (counts && (each.live_lanes() & ~arrived) == 0) ++arrived_warps;
  }
  if (arrived_warps < (state.expected == 0 ? warps_.size() : state.expected / warp_size)) return;
  released_ = std::exchange(state, {}).tally;
  order_.order_block();
  for (warp& each : warps_) each.pass_barrier(barrier);
}

}  // namespace cuda_double::ptx
