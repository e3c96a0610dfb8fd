#pragma once

#include <yoke/detail/util/float_order.hpp>

#include <cstdint>
#include <limits>
#include <type_traits>

// The type to compute in, when narrow numbers go into a wider result.
namespace yoke::detail {

template <class Wide, class Narrow>
concept more_digits = std::is_arithmetic_v<Wide> && std::is_arithmetic_v<Narrow> &&
                      (std::numeric_limits<Wide>::digits > std::numeric_limits<Narrow>::digits);

template <class T, class Out>
auto widened_type() {
  if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Out>) {
    using real = std::common_type_t<Out, double>;  // A float stops counting at 2^24.
    return std::type_identity<std::conditional_t<more_digits<real, T>, real, T>>{};
  } else if constexpr (std::is_integral_v<T> && more_digits<Out, T>) {
    return std::type_identity<std::conditional_t<std::is_signed_v<T> && std::is_unsigned_v<Out>, std::int64_t, Out>>{};
  } else if constexpr (std::is_floating_point_v<Out> && (more_digits<Out, T> || half_precision<T>)) {
    return std::type_identity<Out>{};
  } else {
    return std::type_identity<T>{};
  }
}

/// Holds every T, and is as wide as Out where that is the wider.
template <class T, class Out>
using widened = typename decltype(widened_type<T, Out>())::type;

/// Braces reach only parameters whose type is written out, and never narrow.
template <class Op, class T>
concept declared_for = requires(const Op& op, const T& value) { op({value}, {value}); };

template <class Op>
concept has_fixed_parameters = requires(const Op& op) { op({}, {}); };

template <class T, class Out, class Op>
auto joining_type() {
  using wide = widened<T, Out>;
  if constexpr (std::is_same_v<wide, T>) {
    return std::type_identity<T>{};
  } else if constexpr (!has_fixed_parameters<Op> || declared_for<Op, wide>) {
    return std::type_identity<std::conditional_t<std::is_invocable_v<const Op&, const wide&, const wide&>, wide, T>>{};
  } else {
    using own = std::remove_cvref_t<std::invoke_result_t<const Op&, const T&, const T&>>;
    return std::type_identity<std::conditional_t<more_digits<own, T> && declared_for<Op, own>, own, T>>{};
  }
}

/// The same, as far as `Op` can take it: one for a narrower type would cut its operands short, and not be associative.
template <class T, class Out, class Op>
using joined_as = typename decltype(joining_type<T, Out, Op>())::type;

}  // namespace yoke::detail
