#pragma once

#include <yoke/yoke.hpp>

#include "gpu_libraries.hpp"

// The steps of cpu_kernels.hpp on a GPU. These libraries count by columns, so to them each tile is its transpose, and
// the lower triangle is the upper one.
namespace gpu {

inline constexpr double one = 1;
inline constexpr double minus_one = -1;

inline int rows(yoke::view<const double> tile) { return static_cast<int>(tile.rows()); }
inline int columns(yoke::view<const double> tile) { return static_cast<int>(tile.columns()); }

/// cuSOLVER writes its verdict straight into `failed`, so nothing waits for the GPU.
struct potrf {
  libraries open;

  void operator()(yoke::cuda_chunk chunk, yoke::view<double> a, yoke::view<int> failed) const {
    solver& lapack = open.lapack(chunk);
    int size = 0;
    check(cusolverDnDpotrf_bufferSize(lapack.handle(), CUBLAS_FILL_MODE_UPPER, rows(a), a.data(), columns(a), &size));
    check(cusolverDnDpotrf(lapack.handle(), CUBLAS_FILL_MODE_UPPER, rows(a), a.data(), columns(a),
                           lapack.workspace(size), size, failed.data()));
  }
};

/// A' = inverse(L) A'
struct trsm {
  libraries open;

  void operator()(yoke::cuda_chunk chunk, yoke::view<const double> l, yoke::view<double> a) const {
    check(cublasDtrsm(open.blas(chunk).get(), CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T,
                      CUBLAS_DIAG_NON_UNIT, columns(a), rows(a), &one, l.data(), columns(l), a.data(), columns(a)));
  }
};

/// C' -= A A'
struct syrk {
  libraries open;

  void operator()(yoke::cuda_chunk chunk, yoke::view<const double> a, yoke::view<double> c) const {
    check(cublasDsyrk(open.blas(chunk).get(), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, rows(c), columns(a), &minus_one,
                      a.data(), columns(a), &one, c.data(), columns(c)));
  }
};

/// C' -= B A'
struct gemm {
  libraries open;

  void operator()(yoke::cuda_chunk chunk, yoke::view<const double> a, yoke::view<const double> b,
                  yoke::view<double> c) const {
    check(cublasDgemm(open.blas(chunk).get(), CUBLAS_OP_T, CUBLAS_OP_N, columns(c), rows(c), columns(a), &minus_one,
                      b.data(), columns(b), a.data(), columns(a), &one, c.data(), columns(c)));
  }
};

}  // namespace gpu
