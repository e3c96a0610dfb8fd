#pragma once

#include <yoke/config.hpp>

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace conformance {

/// SplitMix64's finaliser: every bit of the input reaches every bit of the result.
YOKE_HD constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31U);
}

/// SplitMix64. The standard's distributions differ between libraries, and a seed must mean one case everywhere.
class random {
 public:
  explicit random(std::uint64_t seed) : state_(mix(seed)) {}

  std::uint64_t next() { return mix(state_ += 0x9E3779B97F4A7C15U); }
  std::size_t below(std::size_t bound) { return next() % bound; }
  std::size_t between(std::size_t least, std::size_t most) { return least + below(most - least + 1); }
  bool one_in(std::size_t cases) { return below(cases) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::uint64_t state_;
};

}  // namespace conformance
