#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/host/direct_player.hpp>
#include <yoke/detail/backend/host/guided_cursor.hpp>
#include <yoke/detail/backend/host/host_lane.hpp>
#include <yoke/detail/backend/host/lane_pool.hpp>
#include <yoke/detail/backend/host/worker.hpp>
#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/process/cpu_quota.hpp>
#include <yoke/detail/process/fork_join.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/util/clock.hpp>

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The cores that the process may run on, or as many as its quota can keep busy.
inline std::size_t usable_cores() {
  static const std::size_t quota = cpu_quota().cores;
  return std::min(quota, static_cast<std::size_t>(std::max(1, tbb::info::default_concurrency())));
}

inline std::string host_name(std::size_t threads) { return "cpu x" + std::to_string(threads); }

inline std::string why_host_body_cannot_run(const task& job) {
  return job.on_host != nullptr ? "" : "its body takes only a cuda_chunk, so it needs a GPU";
}

/// Runs items in host memory. One thread owns the device, and spreads each split item over a oneTBB arena from there.
/// Unsplit tasks on its other lanes get threads of their own, since they may block.
class host_backend final : public backend {
 public:
  host_backend(completion_sink& sink, const std::string& name, std::size_t threads)
      : host_backend(sink, traits_for(name, threads), std::make_shared<lane_pool>(threads)) {}

  host_backend(completion_sink& sink, device_traits traits, std::shared_ptr<lane_pool> lanes)
      : sink_(&sink),
        traits_(std::move(traits)),
        lanes_(std::move(lanes)),
        parts_(traits_.item_threads),
        arena_(static_cast<int>(parts_.size())),
        helpers_(traits_.task_lanes),
        worker_(sink, [this](const instruction& item, outcome& result) { run(item, result); }) {}

  [[nodiscard]] const device_traits& traits() const override { return traits_; }
  [[nodiscard]] std::unique_ptr<backend> twin(completion_sink& sink) override {
    return std::make_unique<host_backend>(sink, traits_, lanes_);
  }
  [[nodiscard]] std::string unsupported_reason(const task& job) override { return why_host_body_cannot_run(job); }
  void submit(command& next) override { worker_for(next.step().lane).push(next); }

  [[nodiscard]] std::unique_ptr<step_player> make_player() override {
    const auto run_item = [this, part = std::make_shared<host_lane>()](const instruction& item, lane_pool::lease* lease,
                                                                       outcome& result) {
      if (item.moves_pieces()) {
        move_pieces(item);
      } else {
        run_whole(*part, item, *lease, result);
      }
    };
    return std::make_unique<direct_player>(*lanes_, *sink_, run_item);
  }

  /// Over which it spreads an item.
  [[nodiscard]] std::size_t threads() const { return parts_.size(); }

  /// The executor either starts its thread, or has the caller of run() serve it, which saves a wake-up.
  [[nodiscard]] worker& own_worker() { return worker_; }

 private:
  struct helper {
    explicit helper(host_backend& device)
        : own_worker(*device.sink_, [this, &device](const instruction& item, outcome& result) {
            device.run_whole(part, item, result);
          }) {
      own_worker.start_thread();
    }

    host_lane part;
    worker own_worker;
  };

  static device_traits traits_for(const std::string& name, std::size_t threads) {
    device_traits traits;
    traits.name = traits.identity = name;
    traits.item_threads = std::min(threads, usable_cores());
    traits.speed_hint = static_cast<double>(traits.item_threads);
    traits.task_lanes = threads;
    traits.stops_mid_item = true;
    return traits;
  }

  worker& worker_for(std::size_t lane) {
    if (lane == 0) return worker_;
    try {
      if (!helpers_[lane - 1]) helpers_[lane - 1] = std::make_unique<helper>(*this);
    } catch (const std::system_error&) {
      return worker_;  // The process is out of threads.
    }
    return helpers_[lane - 1]->own_worker;
  }

  void run(const instruction& item, outcome& result) {
    if (item.moves_pieces()) {
      move_pieces(item);
      return;
    }
    const std::size_t grain = item.job->split ? item.job->grain() : 1;
    const std::size_t threads = std::min(parts_.size(), item.indices.size() / grain);
    if (threads < 2) {
      run_whole(parts_.front(), item, result);
      return;
    }
    guided_cursor cursor(item.indices, grain, threads);
    const users_arithmetic as_the_caller(sink_->arithmetic);  // For the sums, and for the bodies' own use of oneTBB.
    try {
      spread(item, cursor, threads, result);
    } catch (...) {
      for (host_lane& part : parts_) part.discard_sums();
      throw;
    }
    for (host_lane& part : parts_) part.hand_in_sums(item);
  }

  /// A body that waits for parallel work of its own must not be handed another part of its item, or the work of an
  /// algorithm that the caller of run() is inside.
  template <class Bodies>
  void call_bodies(lane_pool::lease& lease, Bodies bodies) {
    const body_scope inside(*sink_, &lease);
    tbb::this_task_arena::isolate(bodies);
  }

  void run_whole(host_lane& part, const instruction& item, outcome& result) {
    lane_pool::lease lease(*lanes_, *sink_);
    result.queued_seconds = lease.waited();
    run_whole(part, item, lease, result);
  }

  void run_whole(host_lane& part, const instruction& item, lane_pool::lease& lease, outcome& result) {
    std::optional<stop_poll> poll = stop_poll::of(item);
    call_bodies(lease, [&] { part.run(item, item.indices, lease.lane(), false, poll ? &*poll : nullptr); });
    if (poll) result.skipped = poll->skipped();
  }

  void spread(const instruction& item, guided_cursor& cursor, std::size_t threads, outcome& result) {
    std::atomic<double> seconds = 0;
    std::atomic<double> waits = 0;
    std::atomic<std::size_t> skipped = 0;
    const auto work = [&](std::size_t thread) {
      std::optional<stop_poll> poll = stop_poll::of(item);
      while (!cursor.exhausted()) {
        lane_pool::lease lease(*lanes_, *sink_);
        call_bodies(lease, [&] {
          const double start = clock_seconds();
          take_parts(item, cursor, thread, lease.lane(), poll ? &*poll : nullptr);
          seconds += clock_seconds() - start;
        });
        if (lease.waited() > 0) waits += lease.waited();
      }
      if (poll) skipped += poll->skipped();
    };
    fork_join(arena_, threads, work);
    result.skipped = skipped;
    result.thread_seconds = seconds;
    result.queued_seconds = waits / static_cast<double>(threads);
  }

  /// Until none is left or somebody waits for a lane.
  void take_parts(const instruction& item, guided_cursor& cursor, std::size_t thread, std::size_t lane,
                  stop_poll* poll) {
    try {
      for (range indices = cursor.take(); !indices.empty(); indices = cursor.take()) {
        parts_[thread].run(item, indices, lane, thread != 0, poll);
        if (sink_->cancelled()) cursor.abandon();
        if (lanes_->contended()) break;
      }
    } catch (...) {
      cursor.abandon();
      throw;
    }
  }

  completion_sink* sink_;
  device_traits traits_;
  std::shared_ptr<lane_pool> lanes_;
  std::vector<host_lane> parts_;  // One for each thread that shares a split item.
  tbb::task_arena arena_;
  std::vector<std::unique_ptr<helper>> helpers_;  // For lanes 1 and up, started by their first task.
  worker worker_;
};

}  // namespace yoke::detail
