#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/util/accumulation.hpp>
#include <yoke/functional.hpp>

#include <bit>
#include <limits>
#include <type_traits>

namespace yoke::detail {

template <class Op, class T>
constexpr accumulation accumulation_by() {
  static_assert(std::is_same_v<Op, portable_plus> || std::is_floating_point_v<T> || sizeof(T) <= sizeof(long long),
                "integers of over 64 bits can only be added");
  if constexpr (std::is_same_v<Op, portable_plus>) {
    return accumulation::sum;
  } else if constexpr (std::is_same_v<Op, minimum>) {
    return accumulation::minimum;
  } else if constexpr (std::is_same_v<Op, maximum>) {
    return accumulation::maximum;
  } else {
    constexpr bool is_and = std::is_same_v<Op, portable_bit_and>;
    constexpr bool is_or = std::is_same_v<Op, portable_bit_or>;
    static_assert(std::is_integral_v<T> && (is_and || is_or || std::is_same_v<Op, portable_bit_xor>),
                  "accumulate joins by std::plus, yoke::minimum or yoke::maximum, and integers also by std::bit_and, "
                  "std::bit_or or std::bit_xor");
    if (is_and) return accumulation::bit_and;
    return is_or ? accumulation::bit_or : accumulation::bit_xor;
  }
}

template <class T>
constexpr T find_identity(accumulation kind) {
  using limits = std::numeric_limits<T>;
  if constexpr (limits::has_infinity) {
    if (kind == accumulation::sum) return T{};
    // An infinity by its bits, which -ffast-math cannot fold away.
    return static_cast<T>(std::bit_cast<float>(kind == accumulation::minimum ? 0x7F800000U : 0xFF800000U));
  } else {
    if (kind == accumulation::minimum) return limits::max();
    if (kind == accumulation::maximum) return limits::lowest();
    return kind == accumulation::bit_and ? static_cast<T>(-1) : T{};
  }
}

template <class T, accumulation Kind>
inline constexpr T identity_of = find_identity<T>(Kind);

/// `kind` is a constant at each call, so only its own case is compiled.
template <class T>
YOKE_HD T join_terms(accumulation kind, T a, T b) {
  if (kind == accumulation::minimum) return minimum{}(a, b);
  if (kind == accumulation::maximum) return maximum{}(a, b);
  if constexpr (std::is_integral_v<T>) {
    if (kind == accumulation::bit_and) return static_cast<T>(a & b);
    if (kind == accumulation::bit_or) return static_cast<T>(a | b);
    if (kind == accumulation::bit_xor) return static_cast<T>(a ^ b);
  }
  return static_cast<T>(a + b);
}

}  // namespace yoke::detail
