#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "../syntax/type.hpp"

namespace cuda_double::ptx {

inline constexpr unsigned warp_size = 32;

/// Some of a warp's threads, a bit for each.
using lane_mask = std::uint32_t;
inline constexpr lane_mask all_lanes = ~lane_mask{0};

/// One register of every thread in a warp.
using row = std::array<word, warp_size>;

constexpr lane_mask lane_bit(unsigned lane) { return lane_mask{1} << lane; }
constexpr bool has_lane(lane_mask lanes, unsigned lane) { return (lanes & lane_bit(lane)) != 0; }
constexpr unsigned first_lane(lane_mask lanes) { return static_cast<unsigned>(std::countr_zero(lanes)); }
constexpr unsigned lane_count(lane_mask lanes) { return static_cast<unsigned>(std::popcount(lanes)); }

template <class Step>
void for_each_lane(lane_mask lanes, Step&& step) {
  for (; lanes != 0; lanes &= lanes - 1) step(first_lane(lanes));
}

/// Those of `lanes` that pass the test.
template <class Test>
lane_mask lanes_where(lane_mask lanes, Test&& test) {
  lane_mask passed = 0;
  for_each_lane(lanes, [&](unsigned lane) { passed |= static_cast<lane_mask>(test(lane)) << lane; });
  return passed;
}

/// Those of `lanes` whose predicate is true.
inline lane_mask true_lanes(const row& predicate, lane_mask lanes) {
  lane_mask set = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) set |= static_cast<lane_mask>(predicate[lane] & 1U) << lane;
  return set & lanes;
}

}  // namespace cuda_double::ptx
