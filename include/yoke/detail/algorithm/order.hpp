#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/algorithm/functions.hpp>
#include <yoke/detail/util/float_order.hpp>

#ifdef __CUDACC__
#include <thrust/functional.h>
#endif

#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

// The order that a sort follows.
namespace yoke::detail {

template <class Key>
concept radix_key = binary_float<Key> || (std::is_integral_v<Key> && sizeof(Key) <= sizeof(std::uint64_t));

/// Numbers by value, and after them the NaNs, which are all equivalent. `<` alone is no strict weak order with a NaN.
template <class Key, bool Descending>
struct numeric_order {
  /// An unsigned integer whose order is this one.
  YOKE_HD static auto rank(const Key& key) {
    if constexpr (binary_float<Key>) {
      const float_bits<Key> bits(key);
      return (Descending ? ~bits.rank() : bits.rank()) | bits.nan_mask();
    } else {
      using word = std::make_unsigned_t<std::conditional_t<std::is_same_v<Key, bool>, char, Key>>;
      constexpr word sign_bit = std::is_signed_v<Key> ? word{1} << (8 * sizeof(word) - 1) : 0;
      const auto rising = static_cast<word>(static_cast<word>(key) ^ sign_bit);
      return Descending ? static_cast<word>(~rising) : rising;
    }
  }

  YOKE_HD bool operator()(const Key& a, const Key& b) const {
    if constexpr (binary_float<Key>) {
      return rank(a) < rank(b);
    } else {
      if constexpr (floating<Key>) {
        if (is_unordered(a) || is_unordered(b)) return !is_unordered(a);
      }
      return Descending ? b < a : a < b;
    }
  }
};

/// Whether it compares ranks, and so is consistent and never throws.
template <class Less>
inline constexpr bool is_radix_order = false;
template <radix_key Key, bool Descending>
inline constexpr bool is_radix_order<numeric_order<Key, Descending>> = true;

template <class Less, class Key, template <class> class... Functors>
concept one_of_functors = (... || (std::is_same_v<Less, Functors<Key>> || std::is_same_v<Less, Functors<void>>));

template <class Less, class Key>
concept plain_less = one_of_functors<Less, Key, std::less> ||
#ifdef __CUDACC__
                     one_of_functors<Less, Key, ::cuda::std::less, thrust::less> ||
#endif
                     std::is_same_v<Less, std::ranges::less>;

template <class Less, class Key>
concept plain_greater = one_of_functors<Less, Key, std::greater> ||
#ifdef __CUDACC__
                        one_of_functors<Less, Key, ::cuda::std::greater, thrust::greater> ||
#endif
                        std::is_same_v<Less, std::ranges::greater>;

template <class Compiler, class Key, class Less>
auto order_from([[maybe_unused]] Less less) {
  if constexpr ((radix_key<Key> || floating<Key>) && (plain_less<Less, Key> || plain_greater<Less, Key>)) {
    return numeric_order<Key, plain_greater<Less, Key>>{};
  } else {
    return mark<Compiler, bool, Key, Key>(std::move(less));
  }
}

}  // namespace yoke::detail
