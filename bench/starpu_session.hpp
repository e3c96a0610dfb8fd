#pragma once

#include <starpu.h>

#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <system_error>
#include <thread>

#include "output.hpp"
#include "scratch_folder.hpp"

namespace yoke::bench {

/// StarPU on some CPU workers, with a timing model for each.
class starpu_session {
 public:
  starpu_session(std::size_t workers, const char* policy) {
    set_variable("STARPU_HOME", home_.path().c_str());       // No timings from earlier runs, and none left behind.
    set_variable("STARPU_PERF_MODEL_HOMOGENEOUS_CPU", "0");  // A model for each worker.
    set_variable("STARPU_WORKERS_NOBIND", "1");
    set_variable("STARPU_SILENT", "1");

    starpu_conf settings{};
    check(starpu_conf_init(&settings), "starpu_conf_init");
    settings.precedence_over_environment_variables = 1;
    settings.sched_policy_name = policy;
    settings.ncpus = static_cast<int>(workers);
    settings.ncuda = 0;
    settings.nopencl = 0;
    settings.calibrate = 1;
    settings.catch_signals = 0;
    check(starpu_init(&settings), "starpu_init");
    if (const std::size_t started = starpu_cpu_worker_get_count(); started != workers) {
      starpu_shutdown();
      throw bad_input("StarPU gave " + std::to_string(started) + " of " + std::to_string(workers) +
                      " workers; leave it out with --only");
    }
    hook_ = starpu_progression_hook_register(nap, nullptr);
  }
  starpu_session(const starpu_session&) = delete;
  starpu_session& operator=(const starpu_session&) = delete;

  ~starpu_session() {
    starpu_progression_hook_deregister(hook_);
    starpu_shutdown();
  }

  static void check(int status, const char* call) {
    if (status < 0) throw std::system_error(-status, std::generic_category(), call);
  }

 private:
  /// StarPU has no other way in for these settings.
  static void set_variable(const char* name, const char* value) {
    setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe): any other threads are idle between schedulers
  }

  /// Idle workers poll, and would starve the others where they outnumber the cores.
  static unsigned nap(void* /*argument*/) {
    std::this_thread::sleep_for(std::chrono::microseconds(30));
    return 1;
  }

  scratch_folder home_;
  int hook_ = 0;
};

}  // namespace yoke::bench
