#pragma once

#include "host_costs.hpp"

#include <cstddef>
#include <set>
#include <string>
#include <vector>

namespace yoke::bench {

inline const std::set<std::string> gpu_parts{"host-costs", "items", "iterations", "partition",
                                             "reduce",     "saxpy", "streaming"};

struct gpu_trial {
  std::set<std::string> parts = gpu_parts;
  int ordinal = 0;
  std::size_t array_mib = 1024;  ///< Less on a GPU that cannot hold several such arrays.
  std::size_t repetitions = 9;
};

/// One of yoke's figures beside the one that it is judged by.
struct comparison {
  std::string what;
  std::string unit;
  double measured = 0;
  std::string against;
  double baseline = 0;
  std::string aim;
};

struct gpu_findings {
  std::string gpu;  ///< Empty when there is none.
  std::vector<comparison> rows;
  std::vector<host_cost> host_costs;
  std::vector<std::string> skipped;  ///< What was left out, and why.
};

/// Throws wrong_result when a computed value is wrong.
gpu_findings measure_gpu(const gpu_trial& trial);

}  // namespace yoke::bench
