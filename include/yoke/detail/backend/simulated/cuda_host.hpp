#pragma once

#include <yoke/detail/backend/simulated/cuda_costs.hpp>
#include <yoke/detail/backend/simulated/cuda_replay.hpp>
#include <yoke/detail/backend/simulated/host_model.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A host that works as the CUDA back end does: a thread for each stream makes its calls, and sleeps when it has none.
/// The device without a memory is the CPU, which the caller of run() serves.
class cuda_host final : public host_model {
 public:
  cuda_host(const simulated_hardware& truth, event_queue& queue, cuda_call_counts& counts)
      : host_model(truth, queue),
        truth_(&truth),
        counts_(&counts),
        threads_(truth.devices.size()),
        replay_(truth, queue, counts) {}

  void submit(command& next) override {
    const auto added = std::make_shared<operation>();
    added->subject = &next;
    added->stream = gpu_streams::of(next.step());
    next.token = added;
    devices.enqueue(*added);
    if (is_on_cpu(*added)) {
      submit_to_cpu(*added);
      return;
    }
    added->made = calls_for(next.step());
    added->calls = added->made.work;
    for (const predecessor& link : next.after)
      added->after.push_back(std::static_pointer_cast<operation>(link.earlier->token));
    stream_thread& thread = thread_of(*added);
    thread.queued.push_back(added.get());
    if (std::exchange(thread.is_idle, false)) wake(thread);
  }

  void return_to_caller() override {
    if (!std::exchange(is_callers_turn_, true)) events.advance_to(events.now() + cuda_costs::wake);
  }

  [[nodiscard]] bool can_replay() const override { return true; }

  void play(replay_window& window) override {
    return_to_caller();
    replay_.play(window);
    is_callers_turn_ = true;
  }

 private:
  struct stream_thread;

  struct operation : simulated_operation {
    cuda_calls made;
    std::vector<std::shared_ptr<operation>> after;  // Until its calls have been made.
    bool is_published = false;                      // Its end event has been recorded.
    bool is_known = false;
    std::vector<stream_thread*> sleepers;  // Waiting for either.

    /// Its thread has to wait for the data, to empty the bounce buffer.
    [[nodiscard]] bool blocks_its_thread() const { return made.staged > 0 && step().what == action::download; }
  };

  struct stream_thread {
    std::deque<operation*> queued;
    bool is_idle = true;
  };

  [[nodiscard]] bool is_on_cpu(const operation& which) const { return !truth_->devices[which.step().device].memory; }
  stream_thread& thread_of(const operation& which) { return threads_[which.step().device][which.stream]; }

  void submit_to_cpu(operation& added) {
    if (items_on_cpu_++ == 0) cpu_awake_at_ = events.now() + (is_callers_turn_ ? 0 : cuda_costs::wake);
    events.at(std::max(cpu_awake_at_, events.now()), [this, &added] { devices.arrive(added); });
  }

  void wake(stream_thread& thread) {
    events.after(cuda_costs::wake, [this, &thread] { serve(thread); });
  }

  void wake_sleepers(operation& changed) {
    for (stream_thread* each : std::exchange(changed.sleepers, {})) wake(*each);
  }

  void serve(stream_thread& thread) {
    thread.is_idle = thread.queued.empty();
    if (thread.is_idle) return;
    operation& next = *thread.queued.front();
    // The CPU fills a bounce buffer, so the order of a stream is not enough for its source.
    const bool reads_on_host = next.made.staged > 0 && next.step().what == action::upload;
    for (const auto& earlier : next.after) {
      if (earlier->is_known || (earlier->is_published && !reads_on_host)) continue;
      earlier->sleepers.push_back(&thread);
      return;
    }
    make_waits(next, 0);
  }

  /// Has its stream wait for the predecessors from `first` on. One may be heard of meanwhile, and then needs no call.
  void make_waits(operation& next, std::size_t first) {
    for (std::size_t i = first; i < next.after.size(); ++i) {
      if (next.after[i]->is_known || next.after[i]->shares_stream_with(next)) continue;
      ++counts_->event_waits;
      events.after(cuda_costs::event, [this, &next, i] { make_waits(next, i + 1); });
      return;
    }
    next.after.clear();
    make_calls(next);
  }

  /// The start event, the work and the end event.
  void make_calls(operation& next) {
    counts_->add(next.step().what, next.made);
    counts_->event_records += 2;
    events.after(cuda_costs::event + cuda_costs::call + cuda_costs::until_start,
                 [this, &next] { devices.arrive(next); });
    if (next.blocks_its_thread()) return;
    const double rest = static_cast<double>(next.made.work) * cuda_costs::call +
                        static_cast<double>(next.made.staged + 1) * cuda_costs::event;
    events.after(cuda_costs::event + rest, [this, &next] { publish(next); });
  }

  void publish(operation& submitted) {
    submitted.is_published = true;
    wake_sleepers(submitted);
    if (submitted.has_ended) await_end_event(submitted, events.now() + cuda_costs::until_start);
    stream_thread& thread = thread_of(submitted);
    thread.queued.pop_front();
    serve(thread);
  }

  void ended(simulated_operation& which) override {
    auto& done = static_cast<operation&>(which);
    if (is_on_cpu(done)) {
      events.after(0, [this, &done] {
        --items_on_cpu_;
        is_callers_turn_ = true;
        hear_of(done, done.start, done.end);
      });
    } else if (done.is_published) {
      await_end_event(done, done.end);
    } else if (done.blocks_its_thread()) {
      events.after(cuda_costs::until_known + cuda_costs::event, [this, &done] { publish(done); });
    }
  }

  /// A timer starts when the stream reaches it, so it includes any wait for a full GPU or a busy copy engine.
  void await_end_event(operation& done, double event_time) {
    events.at(event_time + cuda_costs::until_known, [this, &done, event_time] {
      done.is_known = true;
      wake_sleepers(done);
      is_callers_turn_ = false;
      hear_of(done, done.ready, event_time);
    });
  }

  const simulated_hardware* truth_;
  cuda_call_counts* counts_;
  std::vector<std::array<stream_thread, gpu_streams::count>> threads_;
  cuda_replay replay_;
  std::size_t items_on_cpu_ = 0;
  double cpu_awake_at_ = 0;
  bool is_callers_turn_ = true;  // The dispatcher is running on the thread that called run().
};

}  // namespace yoke::detail
