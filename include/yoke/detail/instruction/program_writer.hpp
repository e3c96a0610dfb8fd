#pragma once

#include <yoke/detail/instruction/merge_fusion.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Turns the edges of a recording into each thread's ops.
///
/// A GPU's thread waits for its marks as late as it can: before it waits for another thread, and at the end. So no
/// thread ever waits for an op that comes of a later step than its own, and none can deadlock.
class program_writer {
 public:
  static void complete(recording& script) {
    program_writer writer(script);
    for (std::size_t step = 0; step < script.steps.size(); ++step) writer.add(step);
    for (std::size_t thread = 0; thread < script.threads.size(); ++thread) writer.await_marks(thread);
    writer.link_threads();
    fuse_merges(script);
    for (thread_program& each : script.threads) writer.find_chains(each.ops);
  }

 private:
  using kind = replay_op::kind;

  /// How others learn that a step has ended.
  struct signals {
    std::optional<std::size_t> event;
    std::optional<std::size_t> mark;
    std::size_t for_gpus = 0;  // The position of the op to wait for, as is the next.
    std::size_t for_host = 0;
  };

  explicit program_writer(recording& script)
      : script_(&script), signals_(script.steps.size()), unawaited_marks_(script.threads.size()) {
    for (const recorded_step& step : script.steps) {
      for (const auto* edges : {&step.after, &step.after_previous}) {
        for (const std::size_t earlier : *edges) number_signal(earlier, step.on_gpu);
      }
    }
  }

  void number_signal(std::size_t step, bool for_a_gpu) {
    thread_program& owner = script_->threads[script_->steps[step].thread];
    std::optional<std::size_t>& signal = for_a_gpu ? signals_[step].event : signals_[step].mark;
    if (owner.on_gpu && !signal) signal = for_a_gpu ? owner.events++ : owner.marks++;
  }

  /// Returns its position.
  std::size_t append(std::size_t thread, kind what, std::size_t about, std::size_t stream = 0, std::size_t position = 0,
                     bool of_previous_pass = false) {
    std::vector<replay_op>& ops = script_->threads[thread].ops;
    ops.push_back({what, about, script_->steps[about].thread, stream, position, 0, of_previous_pass});
    return ops.size() - 1;
  }

  void add(std::size_t number) {
    const recorded_step& step = script_->steps[number];
    for (const std::size_t earlier : step.after) {
      if (script_->steps[earlier].thread == step.thread) continue;
      await_marks(step.thread);
      append(step.thread, kind::await_thread, earlier);
    }
    if (step.on_gpu) await_events(step);

    signals& own = signals_[number];
    own.for_gpus = own.for_host = append(step.thread, kind::work, number, step.stream);
    if (own.event) own.for_gpus = append(step.thread, kind::record, number, step.stream, *own.event);
    std::vector<std::size_t>& unawaited = script_->threads[step.thread].unawaited_streams;
    std::erase(unawaited, step.stream);
    if (step.on_gpu && !own.mark) unawaited.push_back(step.stream);
    if (own.mark) {
      append(step.thread, kind::mark, number, step.stream, *own.mark);
      unawaited_marks_[step.thread].emplace_back(number, *own.mark);
    }
  }

  /// All threads have ended a pass before any begins the next, so its events have been recorded.
  void await_events(const recorded_step& step) {
    for (const bool previous : {true, false}) {
      for (const std::size_t earlier : previous ? step.after_previous : step.after) {
        if (const std::optional<std::size_t> event = signals_[earlier].event)
          append(step.thread, kind::await_event, earlier, step.stream, *event, previous);
      }
    }
    std::vector<std::size_t>& streams = script_->threads[step.thread].streams;
    if (std::ranges::count(streams, step.stream) == 0) streams.push_back(step.stream);
  }

  void await_marks(std::size_t thread) {
    for (const auto& [step, mark] : std::exchange(unawaited_marks_[thread], {}))
      signals_[step].for_host = append(thread, kind::await_mark, step, 0, mark);
  }

  void link_threads() {
    for (thread_program& waiter : script_->threads) {
      for (replay_op& op : waiter.ops) {
        if (op.what != kind::await_thread) continue;
        op.position = waiter.on_gpu ? signals_[op.step].for_gpus : signals_[op.step].for_host;
        script_->threads[op.thread].ops[op.position].is_awaited = true;
      }
    }
  }

  /// A graph freezes its kernels' parameters, and calls no body on the host.
  [[nodiscard]] bool suits_a_graph(const replay_op& op) const {
    const recorded_step& step = script_->steps[op.step];
    if (op.what != kind::work || !step.on_gpu || step.what.what != action::run || script_->may_be_cut) return false;
    return !step.what.job->chunked && std::ranges::none_of(step.operands, &operand::on_host);
  }

  void find_chains(std::vector<replay_op>& ops) const {
    for (auto first = ops.begin(); first != ops.end();) {
      const auto continues = [&](const replay_op& op) { return suits_a_graph(op) && op.stream == first->stream; };
      const auto count = static_cast<std::size_t>(std::find_if_not(first, ops.end(), continues) - first);
      if (script_->kernels_in({first, count}) >= tuning::replay::fewest_graph_kernels) first->chain = count;
      first += static_cast<std::ptrdiff_t>(std::max<std::size_t>(count, 1));
    }
  }

  recording* script_;
  std::vector<signals> signals_;                                                   // By step.
  std::vector<std::vector<std::pair<std::size_t, std::size_t>>> unawaited_marks_;  // By thread, with their steps.
};

}  // namespace yoke::detail
