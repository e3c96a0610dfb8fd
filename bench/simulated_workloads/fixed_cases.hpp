// Solvers, transforms and models, on machines that people have.
#pragma once

#include <vector>

#include "judge.hpp"
#include "programs.hpp"

namespace workloads {

inline std::vector<test_case> fixed_cases() {
  using yoke::simulated_gpu, yoke::simulated_host;
  constexpr size_t mebi = 1U << 20U;
  const simulated_host one{.gpus = {{}}};
  const simulated_host trio{.gpus = {{},
                                     {.speed = 0.5, .rated_speed = 0.4, .link_gb_s = 12},
                                     {.speed = 0.25, .rated_speed = 0.3, .link_gb_s = 12}}};
  const simulated_host desk{.gpus = {{}, {.speed = 0.36, .rated_speed = 0.16, .link_gb_s = 6.3}}, .cpu_speed = 0.06};
  const simulated_host riser{.gpus = {{}, {.link_gb_s = 0.8}}};
  const simulated_host quad{.gpus = std::vector<simulated_gpu>(4, {.speed = 2, .rated_speed = 2}), .peer_gb_s = 72};
  simulated_host linked = trio;
  simulated_host cramped = trio;
  linked.peer_gb_s = 12;
  for (auto& gpu : cramped.gpus) gpu.memory_bytes = 1100 * mebi;

  return {
      {"stencil 2048^2, one", one, stencil(2048, 2048, 5), 300, calls::run_until},
      {"stencil 2048^2, desk", desk, stencil(2048, 2048, 10), 200},
      {"stencil 8192^2, trio", trio, stencil(8192, 8192, 1), 300, calls::run_in_a_loop, 1.55},
      {"stencil 8192^2, quad", quad, stencil(8192, 8192, 5), 200, calls::run_until, 3.0},
      {"stencil 512^3, trio", trio, stencil(512, 512 * 512, 1), 200, calls::one_run, 1.5},
      {"cg 1M, one", one, conjugate_gradients(mebi, 1024), 500},
      {"cg 1M, trio", trio, conjugate_gradients(mebi, 1024), 500, calls::one_run, 1.1},
      {"cg 4M, trio", trio, conjugate_gradients(4 * mebi, 2048), 500, calls::run_until, 1.45},
      {"cg 16M, desk", desk, conjugate_gradients(16 * mebi, 4096), 300, calls::run_in_a_loop, 1.25},
      {"cg 4M, quad", quad, conjugate_gradients(4 * mebi, 2048), 1000, calls::one_run, 2.0},
      {"cg 4M dense band, trio", trio, conjugate_gradients(4 * mebi, 4 * mebi), 300},
      {"multigrid 4095, linked", linked, multigrid(4095), 100, calls::one_run, 1.27},
      {"multigrid 8191, trio", trio, multigrid(8191), 60, calls::one_run, 1.3},
      {"fft 4096, trio", trio, fft(4096), 30},
      {"matrix product 8192, trio", trio, matrix_product(8192), 5, calls::one_run, 1.68},
      {"page rank degree 4, trio", trio, page_rank(4 * mebi, 4), 100},
      {"page rank degree 64, linked", linked, page_rank(4 * mebi, 64), 100, calls::one_run, 1.25},
      {"update 2 GiB, riser", riser, updates(1, 128 * mebi), 10},
      {"64 updates, desk", desk, updates(64, 2 * mebi), 200, calls::one_run, 1.26},
      {"k-means, trio", trio, k_means(mebi, 128, 64), 200, calls::run_until, 1.52},
      {"inference, desk", desk, inference(2048, 1024, 12), 200, calls::run_in_a_loop, 1.3},
      {"layers, cramped", cramped, layers(28, 8, 1e-4), 40},
  };
}

}  // namespace workloads
