#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "dag/true_costs.hpp"

namespace yoke::bench {

struct dag_options {
  static constexpr std::size_t epochs_on_threads = 10;

  std::vector<std::string> files;
  dag_machine machine;
  std::size_t epochs = 30;
  bool threads = false;
  double heft_ms = 1000;  ///< On threads, the tasks' times are scaled so that HEFT takes this long.
  bool json = false;
};

/// Replays recorded task graphs on unequal devices, beside an offline HEFT that knows the true costs.
void run_dag(const dag_options& options);

}  // namespace yoke::bench
