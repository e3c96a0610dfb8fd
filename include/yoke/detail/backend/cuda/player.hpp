#pragma once

#include <yoke/detail/backend/cuda/command_stream.hpp>
#include <yoke/detail/backend/cuda/handles.hpp>
#include <yoke/detail/backend/cuda/kernel_chain.hpp>
#include <yoke/detail/backend/cuda/stream_pool.hpp>
#include <yoke/detail/backend/cuda/timeline.hpp>
#include <yoke/detail/backend/step_player.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <new>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Puts a recording's steps on the same streams as the dynamic path uses, so that users' handles stay good. Events go
/// only where the program has them, and round the steps of a sample.
class cuda_player final : public step_player {
 public:
  cuda_player(open_gpu& device, std::function<stream_pool&(std::size_t)> pool_at)
      : device_(device), health_(device.memory->health()), pool_at_(std::move(pool_at)) {}

  void prepare(const recording& script, const thread_program& program) override {
    health_.check(enter_gpu(device_.settings.gpu.ordinal), "selecting the GPU");
    for (const std::size_t number : program.streams) {
      used_stream& own = streams_[number];
      own.pool = &pool_at_(number);
      own.pool->stream_at_once();
      if (!own.end.sleeping) own.end = make_host_event();
    }
    while (events_.size() < 2 * program.events) events_.push_back(make_event(health_, cudaEventDisableTiming));
    while (marks_.size() < program.marks) marks_.push_back(make_host_event());
    if (graphs_.size() > tuning::replay::most_graphs) graphs_.clear();
    std::size_t steps = 0;
    std::size_t result_bytes = 0;
    for_each_step(script, program, [&](const recorded_step& step) {
      ++steps;
      result_bytes += step.is_result ? step.what.bytes : 0;
      if (!step.fused_merges.empty()) create_block_counter(streams_[step.stream]);
    });
    if (timers_.size() < steps) timers_.resize(steps);
    for (timer& each : timers_) each.events.create_missing(health_);
    arrivals_.reserve(steps);
    if (result_bytes <= result_room_) return;
    results_ = make_pinned(health_, result_bytes);
    result_room_ = result_bytes;
  }

  void begin_window(const replay_window& window, const thread_program& program) noexcept override {
    is_brief_ = window.is_brief;
    try {
      for_each_step(*window.script, program, [&](const recorded_step& step) {
        if (step.what.what == action::run) health_.item_launched(step.what);
      });
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a fault's message would only list fewer
    }
  }

  void work(const recorded_step& step, outcome& result, bool is_timed) override {
    if (health_.lost()) throw error(health_.fault());
    used_stream& own = streams_[step.stream];
    command_stream& stream = own.pool->stream();
    const auto await_source = [&] {
      if (step.reads_download) drain(own);
    };
    const auto alone = own.pool->reserve_partition();
    if (step.what.what == action::run || (is_timed && !stream.pin(step.what))) await_source();
    const bool has_timer = is_timed && start_timer(stream, result);
    if (step.is_result) {
      fetch_result(step.what, stream);
    } else if (!step.is_fused) {
      stream.put(step.what, std::ref(await_source), step.fused_merges);
      stream.lane().reuse_scratch();
    }
    if (has_timer && health_.succeeded(cudaEventRecord(timers_[timed_].events.end.get(), stream.handle()))) ++timed_;
  }

  bool work_as_graph(const recording& script, std::span<const replay_op> ops) noexcept override {
    // A node would run on all of the GPU, and not on the stream's part of it.
    if (device_.settings.partition || health_.lost()) return false;
    try {
      command_stream& stream = streams_[ops.front().stream].pool->stream();
      const auto [known, is_new] = graphs_.try_emplace({script.serial, ops.front().step});
      if (is_new) {
        kernel_chain chain(health_);
        for (const replay_op& each : ops) {
          const recorded_step& step = script.steps[each.step];
          if (!step.is_fused) stream.add_to(chain, step.what, step.fused_merges);
        }
        known->second = chain.instantiate();
      }
      return known->second && health_.succeeded(cudaGraphLaunch(known->second.get(), stream.handle()));
    } catch (...) {
      return false;  // Plain launches report any cause that lasts.
    }
  }

  void order(const replay_op& op, std::size_t pass, const step_player& owner) override {
    if (health_.lost()) throw error(health_.fault());
    if (op.what == replay_op::kind::await_mark) {
      health_.retry([&] { return cudaEventSynchronize(in_use(marks_[op.position]).get()); });
      return;
    }
    stream_pool& pool = *streams_[op.stream].pool;
    const auto alone = pool.reserve_partition();
    const unique_event& event = op.what == replay_op::kind::mark
                                    ? in_use(marks_[op.position])
                                    : static_cast<const cuda_player&>(owner).events_[2 * op.position + pass % 2];
    health_.retry([&] {
      return op.what == replay_op::kind::await_event ? cudaStreamWaitEvent(pool.stream().handle(), event.get(), 0)
                                                     : cudaEventRecord(event.get(), pool.stream().handle());
    });
  }

  void end_window(const replay_window& window, const thread_program& program) override {
    try {
      for (const std::size_t number : program.unawaited_streams) {
        const auto alone = streams_[number].pool->reserve_partition();
        mark_end(streams_[number]);
      }
      for (const std::size_t number : program.unawaited_streams) await_end(streams_[number]);
      if (health_.lost()) throw error(health_.fault());
    } catch (...) {
      tidy_up(window, program);
      throw;
    }
    const std::byte* arrived = results_.get();
    for (const instruction* each : arrivals_) {
      std::memcpy(each->to, arrived, each->bytes);
      arrived += each->bytes;
    }
    for (std::size_t i = 0; i < timed_; ++i) device_.clock.measure(timers_[i].events, *timers_[i].result, health_);
    tidy_up(window, program);
  }

  void close() noexcept override {
    graphs_.clear();
    events_.clear();
    marks_.clear();
    timers_.clear();
    results_.reset();
    streams_ = {};
  }

 private:
  /// For the host to wait on. How it waits is fixed when an event is made.
  struct host_event {
    unique_event sleeping;
    unique_event spinning;
  };

  struct used_stream {
    stream_pool* pool = nullptr;
    host_event end;
  };

  struct timer {
    event_pair events;
    outcome* result = nullptr;
  };

  template <class Visit>
  static void for_each_step(const recording& script, const thread_program& program, Visit visit) {
    for (const replay_op& op : program.ops) {
      if (op.what == replay_op::kind::work) visit(script.steps[op.step]);
    }
  }

  host_event make_host_event() {
    return {make_event(health_, cudaEventBlockingSync | cudaEventDisableTiming),
            make_event(health_, cudaEventDisableTiming)};
  }

  [[nodiscard]] const unique_event& in_use(const host_event& both) const {
    return is_brief_ ? both.spinning : both.sleeping;
  }

  void mark_end(used_stream& own) {
    health_.retry([&] { return cudaEventRecord(in_use(own.end).get(), own.pool->stream().handle()); });
  }

  void await_end(used_stream& own) {
    health_.retry([&] { return cudaEventSynchronize(in_use(own.end).get()); });
  }

  void drain(used_stream& own) {
    mark_end(own);
    await_end(own);
  }

  /// It waits, since the recording may never be played, and nothing is left queued between windows.
  void create_block_counter(used_stream& own) {
    command_stream& stream = own.pool->stream();
    if (stream.lane().block_counter() != nullptr) return;
    const auto alone = own.pool->reserve_partition_at_once();
    stream.lane().create_block_counter(stream.handle());
    drain(own);
  }

  /// A timer that cannot be had is no reason to fail work.
  bool start_timer(command_stream& stream, outcome& result) {
    timer& next = timers_[timed_];
    if (!next.events.start) {  // The timeline has kept it.
      cudaEvent_t made = nullptr;
      if (!health_.succeeded(cudaEventCreateWithFlags(&made, cudaEventDefault))) return false;
      next.events.start.reset(made);
    }
    if (!health_.succeeded(cudaEventRecord(next.events.start.get(), stream.handle()))) return false;
    next.result = &result;
    return true;
  }

  /// Into pinned memory, so that all the results cost one wait.
  void fetch_result(const instruction& copy, command_stream& stream) {
    health_.check(
        cudaMemcpyAsync(results_.get() + results_used_, copy.from, copy.bytes, cudaMemcpyDeviceToHost, stream.handle()),
        "a download");
    results_used_ += copy.bytes;
    arrivals_.push_back(&copy);
  }

  void tidy_up(const replay_window& window, const thread_program& program) noexcept {
    health_.items_ended(std::span(window.script->steps));
    for (const std::size_t number : program.streams) streams_[number].pool->stream().lane().hand_over_scratch().clear();
    arrivals_.clear();
    timed_ = results_used_ = 0;
  }

  open_gpu& device_;
  gpu_health& health_;
  std::function<stream_pool&(std::size_t)> pool_at_;
  std::array<used_stream, gpu_streams::count> streams_;
  std::vector<unique_event> events_;  // For even and odd passes in turn.
  std::vector<host_event> marks_;
  bool is_brief_ = false;  // The window being played.
  /// By recording and first step. Null where one could not be built.
  std::map<std::pair<std::uint64_t, std::size_t>, unique_graph_exec> graphs_;
  std::vector<timer> timers_;
  std::size_t timed_ = 0;
  unique_pinned results_;
  std::size_t result_room_ = 0;
  std::size_t results_used_ = 0;
  std::vector<const instruction*> arrivals_;
};

}  // namespace yoke::detail
