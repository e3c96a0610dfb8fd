#pragma once

#include <yoke/range.hpp>

#include <cstddef>
#include <cstdint>

namespace yoke::detail {

/// Where an item finds the rows of one access.
struct binding {
  std::byte* data = nullptr;  ///< The first row of `window`; the others follow without gaps.
  range window;               ///< See window.hpp.
  std::size_t rows = 0;       ///< Of the whole buffer.
  std::size_t columns = 0;
  bool is_device_value = false;  ///< A scalar that the kernel loads, since the host does not have it.
  std::uint32_t depth = 1;       ///< Of a 3-D grid.
  // Of a transposed access, whose `data` is that column's first element.
  std::size_t pitch = 0;  ///< Elements from one row to the next.
  std::size_t first_column = 0;
};

}  // namespace yoke::detail
