#pragma once

#include <cstddef>
#include <string>

namespace yoke::bench {

struct workloads_options {
  std::string only;        ///< Part of the names of the cases to run.
  std::size_t random = 0;  ///< How many cases to draw, in place of the fixed ones.
  std::size_t seed = 1;    ///< Of the first of those, and of the noise.
  double noise = 0;
  bool json = false;
};

/// Ordinary programs on simulated GPUs, beside plain CUDA and beside placement by hand.
void run_workloads(const workloads_options& options);

}  // namespace yoke::bench
