#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/train/step_rules.hpp>
#include <yoke/view.hpp>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>

// The trainer's own loops on a CPU. They are in every step's serial part, so they go by blocks that stay in the cache,
// in forms that compilers vectorise.
namespace yoke::detail {

inline constexpr std::size_t block_floats = 1024;

inline double sum_of_squares(const float* values, std::size_t count) {
  constexpr std::size_t lanes = 16;  // A compiler may not reorder one running sum.
  std::array<float, lanes> sums{};
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += values[i + lane] * values[i + lane];
  }
  for (; i < count; ++i) sums[0] += values[i] * values[i];
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

/// std::sqrt may set errno, which keeps a loop of them scalar.
inline void take_roots(std::array<float, block_floats>& values) {
#ifdef __SSE__
  for (std::size_t i = 0; i < values.size(); i += 4) _mm_storeu_ps(&values[i], _mm_sqrt_ps(_mm_loadu_ps(&values[i])));
#else
  for (float& value : values) value = std::sqrt(value);
#endif
}

/// `mean` becomes the sum of the rows of `sums` over the number of samples. Row 0 of `squares` becomes the squared norm
/// of each row of `sums`, and then that of the mean. Rows without samples are not read.
inline void combine_on_host(host_chunk /*chunk*/, view<const float> sums, view<const std::size_t> samples,
                            view<float> mean, view<double> squares) {
  const std::size_t parts = sums.rows();
  const float weight = 1 / static_cast<float>(std::accumulate(samples.begin(), samples.end(), std::size_t{0}));
  std::ranges::fill(squares, 0.0);
  for (std::size_t first = 0; first < sums.columns(); first += block_floats) {
    const std::size_t count = std::min(block_floats, sums.columns() - first);
    std::array<float, block_floats> total{};
    for (std::size_t part = 0; part < parts; ++part) {
      if (samples[part] == 0) continue;
      const float* const own = &sums(part, first);
      for (std::size_t i = 0; i < count; ++i) total[i] += weight * own[i];
      squares[part] += sum_of_squares(own, count);
    }
    squares[parts] += sum_of_squares(total.data(), count);
    std::copy_n(total.begin(), count, &mean[first]);
  }
}

template <class Rule>
void step_on_host(const Rule rule, view<float> parameters, view<const float> gradient, view<float> state) {
  const std::size_t size = state.columns();
  std::array<float, block_floats> roots{};
  for (std::size_t first = 0; first < size; first += block_floats) {
    const std::size_t count = std::min(block_floats, size - first);
    float* const values = &parameters[first];
    const float* const slopes = &gradient[first];
    float* const moments = &state[first];
    for (std::size_t i = 0; i < count; ++i) roots[i] = rule.track(slopes[i], moments + i, size);
    if constexpr (Rule::needs_root) take_roots(roots);
    for (std::size_t i = 0; i < count; ++i) rule.move(values[i], moments + i, roots[i]);
  }
}

}  // namespace yoke::detail
