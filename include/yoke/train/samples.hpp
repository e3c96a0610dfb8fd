#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/config.hpp>

#include <cstddef>

namespace yoke::train {

/// A kernel's way into one buffer of the data set. `i` runs from its chunk's begin() to its end(). On a GPU, pass it to
/// your own kernel by value.
template <class T>
class samples {
 public:
  /// For the library. Gathered rows lie in the order of `indices`; otherwise `rows` is the whole data set.
  samples(const T* rows, std::size_t columns, const std::size_t* indices, bool gathered)
      : rows_(rows), columns_(columns), indices_(indices), gathered_(gathered) {}

  /// The sample's row in the data set.
  [[nodiscard]] YOKE_HD std::size_t index(std::size_t i) const { return indices_[i]; }
  [[nodiscard]] YOKE_HD const T* row(std::size_t i) const { return rows_ + (gathered_ ? i : index(i)) * columns_; }
  YOKE_HD const T& operator()(std::size_t i, std::size_t column = 0) const { return row(i)[column]; }
  [[nodiscard]] YOKE_HD std::size_t columns() const { return columns_; }

 private:
  const T* rows_;
  std::size_t columns_;
  const std::size_t* indices_;
  bool gathered_;
};

}  // namespace yoke::train

#include <yoke/detail/util/restore_macros.hpp>
