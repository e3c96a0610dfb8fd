#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/buffer.hpp>
#include <yoke/detail/launch/binders.hpp>
#include <yoke/functional.hpp>
#include <yoke/mappers.hpp>
#include <yoke/scalar.hpp>

#include <algorithm>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace yoke {
namespace detail {

template <class Mapper>
inline constexpr bool may_wrap = std::is_same_v<Mapper, periodic_mapper>;

template <class Mapper>
inline constexpr bool maps_for_writes = true;
template <class Mapper>
inline constexpr bool maps_for_sums =
    !std::is_same_v<Mapper, transposed_mapper> && !std::is_same_v<Mapper, interleaved_mapper>;

template <class T, class Mapper>
using binder_for =
    std::conditional_t<std::is_same_v<Mapper, transposed_mapper>, column_binder<T>, view_binder<T, may_wrap<Mapper>>>;

template <class T, class Handle, class Mapper>
typed_access<binder_for<T, Mapper>> view_access(const Handle& handle, access_mode mode, Mapper mapper) {
  return {{handles::state(handle), mode, erase_mapper(std::move(mapper))}};
}

template <class T, access_mode Mode, class Handle, class Mapper>
auto writing_access(const Handle& handle, Mapper mapper) {
  static_assert(!std::is_const_v<T>, "a buffer or scalar of const elements can only be read");
  static_assert(maps_for_writes<Mapper>, "indexed_by is for reading; to write to named rows, use accumulate");
  static_assert(Mode == access_mode::update || !std::is_same_v<Mapper, interleaved_mapper>,
                "an interleaved sweep keeps the other elements, so it needs update");
  return view_access<T>(handle, Mode, std::move(mapper));
}

template <class T, accumulation Kind>
void drain_sums(std::byte* to, std::byte* from, std::size_t bytes) {
  auto* totals = reinterpret_cast<T*>(to);
  auto* parts = reinterpret_cast<T*>(from);
  for (std::size_t i = 0; i < bytes / sizeof(T); ++i)
    totals[i] = join_terms(Kind, totals[i], std::exchange(parts[i], identity_of<T, Kind>));
}

template <class T, accumulation Kind>
void clear_sums(std::byte* to, std::size_t bytes) {
  std::fill_n(reinterpret_cast<T*>(to), bytes / sizeof(T), identity_of<T, Kind>);
}

template <class Op, class T, class Mapper>
auto sum_access(const buffer<T>& sums, Mapper mapper, bool keeps_old_sums) {
  static_assert(std::is_arithmetic_v<T> && !std::is_const_v<T> && !std::is_same_v<T, bool>,
                "accumulate needs a writable buffer of integers or floating-point numbers");
  static_assert(maps_for_sums<Mapper>, "accumulate takes halo, periodic, whole, rows or a mapper of your own");
  constexpr accumulation kind = accumulation_by<decltype(portable(std::declval<Op>())), T>();
  return typed_access<sum_binder<T, may_wrap<Mapper>, kind>>{
      {handles::state(sums), access_mode::accumulate, erase_mapper(std::move(mapper)), drain_sums<T, kind>,
       keeps_old_sums, std::is_floating_point_v<T>, kind, identity_of<T, kind> == T{} ? nullptr : clear_sums<T, kind>}};
}

}  // namespace detail

/// The body gets a view<const T>.
template <class T, class Mapper = detail::default_mapper>
auto read(const buffer<T>& source, Mapper mapper = {}) {
  return detail::view_access<const T>(source, detail::access_mode::read, std::move(mapper));
}

/// The body gets a view<T> of the current rows.
template <class T, class Mapper = detail::default_mapper>
auto update(const buffer<T>& target, Mapper mapper = {}) {
  return detail::writing_access<T, detail::access_mode::update>(target, std::move(mapper));
}

/// The body gets a view<T> whose contents are undefined, and should write all of its rows.
template <class T, class Mapper = detail::default_mapper>
auto overwrite(const buffer<T>& target, Mapper mapper = {}) {
  return detail::writing_access<T, detail::access_mode::overwrite>(target, std::move(mapper));
}

/// The body gets an accumulator<T>. Each execution of the task replaces the rows with its sums, or with what `op`
/// makes of its terms: minimum, maximum, std::bit_and, std::bit_or or std::bit_xor.
template <class T, class Mapper = detail::whole_mapper, class Op = detail::portable_plus>
auto accumulate(const buffer<T>& sums, Mapper mapper = {}, Op /*op*/ = {}) {
  return detail::sum_access<Op>(sums, std::move(mapper), false);
}

/// Like accumulate(), but adds to what the rows hold.
template <class T, class Mapper = detail::whole_mapper, class Op = detail::portable_plus>
auto accumulate_into(const buffer<T>& sums, Mapper mapper = {}, Op /*op*/ = {}) {
  return detail::sum_access<Op>(sums, std::move(mapper), true);
}

/// The body gets the value.
template <class T>
detail::typed_access<detail::value_binder<std::remove_const_t<T>>> read(const scalar<T>& source) {
  return {{detail::handles::state(source), detail::access_mode::value, detail::erase_mapper(whole)}};
}

/// The body of an unsplit task gets a view<T> of one element.
template <class T>
auto update(const scalar<T>& target) {
  return detail::writing_access<T, detail::access_mode::update>(target, whole);
}

template <class T>
auto overwrite(const scalar<T>& target) {
  return detail::writing_access<T, detail::access_mode::overwrite>(target, whole);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
