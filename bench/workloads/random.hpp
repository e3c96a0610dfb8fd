#pragma once

#include <yoke/config.hpp>

#include <cstdint>

// Random numbers as pure functions of a counter, so that every device and every split draws the same ones.
namespace yoke::bench {

/// Output number `counter` of SplitMix64 (Steele, Lea and Flood, 2014).
YOKE_HD constexpr std::uint64_t random_bits(std::uint64_t counter) {
  std::uint64_t bits = (counter + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31U);
}

/// From 0 up to, but not including, 1.
YOKE_HD constexpr float random_fraction(std::uint64_t counter) {
  return static_cast<float>(random_bits(counter) >> 40U) * 0x1p-24F;
}

}  // namespace yoke::bench
