#pragma once

#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace yoke::detail {

/// A mapper with its type erased: which rows of a buffer some indices touch.
struct mapping {
  enum class rule : std::uint8_t { unstated, halo, periodic, whole, custom };

  rule kind = rule::unstated;
  std::size_t reach = 0;  ///< Of a halo. "Index i touches row i" is a halo of 0.
  std::function<range(range)> custom;

  [[nodiscard]] bool is_whole() const { return kind == rule::whole; }

  /// A window of a buffer with that many rows. A custom mapper's result comes back unchecked.
  [[nodiscard]] range operator()(range indices, std::size_t rows) const {
    if (is_whole()) return {0, rows};
    if (indices.empty()) return {};
    if (kind == rule::custom) return custom(indices);
    if (kind == rule::periodic) return wrapped(indices, rows);
    const std::size_t last = std::min(indices.end, rows);
    return {indices.begin - std::min(indices.begin, reach), last + std::min(rows - last, reach)};
  }

 private:
  [[nodiscard]] range wrapped(range indices, std::size_t rows) const {
    if (reach >= rows || indices.size() + 2 * reach >= rows) return {0, rows};
    const std::size_t first = (indices.begin + rows - reach) % rows;
    return {first, first + indices.size() + 2 * reach};
  }
};

}  // namespace yoke::detail
