#pragma once

#include <yoke/yoke.hpp>

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include <type_traits>

// The four steps on the CPU, with Eigen. They have LAPACK's and BLAS's names.
namespace cpu {

using matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class T>
Eigen::Map<std::conditional_t<std::is_const_v<T>, const matrix, matrix>> as_matrix(yoke::view<T> tile) {
  return {tile.data(), static_cast<Eigen::Index>(tile.rows()), static_cast<Eigen::Index>(tile.columns())};
}

/// The lower triangle of A becomes L, where L L' = A. `failed` is not 0 if there is no such L.
struct potrf {
  void operator()(yoke::host_chunk /*chunk*/, yoke::view<double> a, yoke::view<int> failed) const {
    auto tile = as_matrix(a);
    const Eigen::LLT<Eigen::Ref<matrix>> in_place(tile);
    failed[0] = in_place.info() == Eigen::Success && tile.diagonal().allFinite() ? 0 : 1;  // Eigen lets NaN pass.
  }
};

/// A = A inverse(L')
struct trsm {
  void operator()(yoke::host_chunk /*chunk*/, yoke::view<const double> l, yoke::view<double> a) const {
    as_matrix(l).transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(as_matrix(a));
  }
};

/// C -= A A', in the lower triangle
struct syrk {
  void operator()(yoke::host_chunk /*chunk*/, yoke::view<const double> a, yoke::view<double> c) const {
    as_matrix(c).selfadjointView<Eigen::Lower>().rankUpdate(as_matrix(a), -1);
  }
};

/// C -= A B'
struct gemm {
  void operator()(yoke::host_chunk /*chunk*/, yoke::view<const double> a, yoke::view<const double> b,
                  yoke::view<double> c) const {
    as_matrix(c).noalias() -= as_matrix(a) * as_matrix(b).transpose();
  }
};

}  // namespace cpu
