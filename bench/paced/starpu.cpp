#include <starpu.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "paced/schedulers.hpp"
#include "starpu_session.hpp"

namespace yoke::bench {
namespace {

class with_starpu final : public scheduler {
 public:
  with_starpu(paced_loop& loop, const char* policy) : session_(loop.workers(), policy) {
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
  }

  void run_epoch() override {
    for (tile& each : tiles_) {
      starpu_task* const job = starpu_task_create();
      job->cl = &codelet_;
      job->cl_arg = &each;
      job->handles[0] = each.handle;
      starpu_session::check(starpu_task_submit(job), "starpu_task_submit");
    }
    starpu_session::check(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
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

  starpu_perfmodel model_{};
  starpu_codelet codelet_{};
  std::array<tile, paced_loop::size / tile_size> tiles_;
  starpu_session session_;  // Last, since its end reads the model.
};

}  // namespace

std::unique_ptr<scheduler> make_starpu_lws(paced_loop& loop, std::size_t /*chunk*/) {
  return std::make_unique<with_starpu>(loop, "lws");
}

std::unique_ptr<scheduler> make_starpu_dmda(paced_loop& loop, std::size_t /*chunk*/) {
  return std::make_unique<with_starpu>(loop, "dmda");
}

}  // namespace yoke::bench
