#pragma once

#include <yoke/yoke.hpp>

#include <cmath>
#include <cstdint>

#include "vec3.hpp"

/// SplitMix64, started from the pixel and the sample alone. So no device or split can change what a path draws.
class random_stream {
 public:
  YOKE_HD random_stream(std::uint64_t pixel, std::uint64_t sample) : state_(mix(mix(pixel) + sample)) {}

  /// From 0 up to 1.
  YOKE_HD float fraction() {
    state_ += 0x9E3779B97F4A7C15;
    return static_cast<float>(mix(state_) >> 40U) * 0x1p-24F;
  }

  /// From -1 up to 1.
  YOKE_HD float centred() { return 2 * fraction() - 1; }

  /// Uniform over the sphere, by Marsaglia's method: a GPU's sine and cosine would differ from the CPU's.
  YOKE_HD vec3 direction() {
    while (true) {
      const float u = centred();
      const float v = centred();
      const float square = u * u + v * v;
      if (square >= 1) continue;
      const float scale = 2 * std::sqrt(1 - square);
      return {scale * u, scale * v, 1 - 2 * square};
    }
  }

 private:
  YOKE_HD static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31U);
  }

  std::uint64_t state_;
};
