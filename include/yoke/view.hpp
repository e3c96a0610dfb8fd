#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/config.hpp>
#include <yoke/detail/memory/binding.hpp>

#ifdef YOKE_CHECKED
#include <yoke/detail/launch/row_check.hpp>

#include <cstdio>
#endif

#include <cstddef>
#include <type_traits>

namespace yoke {

/// A body's way into a buffer. Positions are those of the whole buffer, whichever rows the device holds.
template <class T>
class view {
 public:
  view() = default;

  /// For the library. `may_wrap` is a constant at each call, which lets the compiler drop the test in operator[].
  YOKE_HD view(const detail::binding& bound, bool may_wrap)
      : data_(reinterpret_cast<T*>(bound.data)),
        window_(bound.window),
        rows_(bound.rows),
        columns_(bound.columns),
        depth_(bound.depth),
        pitch_(bound.columns),
        wrap_below_(may_wrap ? bound.window.begin * bound.columns : 0) {}

  /// For the library: some columns.
  YOKE_HD view(const detail::binding& bound, std::size_t pitch, std::size_t first_column) : view(bound, false) {
    pitch_ = pitch;
    first_column_ = first_column;
  }

  template <class Mutable>
    requires(std::is_same_v<const Mutable, T> && !std::is_const_v<Mutable>)
  YOKE_HD view(const view<Mutable>& other)  // NOLINT(google-explicit-constructor): as T* converts to const T*
      : data_(other.data_),
        window_(other.window_),
        rows_(other.rows_),
        columns_(other.columns_),
        depth_(other.depth_),
        pitch_(other.pitch_),
        first_column_(other.first_column_),
        wrap_below_(other.wrap_below_) {}

  YOKE_HD T& operator[](std::size_t i) const {
#ifdef YOKE_CHECKED
    check(row_of(i), columns_ > 0 ? i % columns_ : 0);
#endif
    return element(pitch_ == columns_ ? i : i / columns_ * pitch_ + i % columns_);
  }
  YOKE_HD T& operator()(std::size_t row, std::size_t column) const {
#ifdef YOKE_CHECKED
    check(row, column);
#endif
    return element(row * pitch_ + column);
  }
  /// Of a buffer that was made with three extents.
  YOKE_HD T& operator()(std::size_t row, std::size_t line, std::size_t place) const {
    return (*this)(row, line * depth_ + place);
  }

  /// The shape of the whole buffer.
  [[nodiscard]] YOKE_HD std::size_t rows() const { return rows_; }
  [[nodiscard]] YOKE_HD std::size_t columns() const { return columns_; }

  /// For chunks and unsplit tasks: the declared rows, halos included, starting at first_row().
  [[nodiscard]] YOKE_HD std::size_t first_row() const { return window_.begin; }
  [[nodiscard]] YOKE_HD T* data() const { return data_; }
  [[nodiscard]] YOKE_HD T* begin() const { return data_; }
  [[nodiscard]] YOKE_HD T* end() const { return data_ + window_.size() * columns_; }

  /// For chunks under `transposed`: data() is row 0 of first_column(), and each row lies pitch() elements after the
  /// last.
  [[nodiscard]] YOKE_HD std::size_t first_column() const { return first_column_; }
  [[nodiscard]] YOKE_HD std::size_t pitch() const { return pitch_; }

 private:
  template <class>
  friend class view;

  [[nodiscard]] YOKE_HD T& element(std::size_t i) const {
    return data_[i - window_.begin * pitch_ - first_column_ + (i < wrap_below_ ? rows_ * columns_ : 0)];
  }

#ifdef YOKE_CHECKED
  /// A position just before the first is in row -1.
  [[nodiscard]] YOKE_HD std::size_t row_of(std::size_t i) const {
    if (columns_ == 0) return rows_;
    return static_cast<std::ptrdiff_t>(i) < 0 ? ~(~i / columns_) : i / columns_;
  }

  YOKE_HD void check(std::size_t row, std::size_t column) const {
#ifdef __CUDA_ARCH__
    if (column < columns_ && row < rows_ && (row >= window_.begin ? row : row + rows_) < window_.end) return;
    std::printf("yoke: a body touches row %lld, column %lld, which its item did not declare\n",
                static_cast<long long>(row), static_cast<long long>(column));
    __trap();
#else
    auto* const bytes = const_cast<std::byte*>(reinterpret_cast<const std::byte*>(data_));
    detail::row_check::require({bytes, window_, rows_, columns_}, row, column);
#endif
  }
#endif

  T* data_ = nullptr;
  range window_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  std::size_t depth_ = 1;
  std::size_t pitch_ = 0;
  std::size_t first_column_ = 0;
  std::size_t wrap_below_ = 0;  // Positions under this lie after the buffer's last row.
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
