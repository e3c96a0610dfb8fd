#pragma once

#include <yoke/backend/cuda/launch_kernel.cuh>
#include <yoke/chunk.hpp>
#include <yoke/train/step_rules.hpp>
#include <yoke/view.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>

// The trainer's own kernels. A launch that fails is found after the body, as a user's would be.
namespace yoke::detail {

/// Like combine_on_host, but each block has a row of `squares`, and the rows add up to the norms.
struct combine_kernel {
  view<const float> sums;
  view<const std::size_t> samples;
  view<float> mean;
  view<double> squares;

  template <class Block>
  YOKE_HD void operator()(const Block& block) const {
    const std::size_t parts = sums.rows();
    std::size_t batch = 0;
    for (std::size_t part = 0; part < parts; ++part) {
      batch += samples[part];
      add_squares(block, part, samples[part] > 0, [&](std::size_t i) { return sums(part, i); });
    }
    const float weight = 1 / static_cast<float>(batch);
    add_squares(block, parts, true, [&](std::size_t i) {
      float total = 0;
      for (std::size_t part = 0; part < parts; ++part) total += samples[part] > 0 ? weight * sums(part, i) : 0.0F;
      return mean[i] = total;
    });
  }

  template <class Block, class Element>
  YOKE_HD void add_squares(const Block& block, std::size_t column, bool used, const Element& element) const {
    auto* const of_thread = reinterpret_cast<float*>(block.shared);
    block.phase([&](unsigned thread) {
      float sum = 0;
      const std::size_t stride = std::size_t{block.blocks} * block.threads;
      for (std::size_t i = block.index * block.threads + thread; used && i < sums.columns(); i += stride) {
        const float value = element(i);
        sum += value * value;
      }
      of_thread[thread] = sum;
    });
    for (unsigned half = block.threads / 2; half > 0; half /= 2) {
      block.phase([&](unsigned thread) {
        if (thread < half) of_thread[thread] += of_thread[thread + half];
      });
    }
    block.phase([&](unsigned thread) {
      if (thread == 0) squares(block.index, column) = of_thread[0];
    });
  }
};

template <class Rule>
struct step_kernel {
  Rule rule;
  view<float> parameters;
  view<const float> gradient;
  view<float> state;

  template <class Block>
  YOKE_HD void operator()(const Block& block) const {
    block.last_phase([&](unsigned thread) {
      const std::size_t size = state.columns();
      const std::size_t stride = std::size_t{block.blocks} * block.threads;
      for (std::size_t i = block.index * block.threads + thread; i < size; i += stride) {
        rule.move(parameters[i], &state[i], ::sqrtf(rule.track(gradient[i], &state[i], size)));
      }
    });
  }
};

struct gpu_training_kernels {
  static constexpr bool exist = true;

  static void combine(cuda_chunk chunk, view<const float> sums, view<const std::size_t> samples, view<float> mean,
                      view<double> squares) {
    const launch_shape size{static_cast<unsigned>(squares.rows()), block_threads, block_threads * sizeof(float)};
    static_cast<void>(launch_kernel(combine_kernel{sums, samples, mean, squares}, size, chunk.stream()));
  }

  template <class Rule>
  static void step(cuda_chunk chunk, Rule rule, view<float> parameters, view<const float> gradient, view<float> state) {
    constexpr std::size_t most_blocks = 4096;
    const launch_shape size{static_cast<unsigned>(std::min(divide_up(state.columns(), block_threads), most_blocks))};
    static_cast<void>(launch_kernel(step_kernel<Rule>{rule, parameters, gradient, state}, size, chunk.stream()));
  }
};

}  // namespace yoke::detail
