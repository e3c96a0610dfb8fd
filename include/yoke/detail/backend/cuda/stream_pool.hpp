#pragma once

#include <yoke/detail/backend/cuda/blocking_queue.hpp>
#include <yoke/detail/backend/cuda/command_stream.hpp>
#include <yoke/detail/backend/cuda/gpu_thread.hpp>

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The two threads that serve one stream: a submitter puts commands on it, and a waiter sleeps until each has ended.
///
/// With threads of its own, a stream is never held up by another's long kernel, blocking Thrust call or staged copy.
/// (The streams of a partition do submit in turn, since a green context is for one thread at a time.)
/// Nothing can deadlock, because every stream takes commands in the order of submission, and a command waits only for
/// ones submitted before it.
class stream_pool {
 public:
  /// The stream is confined to `partition` unless that is null. Its chunks report `lane`.
  /// Throws yoke::error when a thread cannot start.
  stream_pool(open_gpu& device, completion_sink& sink, sm_partition* partition, std::size_t lane)
      : device_(device), health_(device.memory->health()), sink_(sink), partition_(partition), lane_(lane) {
    waiter_ = start_gpu_thread([this] { wait_for_all(); });
    try {
      submitter_ = start_gpu_thread([this] { submit_all(); });
    } catch (...) {
      stop_waiter();
      throw;
    }
  }
  stream_pool(const stream_pool&) = delete;
  stream_pool& operator=(const stream_pool&) = delete;
  ~stream_pool() {
    queued_.close();
    submitter_.join();
  }

  /// The waiter destroys it.
  void post(std::unique_ptr<pending_command> next) noexcept { queued_.post(*next.release()); }

  /// The GPU is current. A player's thread has the stream while no command is in flight on its device.
  command_stream& stream() {
    if (stream_) return *stream_;
    const auto alone = reserve_partition();
    return open_stream();
  }

  /// Like stream(), but throws rather than wait for the partition.
  command_stream& stream_at_once() {
    if (stream_) return *stream_;
    const auto alone = reserve_partition_at_once();
    return open_stream();
  }

  [[nodiscard]] std::unique_lock<std::mutex> reserve_partition() {
    return partition_ != nullptr ? partition_->reserve() : std::unique_lock<std::mutex>();
  }

  [[nodiscard]] std::unique_lock<std::mutex> reserve_partition_at_once() {
    return partition_ != nullptr ? partition_->reserve_at_once() : std::unique_lock<std::mutex>();
  }

 private:
  void submit_all() {
    while (pending_command* const next = queued_.take()) {
      try {
        submit(*next);
      } catch (...) {
        next->fail(std::current_exception());
      }
      submitted_.post(*next);
    }
    // CUDA objects go on this thread, where their GPU is current.
    stop_waiter();
    if (stream_) cleared(enter_gpu(device_.settings.gpu.ordinal));  // A player may have opened it.
    spare_events_.clear();
    const auto alone = reserve_partition();
    stream_.reset();
  }

  void submit(pending_command& next) {
    if (health_.lost()) return;
    // Even if a player has opened the stream, since each thread has a current GPU of its own.
    if (!submitter_entered_) health_.check(enter_gpu(device_.settings.gpu.ordinal), "selecting the GPU");
    submitter_entered_ = true;
    command_stream& own = stream();
    // Before the partition is reserved, since a predecessor's submitter may need it.
    for (const auto& earlier : next.after) {
      earlier->await_publication();
      next.tainted = next.tainted || earlier->failed();
    }
    // Besides being wasted, an item that read what a failed command left could fault, and lose every GPU.
    if (next.order->step().what == action::run && (next.tainted || sink_.cancelled())) {
      next.tainted = true;
      return;
    }
    next.events = take_spare_events();
    const auto alone = reserve_partition();
    own.enqueue(next);
  }

  command_stream& open_stream() { return stream_.emplace(device_, sink_, partition_, lane_); }

  void wait_for_all() {
    while (const std::unique_ptr<pending_command> next{submitted_.take()}) {
      device_.clock.stamp(next->result);
      try {
        if (next->on_stream) wait_for(*next);
      } catch (...) {
        next->fail(std::current_exception());
      }
      report(*next);
    }
  }

  void wait_for(pending_command& next) {
    // Any call on a thread that has chosen no GPU would create a context on GPU 0.
    if (!waiter_entered_) health_.retry([&] { return enter_gpu(device_.settings.gpu.ordinal); });
    waiter_entered_ = true;
    health_.retry([&] { return cudaEventSynchronize(next.events.end.get()); });
    device_.clock.measure(next.events, next.result, health_);
  }

  void report(pending_command& ended) {
    outcome& result = ended.result;
    // Its successors rely on it to end after its predecessors, even when no stream saw to that.
    if (!ended.on_stream || health_.lost()) ended.await_predecessors();
    if (health_.lost()) {
      result.error = health_.fault_as_error();
      result.data_lost = true;
    }
    const bool is_item = ended.order->step().what == action::run;
    if (!is_item && !ended.on_stream) result.data_lost = true;
    if (is_item) health_.item_ended(ended.order->step());
    ended.own->close(ended.tainted || result.error != nullptr);
    ended.scratch.clear();
    keep_spare_events(std::move(ended.events));
    sink_.complete(*ended.order, std::move(result));
  }

  void stop_waiter() {
    submitted_.close();
    waiter_.join();
  }

  event_pair take_spare_events() {
    const std::scoped_lock lock(spare_mutex_);
    if (spare_events_.empty()) {
      spare_events_.reserve(++event_pairs_);  // So that reporting a command allocates nothing.
      return {};
    }
    event_pair events = std::move(spare_events_.back());
    spare_events_.pop_back();
    return events;
  }

  void keep_spare_events(event_pair events) {
    const std::scoped_lock lock(spare_mutex_);
    if (events.start || events.end) spare_events_.push_back(std::move(events));
  }

  open_gpu& device_;
  gpu_health& health_;
  completion_sink& sink_;
  sm_partition* partition_;
  std::size_t lane_;
  std::optional<command_stream> stream_;  // The submitter's, or a player's.
  bool submitter_entered_ = false;        // The submitter's own.
  bool waiter_entered_ = false;           // The waiter's own.
  std::mutex spare_mutex_;
  std::vector<event_pair> spare_events_;
  std::size_t event_pairs_ = 0;
  blocking_queue<pending_command> queued_;
  blocking_queue<pending_command> submitted_;
  body_thread waiter_;
  body_thread submitter_;
};

}  // namespace yoke::detail
