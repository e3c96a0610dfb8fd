#pragma once

#include <yoke/config.hpp>

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

// The headers are compiled with the user's flags. Under -ffast-math a compiler assumes that nothing is NaN or infinite,
// and folds away the standard tests and comparisons with infinity. So yoke tests bits, and computes with no infinity.
namespace yoke::detail {

/// Stands for an endless time, or no limit. It may be added to and scaled, so is_forever() tests for it.
inline constexpr double forever = 0x1p900;
inline constexpr double longest_time = 0x1p800;

constexpr bool is_forever(double seconds) { return seconds > longest_time; }

/// For public defaults only.
inline constexpr double true_infinity = std::bit_cast<double>(0x7FF0'0000'0000'0000U);

/// The bits of a float or a double without the sign. They order as the magnitudes do, with NaNs above infinity.
template <class Real>
struct magnitude {
  static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>);
  using word = std::conditional_t<std::is_same_v<Real, float>, std::uint32_t, std::uint64_t>;
  static constexpr word infinite = static_cast<word>(std::is_same_v<Real, float> ? 0x7F80'0000U : 0x7FFULL << 52U);

  YOKE_HD static word of(const Real& value) {
    word bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
#ifndef __CUDA_ARCH__
    asm("" : "+r"(bits));  // Or clang would recognise the test, and fold it too.
#endif
    return bits & (~word{0} >> 1U);
  }
};

template <class Real>
YOKE_HD bool is_finite(const Real& value) {
  return magnitude<Real>::of(value) < magnitude<Real>::infinite;
}

template <class Real>
YOKE_HD bool is_nan(const Real& value) {
  return magnitude<Real>::of(value) > magnitude<Real>::infinite;
}

/// A user's upper limit, which may be infinite, as a number to compute with. It is 0 unless the limit is positive.
inline double positive_limit(const double& limit) {
  if (is_nan(limit) || (std::bit_cast<std::uint64_t>(limit) >> 63U) != 0) return 0;
  return is_finite(limit) && limit < forever ? limit : forever;
}

}  // namespace yoke::detail
