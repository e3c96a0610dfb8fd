#pragma once

#include <cstddef>

namespace yoke::detail {

struct element {
  std::size_t row = 0;
  std::size_t column = 0;
};

/// Steps through a task's elements, row by row, `stride` at a time. Only a thread's first element costs a division,
/// and that in 32 bits: a GPU needs about a hundred instructions for 64. Without a grid, each row is one element.
template <bool Grid>
class element_walk {
 public:
  element_walk(std::size_t columns, unsigned stride) : columns_(columns), step_{stride / columns, stride % columns} {}

  [[nodiscard]] __device__ std::size_t columns() const { return Grid ? columns_ : 1; }

  /// The element that is `offset` after the start of `row`.
  [[nodiscard]] __device__ element start(std::size_t row, unsigned offset) const {
    if (!Grid) return {row + offset, 0};
    if (offset < columns_) return {row, offset};
    const auto width = static_cast<unsigned>(columns_);
    return {row + offset / width, offset % width};
  }

  __device__ void advance(element& at) const {
    at.row += step_.row;
    if constexpr (Grid) {
      at.column += step_.column;
      if (at.column >= columns_) {
        at.column -= columns_;
        ++at.row;
      }
    }
  }

 private:
  std::size_t columns_;
  element step_;
};

}  // namespace yoke::detail
