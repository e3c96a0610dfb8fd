#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/config.hpp>
#include <yoke/detail/launch/accumulation_rules.hpp>
#include <yoke/view.hpp>

#ifdef __CUDACC__
#include <yoke/detail/launch/cuda/atomic_join.cuh>
#endif

#include <cstddef>

namespace yoke {

/// A body's way to add to a buffer that other indices add to as well. Positions are those of the whole buffer.
template <class T>
class accumulator {
 public:
  /// For the library.
  YOKE_HD explicit accumulator(view<T> sums, detail::accumulation kind = detail::accumulation::sum)
      : sums_(sums), kind_(kind) {}

  /// By the access's op, which is addition unless it names another.
  YOKE_HD void add(std::size_t i, T value) const { add_to(sums_[i], value); }
  YOKE_HD void add(std::size_t row, std::size_t column, T value) const { add_to(sums_(row, column), value); }

  [[nodiscard]] YOKE_HD std::size_t rows() const { return sums_.rows(); }
  [[nodiscard]] YOKE_HD std::size_t columns() const { return sums_.columns(); }

  /// For chunks: partial sums of the declared rows, from first_row(), that no concurrent item touches. Add to them.
  [[nodiscard]] YOKE_HD T* data() const { return sums_.data(); }
  [[nodiscard]] YOKE_HD std::size_t first_row() const { return sums_.first_row(); }

 private:
  YOKE_HD void add_to(T& sum, T value) const {
#ifdef __CUDA_ARCH__
    detail::atomic_join(kind_, &sum, value);
#else
    sum = detail::join_terms(kind_, sum, value);
#endif
  }

  view<T> sums_;
  detail::accumulation kind_;
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
