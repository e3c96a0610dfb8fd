#pragma once

#include <cstddef>

namespace yoke::bench {

struct scale_options {
  std::size_t threads = 0;  ///< 0: every core.
  std::size_t small = 100'000;
  std::size_t large = 1'000'000;
  std::size_t repetitions = 5;  ///< Runs after the first.
  bool json = false;
};

/// Measures time and memory for each task, in graphs of two sizes.
void run_scale(const scale_options& options);

}  // namespace yoke::bench
