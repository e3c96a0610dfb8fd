#pragma once

#include <yoke/detail/backend/simulated/scenario.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace yoke::bench {

struct simulate_options {
  std::string scenario;
  std::string trace;
  std::string policy = "adaptive";
  std::vector<std::string> without;  ///< Of controller_parts().
  std::string calls = "one-run";
  double submit_us = 0;
  double completion_us = 0;
  bool stretch = false;
  double noise = 0;
  std::size_t seed = 1;
  bool json = false;
};

std::vector<std::string> controller_parts();

/// Runs a scenario in virtual time.
void run_simulate(const simulate_options& options);

/// The length of each epoch in virtual time, under yoke's own policy.
std::vector<double> simulate_epochs(const detail::scenario& truth);

struct dispatch_options {
  std::size_t epochs = 200;
  std::size_t repetitions = 5;
  bool json = false;
};

/// Measures the real time that the dispatcher and the controller take, driving 4 to 64 simulated devices.
void run_dispatch(const dispatch_options& options);

}  // namespace yoke::bench
