#pragma once

#include <yoke/cuda.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "busy_kernel.hpp"
#include "cuda_double/runtime/machine.hpp"
#include "virtual_time.hpp"

// Solvers on 100 million elements and more, scaled down so that hundreds can be run. A kernel computes nothing, but
// takes a time in proportion to its indices, and a link is slowed so that moving a buffer takes as long as it would.
namespace cuda_double::scale_model {

inline constexpr std::size_t rows = 12'288;
inline constexpr std::size_t columns = 16;
inline constexpr std::size_t elements = rows * columns;
/// In a launch for all of a task's indices. Two, three and four GPUs can share them evenly.
inline constexpr unsigned threads = 1020;
static_assert(threads <= most_busy_threads);
/// A kernel reads and writes three buffers at 2 TB/s, and a link moves one at 25 GB/s.
inline constexpr double kernels_to_move_a_buffer = 2000.0 / 3 / 25;

struct kernel {
  std::size_t task_size;

  /// Rounding each end, and not the length, keeps a task's time the same however it is cut.
  template <class... Arguments>
  void operator()(yoke::cuda_chunk chunk, const Arguments&... /*unused*/) const {
    const auto threads_before = [&](std::size_t index) { return static_cast<unsigned>(index * threads / task_size); };
    launch_busy_kernel(std::max(threads_before(chunk.end()) - threads_before(chunk.begin()), 1U), chunk.stream());
  }
};

/// Data that starts on the GPUs leaves the links to be timed by scalars and halos.
enum class origin : std::uint8_t { host, gpus };

inline yoke::buffer<float> make_buffer(origin data, std::size_t row_count = elements) {
  yoke::buffer<float> made(row_count, elements / row_count);
  if (data == origin::host) std::ranges::fill(made.write(), 1.0F);
  return made;
}

inline void add_axpy_and_sum(yoke::graph& graph, origin data) {
  const auto x = make_buffer(data);
  const auto y = make_buffer(data);
  const yoke::buffer<double> sum(1);
  graph.for_chunks("axpy", elements, yoke::read(x), yoke::update(y), kernel{elements});
  graph.for_chunks("sum", elements, yoke::read(y), yoke::accumulate(sum, yoke::whole), kernel{elements});
}

inline void add_jacobi_sweeps(yoke::graph& graph, origin data) {
  const auto a = make_buffer(data, rows);
  const auto b = make_buffer(data, rows);
  graph.for_chunks("there", rows, yoke::read(a, yoke::halo(1)), yoke::overwrite(b), kernel{rows});
  graph.for_chunks("back", rows, yoke::read(b, yoke::halo(1)), yoke::overwrite(a), kernel{rows});
}

inline void add_cg_iteration(yoke::graph& graph, origin data) {
  using yoke::accumulate, yoke::read, yoke::update, yoke::whole;
  const auto p = make_buffer(data);
  const auto q = make_buffer(data);
  const auto r = make_buffer(data);
  const auto x = make_buffer(data);
  const yoke::buffer<double> pq(1);
  const yoke::buffer<double> rr(1);
  const kernel pass{elements};
  graph.for_chunks("product", elements, read(p, yoke::halo(columns)), yoke::overwrite(q), pass);
  graph.for_chunks("p.q", elements, read(p), read(q), accumulate(pq, whole), pass);
  graph.for_chunks("descend", elements, read(pq, whole), read(p), read(q), update(x), update(r), pass);
  graph.for_chunks("r.r", elements, read(r), accumulate(rr, whole), pass);
  graph.for_chunks("turn", elements, read(rr, whole), read(r), update(p), pass);
}

/// It has no data, so stealing pays at any time.
inline void add_monte_carlo(yoke::graph& graph, origin /*data*/) {
  graph.for_chunks("paths", elements, yoke::accumulate(yoke::buffer<double>(1), yoke::whole), kernel{elements});
}

struct workload {
  const char* name;
  void (*add_to)(yoke::graph&, origin);
};

inline constexpr std::array workloads{
    workload{"axpy and a sum", add_axpy_and_sum}, workload{"Two Jacobi sweeps", add_jacobi_sweeps},
    workload{"An iteration of CG", add_cg_iteration}, workload{"Monte Carlo", add_monte_carlo}};

/// On a GPU of speed 1, each of a workload's tasks takes `kernel_seconds`. Nothing but timings tells the GPUs apart.
inline machine_spec machine_for(const std::vector<double>& speeds, double kernel_seconds) {
  machine_spec spec{.gpus = {},
                    .seconds_per_instruction = kernel_seconds / (threads * busy_blocks),
                    .link_bytes_per_second = elements * sizeof(float) / (kernels_to_move_a_buffer * kernel_seconds),
                    .clock = &virtual_time()};
  for (const double speed : speeds) spec.gpus.push_back({.speed = speed});
  return spec;
}

}  // namespace cuda_double::scale_model
