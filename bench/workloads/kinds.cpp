// The one file that makes the workloads' kernels: nvcc compiles it when CUDA is on.

#include <array>
#include <span>

#include "workloads/conjugate_gradient.hpp"
#include "workloads/heat.hpp"
#include "workloads/kmeans.hpp"
#include "workloads/mandelbrot.hpp"
#include "workloads/monte_carlo.hpp"
#include "workloads/nbody.hpp"
#include "workloads/workload.hpp"

namespace yoke::bench {

std::span<const workload_kind> workload_kinds() {
  static const std::array kinds{
      kmeans::kind,
      workload_kind{"heat", "Relax a five-point stencil", "Cells along each side", 1, 2048, 32'768, nullptr,
                    make_workload<heat::job>},
      workload_kind{"nbody", "Move bodies under all-pairs gravity", "Bodies", 1, 4096, 10'000'000, nullptr,
                    make_workload<nbody::job>},
      workload_kind{"mandelbrot", "Draw the Mandelbrot set", "Pixels along each side", 1, 768, 32'768, nullptr,
                    make_workload<mandelbrot::job>},
      workload_kind{"monte-carlo", "Estimate pi from random points", "Samples in each epoch", 1, 1 << 24,
                    std::size_t{1} << 36, nullptr, make_workload<monte_carlo::job>},
      workload_kind{"cg", "Solve a sparse system by conjugate gradient",
                    "Grid points along each side of a Poisson problem", 1, 1024, 16'384,
                    "A square matrix in Matrix Market format", make_workload<conjugate_gradient::job>},
  };
  return kinds;
}

}  // namespace yoke::bench
