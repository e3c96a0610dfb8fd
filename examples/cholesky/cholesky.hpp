#pragma once

#include <yoke/tiled_matrix.hpp>
#include <yoke/yoke.hpp>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "cpu_kernels.hpp"
#ifdef CHOLESKY_ON_GPUS
#include "gpu_kernels.hpp"
#endif

/// Replaces the lower triangle of a symmetric matrix A, in square tiles, with L such that L L' = A.
class cholesky {
 public:
  /// The loops are those of the serial algorithm. No edge is stated: they all follow from the tiles.
  explicit cholesky(const yoke::tiled_matrix<double>& a) {
#ifdef CHOLESKY_ON_GPUS
    const gpu::libraries open;
    const yoke::kernels potrf{cpu::potrf{}, gpu::potrf{open}};
    const yoke::kernels trsm{cpu::trsm{}, gpu::trsm{open}};
    const yoke::kernels syrk{cpu::syrk{}, gpu::syrk{open}};
    const yoke::kernels gemm{cpu::gemm{}, gpu::gemm{open}};
#else
    const cpu::potrf potrf;
    const cpu::trsm trsm;
    const cpu::syrk syrk;
    const cpu::gemm gemm;
#endif
    const std::size_t tiles = a.grid().rows;
    if (a.rows() != a.columns() || (tiles > 0 && a.tile(0, 0).rows() != a.tile(0, 0).columns())) {
      throw std::invalid_argument("Cholesky needs a square matrix in square tiles");
    }
    for (std::size_t k = 0; k < tiles; ++k) {
      graph_.task("potrf", yoke::update(a.tile(k, k)), yoke::overwrite(failed_.emplace_back(1)), potrf);
      for (std::size_t i = k + 1; i < tiles; ++i) {
        graph_.task("trsm", yoke::read(a.tile(k, k)), yoke::update(a.tile(i, k)), trsm);
        graph_.task("syrk", yoke::read(a.tile(i, k)), yoke::update(a.tile(i, i)), syrk);
        for (std::size_t j = k + 1; j < i; ++j) {
          graph_.task("gemm", yoke::read(a.tile(i, k)), yoke::read(a.tile(j, k)), yoke::update(a.tile(i, j)), gemm);
        }
      }
    }
  }

  /// Throws std::domain_error if the matrix is not positive definite.
  yoke::report factorise(yoke::executor& executor) const {
    yoke::report report = executor.run(graph_);
    for (std::size_t k = 0; k < failed_.size(); ++k) {
      if (failed_[k].read()[0] == 0) continue;
      throw std::domain_error("the matrix is not positive definite: it fails in diagonal tile " + std::to_string(k));
    }
    return report;
  }

 private:
  yoke::graph graph_;
  std::vector<yoke::buffer<int>> failed_;  // For each diagonal tile.
};
