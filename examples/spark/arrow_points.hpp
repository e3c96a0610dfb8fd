#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "arrow_c_data.h"

namespace spark_example {

/// The fault is in the data, and not in the worker.
class bad_data : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The first null among `count` elements from `first`, counted from there, or `count` if there is none.
inline std::size_t first_null(const ArrowArray& array, std::size_t first, std::size_t count) {
  const auto* const valid = static_cast<const std::uint8_t*>(array.buffers[0]);
  if (array.null_count == 0 || valid == nullptr) return count;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t bit = array.offset + first + i;
    if ((valid[bit / 8] >> (bit % 8) & 1) == 0) return i;
  }
  return count;
}

inline void require_float_lists(const ArrowSchema& type) {
  const std::string_view outer = type.format;
  const std::string_view inner = type.n_children == 1 ? type.children[0]->format : "";
  if (outer == "+l" && inner == "f") return;
  throw bad_data("the points must be of type array<float>, which is +l of f in Arrow's notation, not " +
                 std::string(outer) + (inner.empty() ? "" : " of ") + std::string(inner));
}

/// The values of a list<float32> column, row by row and in place. Every row must hold `dimensions` numbers.
inline std::span<const float> points_of(const ArrowSchema& type, const ArrowArray& column, std::size_t dimensions) {
  require_float_lists(type);
  const auto rows = static_cast<std::size_t>(column.length);
  if (rows == 0) return {};  // Its buffers may be missing.
  const auto refusal = [](std::size_t row, const std::string& cause) {
    return bad_data("row " + std::to_string(row) + " " + cause);
  };
  if (const std::size_t row = first_null(column, 0, rows); row < rows) throw refusal(row, "is null");

  const std::int32_t* const starts = static_cast<const std::int32_t*>(column.buffers[1]) + column.offset;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::int64_t length = std::int64_t{starts[row + 1]} - starts[row];
    if (length != static_cast<std::int64_t>(dimensions)) {
      throw refusal(row, "has " + std::to_string(length) + " values, not " + std::to_string(dimensions));
    }
  }

  const ArrowArray& values = *column.children[0];
  const std::size_t count = rows * dimensions;
  if (const std::size_t i = first_null(values, starts[0], count); i < count) {
    throw refusal(i / dimensions, "has a null at position " + std::to_string(i % dimensions));
  }
  return {static_cast<const float*>(values.buffers[1]) + values.offset + starts[0], count};
}

}  // namespace spark_example
