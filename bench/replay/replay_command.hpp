#pragma once

#include <cstddef>
#include <vector>

namespace yoke::bench {

struct replay_options {
  std::vector<double> steps_us = {100, 10, 3, 1, 0.3};
  std::vector<std::size_t> sides = {64, 256, 1024};
  std::size_t milliseconds = 50;  ///< Of each repetition.
  std::size_t repetitions = 15;
  bool json = false;
};

/// Times short steps on two CPU threads: sweeps beside hand-written threads, and CG beside OpenMP.
void run_replay(const replay_options& options);

}  // namespace yoke::bench
