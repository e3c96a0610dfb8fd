#pragma once

#include <yoke/detail/tuning/training.hpp>

#include <algorithm>
#include <cstddef>

// Goodput is samples a second times what a sample is worth: Qiao et al., "Pollux" (OSDI 2021).
namespace yoke::detail {

/// How many steps of the base batch one step of `batch` is worth.
inline double step_gain(double noise_scale, std::size_t base, std::size_t batch) {
  return (1 + noise_scale / static_cast<double>(base)) / (1 + noise_scale / static_cast<double>(batch));
}

/// A move towards the batch with the most `goodput(batch)`, if that gains enough to be more than noise.
template <class Goodput>
std::size_t better_batch(std::size_t current, std::size_t least, std::size_t most, Goodput goodput) {
  std::size_t best = current;
  double to_beat = tuning::training::worthwhile_goodput * goodput(current);
  for (std::size_t batch = least;; batch = std::min(batch + batch / tuning::training::batch_step_divisor + 1, most)) {
    if (const double offered = goodput(batch); offered > to_beat) {
      best = batch;
      to_beat = offered;
    }
    if (batch == most) break;
  }
  // The costs were measured near the current batch, and the learning rate should not leap.
  return std::clamp(best, (current + 1) / 2, 2 * current);
}

}  // namespace yoke::detail
