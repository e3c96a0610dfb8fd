#pragma once

#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace yoke::detail {

class index_table;
class segment_table;

/// A mapper with its type erased: which rows of a buffer some indices touch.
struct mapping {
  enum class rule : std::uint8_t { unstated, halo, periodic, whole, fixed, custom, segments, indexed, transposed };

  rule kind = rule::unstated;
  std::size_t reach = 0;  ///< Of a halo. "Index i touches row i" is a halo of 0.
  std::function<range(range)> custom;
  range fixed = {};
  std::size_t shift = 0;  ///< Where index 0 lies in the task that this one is a part of.
  std::shared_ptr<segment_table> segments = nullptr;
  std::shared_ptr<index_table> names = nullptr;
  bool is_interleaved = false;  ///< A halo of rows that its own task writes, but not in the elements that it reads.

  static mapping onto(range rows) { return {rule::fixed, 0, {}, rows}; }

  /// In rows. Under `transposed`, indices differ in their columns.
  [[nodiscard]] bool same_for_all() const { return kind == rule::whole || kind == rule::fixed || is_transposed(); }
  [[nodiscard]] bool is_transposed() const { return kind == rule::transposed; }
  /// Only its columns, or the rows that it names, travel.
  [[nodiscard]] bool is_packed() const { return names || is_transposed(); }
  /// Its rows depend on the contents of other buffers.
  [[nodiscard]] bool has_structure() const { return kind == rule::segments || kind == rule::indexed; }
  [[nodiscard]] range shifted(range indices) const { return {indices.begin + shift, indices.end + shift}; }

  /// A window of a buffer with that many rows, whatever any buffer holds. Rows that the user chose come back unchecked.
  [[nodiscard]] range operator()(range indices, std::size_t rows) const {
    if (kind == rule::whole || is_transposed() || has_structure()) return {0, rows};
    if (kind == rule::fixed) return fixed;
    if (indices.empty()) return {};
    indices = shifted(indices);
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
