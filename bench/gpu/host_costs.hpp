#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace yoke::bench {

/// What a call or a wait takes on this host, beside what simulations charge for it. In microseconds.
struct host_cost {
  std::string what;
  double measured = 0;
  double assumed = 0;
};

/// With plain CUDA on the current GPU. Adds a reason to `skipped` for each cost that it cannot measure.
std::vector<host_cost> measure_host_costs(std::size_t repetitions, std::vector<std::string>& skipped);

}  // namespace yoke::bench
