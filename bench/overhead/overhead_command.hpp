#pragma once

#include <cstddef>

namespace yoke::bench {

struct overhead_options {
  std::size_t threads = 0;  ///< 0: every core.
  std::size_t side = 100;   ///< Of the wavefront. Every graph has its square of tasks.
  std::size_t runs = 10;    ///< Of a graph, in each repetition.
  std::size_t elements = 1000;
  std::size_t epochs = 2000;  ///< Of the loop, in each repetition.
  std::size_t repetitions = 15;
  bool json = false;
};

/// Times empty tasks and a tiny loop, beside oneTBB and Taskflow.
void run_overhead(overhead_options options);

}  // namespace yoke::bench
