#pragma once

#include <cstddef>
#include <memory>

#include "paced/paced_loop.hpp"

// Ways to run a paced_loop. Each starts its threads when it is made, and has one for each of the loop's workers.
namespace yoke::bench {

class scheduler {
 public:
  scheduler() = default;
  scheduler(const scheduler&) = delete;
  scheduler& operator=(const scheduler&) = delete;
  virtual ~scheduler() = default;

  virtual void run_epoch() = 0;
};

/// `chunk` is in indices, for the schedulers that have such a setting.
using scheduler_factory = std::unique_ptr<scheduler>(paced_loop& loop, std::size_t chunk);

scheduler_factory make_yoke;
scheduler_factory make_informed_split;
scheduler_factory make_tbb_affinity;

// Linked only when the peer is installed.
scheduler_factory make_openmp_static;
scheduler_factory make_openmp_dynamic;
scheduler_factory make_taskflow_dynamic;
scheduler_factory make_starpu_lws;
scheduler_factory make_starpu_dmda;

}  // namespace yoke::bench
