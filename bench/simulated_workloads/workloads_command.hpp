#pragma once

#include <string>

namespace yoke::bench {

struct workloads_options {
  std::string only;  ///< Part of the names of the cases to run.
  bool json = false;
};

/// Ordinary programs on simulated GPUs, beside plain CUDA and beside placement by hand.
void run_workloads(const workloads_options& options);

}  // namespace yoke::bench
