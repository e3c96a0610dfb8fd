// Kernels for scripts/kernel-sizes to count: yoke's, and the same written by hand. Nothing here is run.
#include <yoke/graph.hpp>

#include <cstddef>

using std::size_t;
using input = yoke::view<const float>;
using output = yoke::view<float>;

struct axpy {
  YOKE_HD void operator()(size_t i, input x, output y) const { y[i] += 2 * x[i]; }
};

struct stencil {
  YOKE_HD void operator()(size_t row, size_t column, input u, output v) const {
    if (row == 0 || column == 0 || row + 1 == u.rows() || column + 1 == u.columns()) return;
    v(row, column) =
        0.2F * (u(row, column) + u(row - 1, column) + u(row + 1, column) + u(row, column - 1) + u(row, column + 1));
  }
};

__global__ void axpy_by_hand(size_t n, const float* __restrict__ x, float* __restrict__ y) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i < n) y[i] += 2 * x[i];
}

__global__ void stencil_by_hand(int rows, int columns, const float* __restrict__ u, float* __restrict__ v) {
  const int column = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const int row = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  if (row == 0 || column == 0 || row + 1 >= rows || column + 1 >= columns) return;
  const int i = row * columns + column;
  v[i] = 0.2F * (u[i] + u[i - columns] + u[i + columns] + u[i - 1] + u[i + 1]);
}

void add_tasks(yoke::graph& graph, const yoke::buffer<float>& a, const yoke::buffer<float>& b) {
  graph.for_each("axpy", a.rows(), yoke::read(a), yoke::update(b), axpy{});
  graph.for_each("stencil", yoke::shape{a.rows(), a.columns()}, yoke::read(a, yoke::halo(1)), yoke::update(b),
                 stencil{});
}
