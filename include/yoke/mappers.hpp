#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/region/mapping.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace yoke {
namespace detail {

template <mapping::rule Rule>
struct stock_mapper {
  std::size_t reach = 0;
};

using default_mapper = stock_mapper<mapping::rule::unstated>;
using periodic_mapper = stock_mapper<mapping::rule::periodic>;
using whole_mapper = stock_mapper<mapping::rule::whole>;

using transposed_mapper = stock_mapper<mapping::rule::transposed>;

struct interleaved_mapper {
  std::size_t reach = 0;
};

inline mapping erase_mapper(interleaved_mapper mapper) {
  return {.kind = mapping::rule::halo, .reach = mapper.reach, .custom = {}, .is_interleaved = true};
}

struct fixed_mapper {
  range rows;
};

inline mapping erase_mapper(fixed_mapper mapper) { return mapping::onto(mapper.rows); }

template <mapping::rule Rule>
mapping erase_mapper(stock_mapper<Rule> mapper) {
  return {Rule, mapper.reach, {}};
}

template <class Mapper>
mapping erase_mapper(Mapper mapper) {
  constexpr bool fits = std::is_invocable_r_v<range, const Mapper&, range>;
  static_assert(fits,
                "a mapper is halo(k), periodic(k), whole, rows(a, b), or a callable from yoke::range to yoke::range");
  if constexpr (fits) {
    return {mapping::rule::custom, 0, std::move(mapper)};
  } else {
    return {};
  }
}

}  // namespace detail

/// Index i touches rows i - k to i + k, as far as the buffer has them.
constexpr detail::stock_mapper<detail::mapping::rule::halo> halo(std::size_t k) { return {k}; }

/// Index i touches rows i - k to i + k, wrapping round the buffer's ends.
constexpr detail::periodic_mapper periodic(std::size_t k) { return {k}; }

/// Every index, or an unsplit task, touches the rows from `begin` up to `end`.
constexpr detail::fixed_mapper rows(std::size_t begin, std::size_t end) { return {{begin, end}}; }

/// Like halo(k), of a buffer whose row i the same index writes, as in a red-black sweep. No index may read an element
/// that another writes.
constexpr detail::interleaved_mapper interleaved(std::size_t k) { return {k}; }

/// Index i touches column i.
inline constexpr detail::transposed_mapper transposed{};

/// Every index touches every row.
inline constexpr detail::whole_mapper whole{};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
