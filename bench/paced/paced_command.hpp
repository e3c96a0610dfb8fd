#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace yoke::bench {

struct paced_options {
  std::vector<double> speeds{8, 4, 2, 1};
  double work_ms = 600;
  std::size_t epochs = 30;
  std::vector<std::size_t> chunks{64, 128, 192, 256, 384};  ///< Tried in turn for each peer that needs one.
  std::vector<std::string> only;                            ///< Empty: every scheduler in this build.
  bool json = false;
};

/// Of the schedulers in this build.
std::vector<std::string> paced_scheduler_names();

/// Runs the paced loop under each scheduler: steady, and with the fastest worker slowed for the middle third.
void run_paced(const paced_options& options);

}  // namespace yoke::bench
