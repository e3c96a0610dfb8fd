#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/config.hpp>
#include <yoke/detail/util/float_order.hpp>

#include <functional>
#include <type_traits>

namespace yoke {

/// The larger of two values, for graph::reduce. If either is a NaN, the result is the quiet NaN; and +0 is above -0.
struct maximum {
  template <class T>
  YOKE_HD constexpr T operator()(const T& a, const T& b) const {
    if constexpr (detail::floating<T>) {
      return detail::extreme<true>(a, b);
    } else {
      return a < b ? b : a;
    }
  }
};

/// The smaller of two values, by the same rules.
struct minimum {
  template <class T>
  YOKE_HD constexpr T operator()(const T& a, const T& b) const {
    if constexpr (detail::floating<T>) {
      return detail::extreme<false>(a, b);
    } else {
      return b < a ? b : a;
    }
  }
};

namespace detail {

/// An operation that a GPU can call. The standard's functors are host functions, so each has a stand-in.
template <class Op>
Op portable(Op op) {
  return op;
}

/// Whether it rounds at most once, and so gives the same bits on every device.
template <class Op>
inline constexpr bool is_one_operation =
    std::is_same_v<Op, maximum> || std::is_same_v<Op, minimum> || requires { Op::is_standard; };

#define YOKE_DETAIL_PORTABLE(name, symbol)               \
  struct portable_##name {                               \
    static constexpr bool is_standard = true;            \
    template <class T>                                   \
    YOKE_HD T operator()(const T& a, const T& b) const { \
      return static_cast<T>(a symbol b);                 \
    }                                                    \
  };                                                     \
  template <class T>                                     \
  portable_##name portable(std::name<T> /*standard*/) {  \
    return {};                                           \
  }

YOKE_DETAIL_PORTABLE(plus, +)
YOKE_DETAIL_PORTABLE(multiplies, *)
YOKE_DETAIL_PORTABLE(bit_and, &)
YOKE_DETAIL_PORTABLE(bit_or, |)
YOKE_DETAIL_PORTABLE(bit_xor, ^)
YOKE_DETAIL_PORTABLE(logical_and, &&)
YOKE_DETAIL_PORTABLE(logical_or, ||)
#undef YOKE_DETAIL_PORTABLE

}  // namespace detail
}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
