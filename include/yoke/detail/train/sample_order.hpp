#pragma once

#include <yoke/range.hpp>

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

namespace yoke::detail {

/// Steele, Lea and Flood's SplitMix64. A checkpoint must mean the same order everywhere, and std::shuffle does not.
inline std::uint64_t split_mix(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

/// The order of a pass, which depends on nothing else. The remainder's bias is below size / 2^64.
inline void shuffle_samples(std::span<std::size_t> order, std::uint64_t seed, std::uint64_t pass) {
  std::uint64_t state = split_mix(seed) + pass;
  state = split_mix(state);
  std::iota(order.begin(), order.end(), std::size_t{0});
  for (std::size_t left = order.size(); left > 1; --left) std::swap(order[left - 1], order[split_mix(state) % left]);
}

/// At most `batch`. The steps that are left in a pass share its shortfall, so that the last is not tiny and noisy.
inline std::size_t next_step_size(std::size_t samples_left, std::size_t batch) {
  return divide_up(samples_left, divide_up(samples_left, batch));
}

}  // namespace yoke::detail
