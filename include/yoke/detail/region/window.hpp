#pragma once

#include <yoke/range.hpp>

#include <array>
#include <cstddef>

// A window is a range of a buffer's rows whose end may pass the last row and go on from row 0, as periodic halos do.
// It starts inside the buffer, and is shorter than the buffer when it wraps.
namespace yoke::detail {

constexpr bool wraps(range window, std::size_t rows) { return window.end > rows; }

/// The window as plain ranges. The second is empty unless it wraps.
constexpr std::array<range, 2> unwrap(range window, std::size_t rows) {
  if (!wraps(window, rows)) return {window, range{}};
  return {range{window.begin, rows}, range{0, window.end - rows}};
}

constexpr bool windows_overlap(range a, range b, std::size_t rows) {
  return overlap(a, b) || overlap(unwrap(a, rows)[1], b) || overlap(a, unwrap(b, rows)[1]);
}

/// How many of the window's rows come before `row`.
constexpr std::size_t position_in(range window, std::size_t row, std::size_t rows) {
  return row >= window.begin ? row - window.begin : row + rows - window.begin;
}

}  // namespace yoke::detail
