#pragma once

#include <yoke/backend/backend.hpp>
#include <yoke/backend/body_scope.hpp>
#include <yoke/backend/host_lane.hpp>
#include <yoke/backend/worker.hpp>

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace yoke::detail {

/// The cores that the process may run on.
inline std::size_t usable_cores() { return static_cast<std::size_t>(std::max(1, tbb::info::default_concurrency())); }

inline std::string host_name(std::size_t threads) { return "cpu x" + std::to_string(threads); }

inline std::string host_body_obstacle(const task& job) {
  return job.on_host != nullptr ? "" : "its body takes only a cuda_chunk, so it needs a GPU";
}

/// Runs items in host memory. One thread owns the device, and spreads each item over a oneTBB arena from there.
class host_backend final : public backend {
 public:
  host_backend(completion_sink& sink, const std::string& name, std::size_t threads)
      : sink_(&sink),
        lanes_(std::min(threads, usable_cores())),
        arena_(static_cast<int>(lanes_.size())),
        worker_(sink, [this](const command& item) { run(item); }) {
    traits_.name = traits_.identity = name;
    traits_.speed_hint = static_cast<double>(lanes_.size());
  }

  [[nodiscard]] const device_traits& traits() const override { return traits_; }
  [[nodiscard]] std::string obstacle(const task& job) override { return host_body_obstacle(job); }
  void submit(command& next) noexcept override { worker_.push(next); }

  /// The executor either starts its thread, or has the caller of run() serve it, which saves a wake-up.
  [[nodiscard]] worker& staff() { return worker_; }

 private:
  void run(const command& item) {
    // The last grain may be partial, and then joins the one before it.
    const std::size_t grain = item.job->grain();
    const std::size_t grains = item.indices.size() / grain;
    if (lanes_.size() == 1 || grains < 2) {
      run_on_lane(item, item.indices, 0);
      return;
    }
    try {
      arena_.execute([&] { spread(item, grain, grains); });
    } catch (...) {
      for (host_lane& lane : lanes_) lane.discard_sums();
      throw;
    }
    for (host_lane& lane : lanes_) lane.hand_in_sums(item);
  }

  /// A body that waits for parallel work of its own must not be handed another part on the same lane, or the work of
  /// an algorithm that the caller of run() is inside.
  void run_on_lane(const command& item, range indices, std::size_t lane) {
    const body_scope inside(*sink_);
    tbb::this_task_arena::isolate([&] { lanes_[lane].run(item, indices, lane); });
  }

  void spread(const command& item, std::size_t grain, std::size_t grains) {
    const range all = item.indices;
    // Unbound, so that the item is not cancelled along with a oneTBB algorithm that the caller of run() is inside.
    tbb::task_group_context context(tbb::task_group_context::isolated);
    const auto run_part = [&](const tbb::blocked_range<std::size_t>& part) {
      const range indices{all.begin + part.begin() * grain,
                          part.end() == grains ? all.end : all.begin + part.end() * grain};
      run_on_lane(item, indices, static_cast<std::size_t>(tbb::this_task_arena::current_thread_index()));
    };
    tbb::parallel_for(tbb::blocked_range<std::size_t>(0, grains), run_part, context);
  }

  completion_sink* sink_;
  device_traits traits_;
  std::vector<host_lane> lanes_;
  tbb::task_arena arena_;
  worker worker_;
};

}  // namespace yoke::detail
