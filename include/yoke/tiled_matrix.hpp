#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/buffer.hpp>
#include <yoke/error.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace yoke {

/// A matrix cut into tiles, each an ordinary buffer. Tasks name the tiles that they touch, so their dependencies are
/// inferred and each tile moves between devices alone. Like a buffer, it is a shared handle that cannot be assigned.
template <class T>
class tiled_matrix {
  static_assert(!std::is_const_v<T>, "a tiled_matrix of const elements could never be filled");

 public:
  /// Zeroed. Tiles in the last row and column of the grid are smaller where `tile` does not divide `size`.
  tiled_matrix(shape size, shape tile) : size_(size), full_tile_(tile) {
    if (tile.rows == 0 || tile.columns == 0) throw error("a tiled_matrix cannot have tiles of " + text(tile));
    static_cast<void>(detail::checked_bytes(size, sizeof(T)));
    reserve_grid();
    for (std::size_t number = 0; number < grid().rows * grid().columns; ++number) {
      const position first = corner(number);
      tiles_.emplace_back(std::min(tile.rows, size.rows - first.row),
                          std::min(tile.columns, size.columns - first.column));
    }
  }

  tiled_matrix(const tiled_matrix&) = default;
  tiled_matrix& operator=(const tiled_matrix&) = delete;
  ~tiled_matrix() = default;

  /// In elements.
  [[nodiscard]] std::size_t rows() const { return size_.rows; }
  [[nodiscard]] std::size_t columns() const { return size_.columns; }

  /// How many tiles there are, down and across.
  [[nodiscard]] shape grid() const {
    return {detail::divide_up(size_.rows, full_tile_.rows), detail::divide_up(size_.columns, full_tile_.columns)};
  }

  /// The tile in row `i` and column `j` of the grid. Positions in it count from its own corner.
  [[nodiscard]] buffer<T> tile(std::size_t i, std::size_t j) const {
    if (i >= grid().rows || j >= grid().columns) {
      throw error("there is no tile (" + std::to_string(i) + ", " + std::to_string(j) + ") in a grid of " +
                  text(grid()));
    }
    return tiles_[i * grid().columns + j];
  }

  /// Between epochs, fills every tile from the whole matrix, given row by row.
  void copy_from(std::span<const T> elements) const {
    require_size(elements.size());
    for (std::size_t number = 0; number < tiles_.size(); ++number) {
      const buffer<T>& to = tiles_[number];
      copy_block(to, &elements[offset(number)], columns(), to.write().data(), to.columns());
    }
  }

  /// The reverse. The devices keep their copies.
  void copy_to(std::span<T> elements) const {
    require_size(elements.size());
    for (std::size_t number = 0; number < tiles_.size(); ++number) {
      const buffer<T>& from = tiles_[number];
      copy_block(from, from.read().data(), from.columns(), &elements[offset(number)], columns());
    }
  }

 private:
  struct position {
    std::size_t row = 0;
    std::size_t column = 0;
  };

  static std::string text(shape size) { return std::to_string(size.rows) + " x " + std::to_string(size.columns); }

  static void copy_block(const buffer<T>& like, const T* from, std::size_t from_stride, T* to, std::size_t to_stride) {
    for (std::size_t row = 0; row < like.rows(); ++row) {
      std::copy_n(from + row * from_stride, like.columns(), to + row * to_stride);
    }
  }

  /// A grid that is far too fine fails here at once, and not after its tiles have used up the memory.
  void reserve_grid() {
    try {
      tiles_.reserve(grid().rows * grid().columns);
    } catch (const std::exception&) {
      throw error("cannot allocate a grid of " + text(grid()) + " tiles");
    }
  }

  [[nodiscard]] position corner(std::size_t number) const {
    return {number / grid().columns * full_tile_.rows, number % grid().columns * full_tile_.columns};
  }

  [[nodiscard]] std::size_t offset(std::size_t number) const {
    const auto [row, column] = corner(number);
    return row * columns() + column;
  }

  void require_size(std::size_t elements) const {
    if (elements == rows() * columns()) return;
    throw error("a tiled_matrix of " + text(size_) + " has " + std::to_string(rows() * columns()) +
                " elements, but the span has " + std::to_string(elements));
  }

  shape size_;
  shape full_tile_;
  std::vector<buffer<T>> tiles_;  // Row by row.
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
