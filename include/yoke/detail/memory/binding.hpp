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
};

}  // namespace yoke::detail
