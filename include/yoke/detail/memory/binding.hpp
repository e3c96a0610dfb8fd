#pragma once

#include <yoke/range.hpp>

#include <cstddef>

namespace yoke::detail {

/// Where an item finds the rows of one access.
struct binding {
  std::byte* data = nullptr;  ///< The first row of `window`; the others follow without gaps.
  range window;               ///< See window.hpp.
  std::size_t rows = 0;       ///< Of the whole buffer.
  std::size_t columns = 0;
  bool is_device_value = false;  ///< A scalar that the kernel loads, since the host does not have it.
};

}  // namespace yoke::detail
