#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace yoke::bench {

struct streams_options {
  std::vector<double> speeds{4, 2, 1};
  std::vector<double> stages_ms{8, 16, 6, 12, 4, 10};  ///< This and the next are at speed 1.
  std::vector<double> jobs_ms{8, 16, 32, 64};
  std::size_t frames = 600;
  std::size_t in_flight = 8;
  std::size_t jobs = 1000;
  double load = 0.8;
  std::size_t seed = 1;
  std::vector<std::string> only;  ///< Empty: every scheduler in this build.
  bool json = false;
};

/// Of the schedulers in this build.
std::vector<std::string> stream_scheduler_names();

/// Runs a pipeline, a burst of jobs and jobs that arrive at random, under each scheduler that can.
void run_streams(const streams_options& options);

}  // namespace yoke::bench
