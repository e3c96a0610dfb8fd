// The heat example on several hosts:  mpirun -n 3 --bind-to none example-mpi-heat
// Each rank fills, stores and reads only its own rows.
#include <yoke/mpi.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>

struct relax {
  YOKE_HD void operator()(std::size_t row, std::size_t col, yoke::view<const float> in, yoke::view<float> out) const {
    const bool edge = row == 0 || col == 0 || row + 1 == in.rows() || col + 1 == in.columns();
    out(row, col) =
        edge ? in(row, col) : (in(row - 1, col) + in(row + 1, col) + in(row, col - 1) + in(row, col + 1)) / 4;
  }
};

struct distance {
  YOKE_HD float operator()(std::size_t row, std::size_t col, yoke::view<const float> a,
                           yoke::view<const float> b) const {
    return std::fabs(a(row, col) - b(row, col));
  }
};

int main() {
  yoke::mpi::executor executor(MPI_COMM_WORLD);

  const std::size_t side = 512;
  const yoke::shape grid{side, side};
  yoke::buffer<float> u(side, side);
  yoke::buffer<float> v(side, side);
  const auto [rows, values] = executor.write_local(u);
  if (rows.begin == 0 && !rows.empty()) std::ranges::fill(values.first(side), 100.0F);

  yoke::graph graph;
  graph.for_each("forward", grid, yoke::read(u, yoke::halo(1)), yoke::overwrite(v), relax{});
  graph.for_each("back", grid, yoke::read(v, yoke::halo(1)), yoke::overwrite(u), relax{});
  auto change = graph.reduce("change", grid, 0.0F, yoke::maximum{}, yoke::read(u), yoke::read(v), distance{});
  const yoke::report report = executor.run_until(graph, [&] { return change.get() < 0.1F; });

  const auto plate = executor.gather(u, 0);
  if (executor.rank() != 0) return 0;
  std::cout << report;
  return report.epochs() > 100 && plate[side + side / 2] > 90 ? 0 : 1;
}
