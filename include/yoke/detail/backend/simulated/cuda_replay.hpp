#pragma once

#include <yoke/detail/backend/simulated/cuda_costs.hpp>
#include <yoke/detail/backend/simulated/devices.hpp>
#include <yoke/detail/backend/simulated/event_queue.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/tuning/replay.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Plays a window in virtual time, op by op, and charges for the calls that cuda_player makes.
class cuda_replay {
 public:
  cuda_replay(const simulated_hardware& truth, event_queue& events, cuda_call_counts& counts)
      : events_(&events),
        counts_(&counts),
        devices_(truth, events, [](simulated_operation& done) { ended(static_cast<operation&>(done)); }),
        idle_since_(truth.devices.size(), -forever) {}

  void play(replay_window& window) {
    window_ = &window;
    const double called = events_->now();
    const std::vector<thread_program>& programs = window.script->threads;
    operations_.assign(window.passes * window.script->steps.size(), {});
    threads_.assign(programs.size(), {});
    playing_ = threads_.size();
    arrived_ = 0;
    for (std::size_t i = 0; i < threads_.size(); ++i) {
      threads_[i].program = &programs[i];
      // The CPU is the caller itself.
      resume(threads_[i], programs[i].on_gpu ? handover(idle_since_[programs[i].device]) : 0);
    }
    caller_idle_since_ = called;
    while (playing_ > 0) {
      if (!events_->run_next(forever)) throw error("the simulated replay has stalled; this is a fault in yoke");
    }
    if (last_to_end_->on_gpu) events_->advance_to(events_->now() + handover(caller_idle_since_));
    read_timers();
    window.whole_passes = window.passes;
  }

 private:
  using kind = replay_op::kind;

  struct operation : simulated_operation {
    std::vector<std::function<void()>> on_end;
    double marked_at = 0;
  };

  struct stream_state {
    operation* last = nullptr;
    std::vector<operation*> awaited;  // By its next operation.
  };

  struct thread_state {
    const thread_program* program = nullptr;
    std::size_t pass = 0;
    std::size_t position = 0;  // Of the op that it is making. Those before it are done.
    std::array<stream_state, gpu_streams::count> streams;
    std::vector<std::function<bool()>> waiters;  // Each returns true once it has had what it waited for.
    double waiting_since = 0;
  };

  [[nodiscard]] double handover(double waiting_since) const {
    return events_->now() - waiting_since < tuning::replay::spin_seconds ? cuda_costs::spin : cuda_costs::wake;
  }

  operation& operation_at(std::size_t pass, std::size_t step) {
    return operations_[pass * window_->script->steps.size() + step];
  }

  void resume(thread_state& own, double delay) {
    events_->after(delay, [this, &own] { perform(own); });
  }

  /// The op takes that much longer.
  void finish_op(thread_state& own, double delay) {
    events_->after(delay, [this, &own] {
      ++own.position;
      std::erase_if(own.waiters, [](const auto& is_served) { return is_served(); });
      perform(own);
    });
  }

  void perform(thread_state& own) {
    if (own.position == own.program->ops.size()) {
      end_pass(own);
      return;
    }
    if (const auto graph = window_->graph_at(*own.program, own.position, own.pass); !graph.empty()) {
      launch_graph(own, graph);
      return;
    }
    const replay_op& op = own.program->ops[own.position];
    switch (op.what) {
      case kind::work: work(own, op); return;
      case kind::await_thread: await_thread(own, op); return;
      case kind::await_mark: await_mark(own, operation_at(own.pass, op.step)); return;
      case kind::await_event:
        if (op.of_previous_pass && own.pass == 0) {
          finish_op(own, 0);
          return;
        }
        own.streams[op.stream].awaited.push_back(&operation_at(own.pass - (op.of_previous_pass ? 1 : 0), op.step));
        ++counts_->event_waits;
        break;
      case kind::mark: operation_at(own.pass, op.step).marked_at = events_->now() + cuda_costs::event; [[fallthrough]];
      case kind::record: ++counts_->event_records; break;
    }
    finish_op(own, cuda_costs::event);
  }

  void await_thread(thread_state& own, const replay_op& op) {
    thread_state& other = threads_[op.thread];
    if (other.position > op.position) {
      finish_op(own, 0);
      return;
    }
    other.waiters.emplace_back([this, &own, &other, &op, since = events_->now()] {
      if (other.position > op.position) finish_op(own, handover(since));
      return other.position > op.position;
    });
  }

  void await_mark(thread_state& own, operation& marked) {
    await_end({&marked}, marked.marked_at + cuda_costs::until_start, [this, &own] { finish_op(own, 0); });
  }

  /// A result goes to pinned memory in one copy.
  static cuda_calls calls_in_replay(const recorded_step& step) {
    if (step.is_fused) return {0};
    return step.is_result ? cuda_calls{1} : calls_for(step.what);
  }

  void work(thread_state& own, const replay_op& op) {
    const recorded_step& step = window_->script->steps[op.step];
    const cuda_calls made = calls_in_replay(step);
    const bool reads_on_host = step.what.what == action::run || (step.what.what == action::upload && made.staged > 0);
    if (step.on_gpu && step.reads_download && reads_on_host) {
      drain(own, {step.stream}, [this, &own, &op, made] { put(own, op, made); });
    } else {
      put(own, op, made);
    }
  }

  void launch_graph(thread_state& own, std::span<const replay_op> ops) {
    for (const replay_op& each : ops) {
      events_->after(cuda_costs::call + cuda_costs::until_start,
                     [this, &added = enqueue(own, each)] { devices_.arrive(added); });
    }
    ++counts_->graph_launches;
    own.position += ops.size() - 1;
    finish_op(own, cuda_costs::call);
  }

  operation& enqueue(thread_state& own, const replay_op& op) {
    const recorded_step& step = window_->script->steps[op.step];
    operation& added = operation_at(own.pass, op.step);
    added.recorded = &step.what;
    added.stream = step.stream;
    added.calls = step.is_fused ? 0 : 1;
    stream_state& stream = own.streams[step.stream];
    for (operation* earlier : std::exchange(stream.awaited, {})) added.follow(*earlier);
    stream.last = &added;
    devices_.enqueue(added);
    return added;
  }

  void put(thread_state& own, const replay_op& op, const cuda_calls& made) {
    const recorded_step& step = window_->script->steps[op.step];
    operation& added = enqueue(own, op);
    if (!step.on_gpu) {
      added.on_end.emplace_back([this, &own] { finish_op(own, 0); });
      devices_.arrive(added);
      return;
    }
    added.calls = made.work;
    counts_->add(step.what.what, made);
    const bool is_timed = window_->times(own.pass);
    counts_->event_records += is_timed ? 2 : 0;
    const double timer = is_timed ? cuda_costs::event : 0;
    const double until_start = step.is_fused ? 0 : cuda_costs::call + cuda_costs::until_start;
    events_->after(timer + until_start, [this, &added] { devices_.arrive(added); });
    if (made.staged > 0 && step.what.what == action::download) {  // The thread has to empty the bounce buffer.
      await_end({&added}, 0, [this, &own, timer] { finish_op(own, timer); });
      return;
    }
    finish_op(own, 2 * timer + static_cast<double>(made.work) * cuda_costs::call +
                       static_cast<double>(made.staged) * cuda_costs::event);
  }

  /// Records an event on each stream, and waits for them all.
  void drain(thread_state& own, const std::vector<std::size_t>& streams, std::function<void()> then) {
    if (streams.empty()) {
      events_->after(0, std::move(then));
      return;
    }
    std::vector<operation*> queued;
    for (const std::size_t number : streams) {
      const stream_state& stream = own.streams[number];
      queued.insert(queued.end(), stream.awaited.begin(), stream.awaited.end());
      if (stream.last != nullptr) queued.push_back(stream.last);
    }
    counts_->event_records += streams.size();
    const double recorded = events_->now() + static_cast<double>(streams.size()) * cuda_costs::event;
    await_end(queued, recorded + cuda_costs::until_start, std::move(then));
  }

  /// Calls `then` once the host knows that they have ended, by an event that passes no sooner than `earliest`.
  void await_end(const std::vector<operation*>& queued, double earliest, std::function<void()> then) {
    for (operation* each : queued) {
      if (!each->has_ended) {
        each->on_end.emplace_back([this, queued, earliest, then] { await_end(queued, earliest, then); });
        return;
      }
      earliest = std::max(earliest, each->end);
    }
    events_->at(std::max(earliest + cuda_costs::until_known, events_->now()), std::move(then));
  }

  static void ended(operation& done) {
    for (const auto& next : std::exchange(done.on_end, {})) next();
  }

  void end_pass(thread_state& own) {
    if (own.pass + 1 == window_->passes) {
      if (own.program->on_gpu) {
        drain(own, own.program->unawaited_streams, [this, &own] { leave(own); });
        return;
      }
      caller_idle_since_ = events_->now();
      leave(own);
      return;
    }
    own.waiting_since = events_->now();
    if (++arrived_ < threads_.size()) return;
    arrived_ = 0;
    for (thread_state& each : threads_) {
      ++each.pass;
      each.position = 0;
      resume(each, threads_.size() > 1 ? handover(each.waiting_since) : 0);
    }
  }

  void leave(thread_state& own) {
    idle_since_[own.program->device] = events_->now();
    last_to_end_ = own.program;
    --playing_;
  }

  void read_timers() {
    for (std::size_t step = 0; step < window_->outcomes.size(); ++step) {
      if (!window_->is_timed && window_->script->steps[step].on_gpu) continue;
      const operation& done = operation_at(window_->passes - 1, step);
      window_->outcomes[step].start = done.ready;
      window_->outcomes[step].end = done.end;
    }
  }

  event_queue* events_;
  cuda_call_counts* counts_;
  simulated_devices devices_;
  std::vector<double> idle_since_;  // Of each device's thread.
  double caller_idle_since_ = 0;

  replay_window* window_ = nullptr;
  std::vector<operation> operations_;  // By pass and step.
  std::vector<thread_state> threads_;
  std::size_t playing_ = 0;
  std::size_t arrived_ = 0;  // At the end of a pass.
  const thread_program* last_to_end_ = nullptr;
};

}  // namespace yoke::detail
