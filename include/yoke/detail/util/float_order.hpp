#pragma once

#include <yoke/config.hpp>

#include <cstdint>
#include <type_traits>

// Orders of floating-point numbers in which a NaN has a place. They read the bits, so they hold under -ffast-math and
// when subnormals are flushed, and raise no floating-point exception.
namespace yoke::detail {

/// __half, __nv_bfloat16, _Float16 and the like, known by what they can do, since their headers are optional.
template <class T>
concept half_precision = sizeof(T) == 2 && !std::is_integral_v<T> && std::is_convertible_v<T, float> &&
                         std::is_constructible_v<T, float> && std::is_trivially_destructible_v<T>;

template <class T>
concept floating = std::is_floating_point_v<T> || half_precision<T>;

/// Those whose every value a float or a double holds.
template <class T>
concept binary_float = floating<T> && sizeof(T) <= sizeof(double);

/// Tests give masks, of all ones or none. Compilers vectorise those, while baseline x86-64 has no 64-bit comparison.
template <binary_float T>
class float_bits {
  static constexpr bool is_double = sizeof(T) == sizeof(double);
  using real = std::conditional_t<is_double, double, float>;

 public:
  using word = std::conditional_t<is_double, std::uint64_t, std::uint32_t>;

  YOKE_HD constexpr explicit float_bits(const T& value) : bits_(__builtin_bit_cast(word, static_cast<real>(value))) {}

  [[nodiscard]] YOKE_HD constexpr word nan_mask() const { return top_bit_mask(infinite - magnitude()); }

  /// Rises with a number's value, and is the same for both zeros. No number's is 0 or all ones.
  [[nodiscard]] YOKE_HD constexpr word rank() const {
    const word negative = top_bit_mask(bits_);
    return sign_bit + ((magnitude() ^ negative) - negative);
  }

  /// A NaN comes out with the same bits on every device, which those that arithmetic makes do not have.
  template <bool Larger>
  [[nodiscard]] YOKE_HD constexpr T extreme(float_bits other) const {
    // Unlike signs decide alone. Else the magnitudes do, the other way round below zero.
    const word differences = bits_ ^ other.bits_;
    const word is_lower = top_bit_mask(bits_ ^ (~differences & (bits_ - other.bits_)));
    const word number = (Larger ? bits_ : other.bits_) ^ (differences & is_lower);
    const word is_nan = nan_mask() | other.nan_mask();
    return static_cast<T>(__builtin_bit_cast(real, (number & ~is_nan) | (quiet_nan & is_nan)));
  }

 private:
  static constexpr word sign_bit = word{1} << (8 * sizeof(word) - 1);
  static constexpr word infinite = static_cast<word>(is_double ? 0x7FF0'0000'0000'0000U : 0x7F80'0000U);
  static constexpr word quiet_nan = infinite | infinite >> 1U;

  YOKE_HD static constexpr word top_bit_mask(word of) { return 0 - of / sign_bit; }
  [[nodiscard]] YOKE_HD constexpr word magnitude() const { return bits_ & ~sign_bit; }

  word bits_;
};

/// A long double has no portable bits, so -ffast-math hides its NaNs.
template <floating T>
YOKE_HD constexpr bool is_unordered(const T& value) {
  if constexpr (binary_float<T>) {
    return float_bits<T>(value).nan_mask() != 0;
  } else {
    return value != value;  // NOLINT(misc-redundant-expression): std::isnan is not constexpr
  }
}

/// maximum and minimum of IEEE 754-2019.
template <bool Larger, floating T>
YOKE_HD constexpr T extreme(const T& a, const T& b) {
  if constexpr (binary_float<T>) {
    return float_bits<T>(a).template extreme<Larger>(float_bits<T>(b));
  } else {
    if (is_unordered(a) || is_unordered(b)) return extreme<Larger>(0.0, static_cast<double>(is_unordered(a) ? a : b));
    if (a == 0 && b == 0) return extreme<Larger>(static_cast<double>(a), static_cast<double>(b));
    return (a < b) == Larger ? b : a;
  }
}

}  // namespace yoke::detail
