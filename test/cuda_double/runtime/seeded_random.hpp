#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>

namespace cuda_double {

/// The standard fixes an engine's numbers but not a distribution's, and a seed must mean one case everywhere.
class seeded_random {
 public:
  explicit seeded_random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t next() { return engine_(); }
  std::size_t below(std::size_t bound) { return next() % bound; }
  bool one_in(std::size_t cases) { return below(cases) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace cuda_double
