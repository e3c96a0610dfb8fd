#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/launch/cuda/launch_kernel.cuh>
#include <yoke/detail/train/step_rules.hpp>
#include <yoke/view.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>

// The trainer's own kernels. A launch that fails is found after the body, as a user's would be.
namespace yoke::detail {

__device__ inline std::size_t first_in_grid() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline std::size_t grid_threads() { return std::size_t{gridDim.x} * blockDim.x; }

/// Like combine_on_host, but each block has a row of `squares`, and the rows add up to the norms.
struct combine_kernel {
  view<const float> sums;
  view<const std::size_t> samples;
  view<float> mean;
  view<double> squares;

  __device__ void operator()() const {
    const std::size_t parts = sums.rows();
    std::size_t batch = 0;
    for (std::size_t part = 0; part < parts; ++part) {
      batch += samples[part];
      add_squares(part, samples[part] > 0, [&](std::size_t i) { return sums(part, i); });
    }
    const float weight = 1 / static_cast<float>(batch);
    add_squares(parts, true, [&](std::size_t i) {
      float total = 0;
      for (std::size_t part = 0; part < parts; ++part) total += samples[part] > 0 ? weight * sums(part, i) : 0.0F;
      return mean[i] = total;
    });
  }

  template <class Element>
  __device__ void add_squares(std::size_t column, bool used, const Element& element) const {
    float sum = 0;
    for (std::size_t i = first_in_grid(); used && i < sums.columns(); i += grid_threads()) {
      const float value = element(i);
      sum += value * value;
    }
    auto* const of_thread = reinterpret_cast<float*>(shared_memory());
    of_thread[threadIdx.x] = sum;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
      if (threadIdx.x < half) of_thread[threadIdx.x] += of_thread[threadIdx.x + half];
      __syncthreads();
    }
    if (threadIdx.x == 0) squares(blockIdx.x, column) = of_thread[0];
  }
};

template <class Rule>
struct step_kernel {
  Rule rule;
  view<float> parameters;
  view<const float> gradient;
  view<float> state;

  __device__ void operator()() const {
    const std::size_t size = state.columns();
    for (std::size_t i = first_in_grid(); i < size; i += grid_threads()) {
      rule.move(parameters[i], &state[i], ::sqrtf(rule.track(gradient[i], &state[i], size)));
    }
  }
};

struct gpu_training_kernels {
  static constexpr bool exist = true;

  static void combine(cuda_chunk chunk, view<const float> sums, view<const std::size_t> samples, view<float> mean,
                      view<double> squares) {
    const launch_shape size{static_cast<unsigned>(squares.rows()), block_threads, block_threads * sizeof(float)};
    static_cast<void>(launch_kernel(combine_kernel{sums, samples, mean, squares}, size, {chunk.stream()}));
  }

  template <class Rule>
  static void step(cuda_chunk chunk, Rule rule, view<float> parameters, view<const float> gradient, view<float> state) {
    constexpr std::size_t most_blocks = 4096;
    const launch_shape size{static_cast<unsigned>(std::min(divide_up(state.columns(), block_threads), most_blocks))};
    static_cast<void>(launch_kernel(step_kernel<Rule>{rule, parameters, gradient, state}, size, {chunk.stream()}));
  }
};

}  // namespace yoke::detail
