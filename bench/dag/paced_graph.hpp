#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "dag/heft.hpp"

namespace yoke::bench {

/// The bodies of a task graph on workers of exact speeds: each is a timed sleep, as in paced_loop.
class paced_graph {
 public:
  explicit paced_graph(std::vector<costed_task> tasks);

  /// Throws wrong_result if a task that this one reads has not ended in this epoch.
  void run_task(std::size_t id, std::size_t worker);

  /// Throws wrong_result unless each task ran exactly once.
  void finish_epoch();

 private:
  std::vector<costed_task> tasks_;
  std::vector<std::atomic<std::size_t>> ended_;  // How often, in this epoch.
};

}  // namespace yoke::bench
