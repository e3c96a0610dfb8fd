#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/buffer.hpp>
#include <yoke/detail/launch/binders.hpp>
#include <yoke/mappers.hpp>
#include <yoke/scalar.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace yoke {
namespace detail {

template <class Mapper>
inline constexpr bool may_wrap = std::is_same_v<Mapper, periodic_mapper>;

template <class T, class Handle, class Mapper>
typed_access<view_binder<T, may_wrap<Mapper>>> view_access(const Handle& handle, access_mode mode, Mapper mapper) {
  return {{handles::state(handle), mode, erase_mapper(std::move(mapper))}};
}

template <class T, class Handle, class Mapper>
auto writing_access(const Handle& handle, access_mode mode, Mapper mapper) {
  static_assert(!std::is_const_v<T>, "a buffer or scalar of const elements can only be read");
  return view_access<T>(handle, mode, std::move(mapper));
}

template <class T>
void drain_sums(std::byte* to, std::byte* from, std::size_t bytes) {
  auto* totals = reinterpret_cast<T*>(to);
  auto* parts = reinterpret_cast<T*>(from);
  for (std::size_t i = 0; i < bytes / sizeof(T); ++i)
    totals[i] = static_cast<T>(totals[i] + std::exchange(parts[i], T{}));
}

template <class T, class Mapper>
typed_access<sum_binder<T, may_wrap<Mapper>>> sum_access(const buffer<T>& sums, Mapper mapper, bool keeps_old_sums) {
  static_assert(std::is_arithmetic_v<T> && !std::is_const_v<T> && !std::is_same_v<T, bool>,
                "accumulate needs a writable buffer of integers or floating-point numbers");
  return {{handles::state(sums), access_mode::accumulate, erase_mapper(std::move(mapper)), drain_sums<T>,
           keeps_old_sums, std::is_floating_point_v<T>}};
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
  return detail::writing_access<T>(target, detail::access_mode::update, std::move(mapper));
}

/// The body gets a view<T> whose contents are undefined, and should write all of its rows.
template <class T, class Mapper = detail::default_mapper>
auto overwrite(const buffer<T>& target, Mapper mapper = {}) {
  return detail::writing_access<T>(target, detail::access_mode::overwrite, std::move(mapper));
}

/// The body gets an accumulator<T>. Each execution of the task replaces the rows with its sums.
template <class T, class Mapper = detail::whole_mapper>
auto accumulate(const buffer<T>& sums, Mapper mapper = {}) {
  return detail::sum_access(sums, std::move(mapper), false);
}

/// Like accumulate(), but adds to what the rows hold.
template <class T, class Mapper = detail::whole_mapper>
auto accumulate_into(const buffer<T>& sums, Mapper mapper = {}) {
  return detail::sum_access(sums, std::move(mapper), true);
}

/// The body gets the value.
template <class T>
detail::typed_access<detail::value_binder<std::remove_const_t<T>>> read(const scalar<T>& source) {
  return {{detail::handles::state(source), detail::access_mode::value, detail::erase_mapper(whole)}};
}

/// The body of an unsplit task gets a view<T> of one element.
template <class T>
auto update(const scalar<T>& target) {
  return detail::writing_access<T>(target, detail::access_mode::update, whole);
}

template <class T>
auto overwrite(const scalar<T>& target) {
  return detail::writing_access<T>(target, detail::access_mode::overwrite, whole);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
