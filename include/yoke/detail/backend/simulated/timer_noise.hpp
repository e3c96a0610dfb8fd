#pragma once

#include <yoke/detail/memory/command.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>

namespace yoke::detail {

/// The error of a simulated host's timers.
class timer_noise {
 public:
  timer_noise() = default;
  /// `deviation` is relative to each duration.
  timer_noise(double deviation, std::uint64_t seed) : deviation_(deviation), random_(seed) {}

  void add_to(outcome& timed) {
    constexpr double least_error = -0.9;  // A duration stays positive.
    if (deviation_ > 0) timed.end += (timed.end - timed.start) * std::max(deviation_ * normal(), least_error);
  }

 private:
  /// The standard distributions differ between libraries, and a sum of twelve uniform numbers does not.
  double normal() {
    double sum = -6;
    for (int i = 0; i < 12; ++i) sum += std::ldexp(static_cast<double>(random_() >> 11U), -53);
    return sum;
  }

  double deviation_ = 0;
  std::mt19937_64 random_;
};

}  // namespace yoke::detail
