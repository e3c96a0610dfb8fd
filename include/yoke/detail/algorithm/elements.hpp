#pragma once

#include <yoke/access.hpp>
#include <yoke/buffer.hpp>
#include <yoke/range.hpp>

#include <cstddef>

// For tasks with one index for each element of a buffer, whatever its columns.
namespace yoke::detail {

template <class T>
std::size_t element_count(const buffer<T>& source) {
  return source.rows() * source.columns();
}

template <class T>
auto read_elements(const buffer<T>& source) {
  if (source.columns() <= 1) return yoke::read(source);
  return yoke::read(source, [columns = source.columns()](range part) {
    return range{part.begin / columns, divide_up(part.end, columns)};
  });
}

}  // namespace yoke::detail
