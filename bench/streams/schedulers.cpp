#include <tbb/global_control.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/task_arena.h>
#include <yoke/yoke.hpp>

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "streams/paced_work.hpp"

namespace yoke::bench {
namespace {

class with_yoke final : public job_scheduler {
 public:
  explicit with_yoke(std::size_t workers) : runner_(std::vector(workers, host_device(1))) {}

  void submit(paced_job& job) override {
    graph tasks;
    tasks.task("kind " + std::to_string(job.kind), [&job](host_chunk chunk) { job.run(chunk.device()); });
    runs_.push_back(runner_.run_async(tasks));
  }

  void wait_for_all() override {
    for (; !runs_.empty(); runs_.pop_front()) runs_.front().wait();
  }

 private:
  executor runner_;
  std::deque<run_handle> runs_;
};

}  // namespace

std::unique_ptr<job_scheduler> yoke_jobs(std::size_t workers, std::size_t /*kinds*/) {
  return std::make_unique<with_yoke>(workers);
}

void yoke_pipeline(paced_pipeline& work) {
  graph tasks;
  std::deque<buffer<int>> frames{buffer<int>(1)};
  for (std::size_t stage = 0; stage < work.stages.size(); ++stage) {
    frames.emplace_back(1);
    tasks.task("stage " + std::to_string(stage), read(tasks.epoch()), read(frames[stage]), overwrite(frames.back()),
               [&work, stage](host_chunk chunk, std::size_t frame, view<const int> in, view<int> out) {
                 work.run_stage(stage, frame, chunk.device());
                 out[0] = in[0];
               });
  }
  executor(std::vector(work.speeds.size(), host_device(1))).run(tasks, work.frames, in_flight(work.in_flight));
}

void tbb_pipeline(paced_pipeline& work) {
  constexpr auto in_order = tbb::filter_mode::serial_in_order;
  std::size_t next = 0;
  auto chain = tbb::make_filter<void, std::size_t>(in_order, [&](tbb::flow_control& flow) {
    if (next == work.frames) flow.stop();
    return next++;
  });
  for (std::size_t stage = 0; stage < work.stages.size(); ++stage) {
    chain = chain & tbb::make_filter<std::size_t, std::size_t>(in_order, [&work, stage](std::size_t frame) {
              work.run_stage(stage, frame, tbb::this_task_arena::current_thread_index());
              return frame;
            });
  }
  const auto whole = chain & tbb::make_filter<std::size_t, void>(in_order, [](std::size_t /*frame*/) {});
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, work.speeds.size());
  tbb::task_arena(static_cast<int>(work.speeds.size())).execute([&] { tbb::parallel_pipeline(work.in_flight, whole); });
}

}  // namespace yoke::bench
