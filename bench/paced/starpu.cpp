#include <starpu.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <system_error>
#include <thread>

#include "output.hpp"
#include "paced/schedulers.hpp"
#include "scratch_folder.hpp"

namespace yoke::bench {
namespace {

void check(int status, const char* call) {
  if (status < 0) throw std::system_error(-status, std::generic_category(), call);
}

/// StarPU has no other way in for these settings.
void set_variable(const char* name, const char* value) {
  setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe): any other threads are idle between schedulers
}

/// Idle workers poll, and would starve the others where they outnumber the cores.
unsigned nap(void* /*argument*/) {
  std::this_thread::sleep_for(std::chrono::microseconds(30));
  return 1;
}

class with_starpu final : public scheduler {
 public:
  with_starpu(paced_loop& loop, const char* policy) {
    start(loop.workers(), policy);
    model_.type = STARPU_HISTORY_BASED;
    model_.symbol = "paced";
    starpu_codelet_init(&codelet_);
    codelet_.cpu_funcs[0] = run_tile;
    codelet_.nbuffers = 1;
    codelet_.modes[0] = STARPU_RW;
    codelet_.model = &model_;
    for (std::size_t i = 0; i < tiles_.size(); ++i) {
      tile& next = tiles_[i];
      next.loop = &loop;
      next.begin = i * tile_size;
      starpu_vector_data_register(&next.handle, STARPU_MAIN_RAM, reinterpret_cast<std::uintptr_t>(next.data.data()),
                                  tile_size, sizeof(float));
    }
  }
  with_starpu(const with_starpu&) = delete;
  with_starpu& operator=(const with_starpu&) = delete;

  ~with_starpu() override {
    for (const tile& each : tiles_) starpu_data_unregister(each.handle);
    starpu_progression_hook_deregister(hook_);
    starpu_shutdown();
  }

  void run_epoch() override {
    for (tile& each : tiles_) {
      starpu_task* const job = starpu_task_create();
      job->cl = &codelet_;
      job->cl_arg = &each;
      job->handles[0] = each.handle;
      check(starpu_task_submit(job), "starpu_task_submit");
    }
    check(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
  }

 private:
  static constexpr std::size_t tile_size = paced_loop::size / 64;

  struct tile {
    paced_loop* loop = nullptr;
    std::size_t begin = 0;
    std::array<float, tile_size> data{};  // What the scheduler tracks for locality.
    starpu_data_handle_t handle = nullptr;
  };

  static void run_tile(void** /*buffers*/, void* argument) {
    const tile& mine = *static_cast<tile*>(argument);
    mine.loop->run_chunk(starpu_worker_get_id(), mine.begin, mine.begin + tile_size);
  }

  void start(std::size_t workers, const char* policy) {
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

  scratch_folder home_;
  starpu_perfmodel model_{};
  starpu_codelet codelet_{};
  std::array<tile, paced_loop::size / tile_size> tiles_;
  int hook_ = 0;
};

}  // namespace

std::unique_ptr<scheduler> make_starpu_lws(paced_loop& loop, std::size_t /*chunk*/) {
  return std::make_unique<with_starpu>(loop, "lws");
}

std::unique_ptr<scheduler> make_starpu_dmda(paced_loop& loop, std::size_t /*chunk*/) {
  return std::make_unique<with_starpu>(loop, "dmda");
}

}  // namespace yoke::bench
