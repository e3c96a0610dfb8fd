// The one file that makes the workloads' kernels: nvcc compiles it when CUDA is on.

#include <array>
#include <memory>
#include <span>

#include "workloads/conjugate_gradient.hpp"
#include "workloads/heat.hpp"
#include "workloads/kmeans.hpp"
#include "workloads/mandelbrot.hpp"
#include "workloads/monte_carlo.hpp"
#include "workloads/nbody.hpp"
#include "workloads/workload.hpp"

namespace yoke::bench {
namespace {

template <class Job>
std::unique_ptr<workload> make(const workload_input& input) {
  return std::make_unique<Job>(input);
}

}  // namespace

std::span<const workload_kind> workload_kinds() {
  static const std::array kinds{
      workload_kind{"kmeans", "Cluster images with Lloyd's algorithm", "Generated images", kmeans::clusters, 60'000,
                    10'000'000, "Images in IDX format, such as Fashion-MNIST's", make<kmeans::job>},
      workload_kind{"heat", "Relax a five-point stencil", "Cells along each side", 1, 2048, 32'768, nullptr,
                    make<heat::job>},
      workload_kind{"nbody", "Move bodies under all-pairs gravity", "Bodies", 1, 4096, 10'000'000, nullptr,
                    make<nbody::job>},
      workload_kind{"mandelbrot", "Draw the Mandelbrot set", "Pixels along each side", 1, 768, 32'768, nullptr,
                    make<mandelbrot::job>},
      workload_kind{"monte-carlo", "Estimate pi from random points", "Samples in each epoch", 1, 1 << 24,
                    std::size_t{1} << 36, nullptr, make<monte_carlo::job>},
      workload_kind{"cg", "Solve a sparse system by conjugate gradient",
                    "Grid points along each side of a Poisson problem", 1, 1024, 16'384,
                    "A square matrix in Matrix Market format", make<conjugate_gradient::job>},
  };
  return kinds;
}

}  // namespace yoke::bench
