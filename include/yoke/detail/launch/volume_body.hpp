#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace yoke::detail {

/// A body of three coordinates, as one of a row and a column.
template <class Body>
struct volume_body {
  std::size_t depth;
  Body inner;

  template <class... Arguments>
  YOKE_HD auto operator()(std::size_t row, std::size_t column, Arguments&&... arguments) const
      -> std::invoke_result_t<const Body&, std::size_t, std::size_t, std::size_t, Arguments...> {
    return inner(row, column / depth, column % depth, static_cast<Arguments&&>(arguments)...);
  }
};

template <class Body>
inline constexpr bool is_volume_body = false;
template <class Body>
inline constexpr bool is_volume_body<volume_body<Body>> = true;

/// Makes a task over a shape from a body of three coordinates.
template <class Make>
struct make_volume {
  Make make;
  std::size_t depth;

  template <class Body, class... Accesses>
  auto operator()(Body body, Accesses... accesses) {
    return make(volume_body<Body>{depth, std::move(body)}, std::move(accesses)...);
  }
};

inline shape volume_shape(std::size_t rows, std::size_t lines, std::size_t depth) {
  return {rows, checked_bytes({lines, depth}, 1)};
}

}  // namespace yoke::detail
