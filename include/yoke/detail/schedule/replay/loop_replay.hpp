#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/replay/replayer.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Replays the passes of a graph's loops within a dynamic epoch, whenever a loop is all that can run.
class loop_replay {
 public:
  loop_replay(replayer::parts shared, epoch_state& epoch) : shared_(shared), epoch_(&epoch) {
    const schedule_context& context = *shared.context;
    for (std::size_t id = 0; id < context.graph.tasks.size(); ++id) {
      const task& job = context.job(id);
      if (most_passes(job).value_or(0) < tuning::replay::fewest_loop_passes) continue;
      storage* const flag = job.accesses.empty() ? nullptr : job.accesses.front().buffer.get();
      const loop& added = loops_.try_emplace(id, replayer(shared, inside_of(context.graph, id), flag)).first->second;
      epoch.parks[id] = added.passes.is_possible();
    }
  }

  /// In this epoch.
  [[nodiscard]] bool has_replayed() const { return has_replayed_; }
  [[nodiscard]] double pass_seconds(std::size_t id) const { return loops_.at(id).passes.pass_seconds(); }
  void begin_epoch() { has_replayed_ = false; }

  void note_abandoned_epoch() noexcept {
    for (auto& [id, each] : loops_) each.passes.note_abandoned_epoch();
  }

  /// A loop has just been parked. Returns whether it should stay so, for a window.
  bool keeps_parked(std::size_t id, bool is_alone, double now) {
    loop& own = loops_.at(id);
    if (own.dynamic_since && epoch_->tasks[id].passes > 0) own.passes.observe_dynamic(now - *own.dynamic_since);
    own.dynamic_since = is_alone ? std::optional(now) : std::nullopt;
    return is_alone && own.passes.is_due();
  }

  /// Null when the loop should be resumed.
  replay_window* plan(std::size_t id, replay_request request, double now) {
    loop& own = loops_.at(id);
    own.dynamic_since = now;
    if (!epoch_->is_pass_due(id)) return nullptr;
    request.most_passes = epoch_->passes_left(id);
    return own.passes.plan(request, false);
  }

  /// The feedback loop takes a sampled pass for an epoch that has no other tasks.
  void finish(std::size_t id, const replay_window& window, double seconds) {
    schedule_context& context = *shared_.context;
    loop& own = loops_.at(id);
    has_replayed_ = true;
    own.replayed += window.whole_passes;
    epoch_->tasks[id].passes += window.whole_passes;
    const range inside = inside_of(context.graph, id);
    for (const recorded_batch& each : window.script->batches)
      context.records[each.task].passes += each.begins_task ? window.whole_passes : 0;

    if (window.is_timed) epoch_records_ = context.records;
    const std::vector<cohort_epoch>* const sample = own.passes.finish(seconds);
    if (sample == nullptr) return;
    context.is_replaying = true;
    shared_.feedback->learn(*sample);
    const std::size_t known_left = context.job(id).accesses.empty() ? epoch_->passes_left(id) : 0;
    const auto passes = static_cast<double>(std::max(known_left, own.replayed));
    shared_.feedback->retune(epochs_ahead{passes, passes});
    for (std::size_t task = inside.begin; task < inside.end; ++task)
      epoch_records_[task].thread_seconds = context.records[task].thread_seconds;
    context.records.swap(epoch_records_);
  }

 private:
  struct loop {
    explicit loop(replayer made) : passes(std::move(made)) {}

    replayer passes;
    std::optional<double> dynamic_since;  // When its last pass began, if that had the devices to itself.
    std::size_t replayed = 0;
  };

  replayer::parts shared_;
  epoch_state* epoch_;
  std::map<std::size_t, loop> loops_;  // By their opening tasks.
  std::vector<task_record> epoch_records_;
  bool has_replayed_ = false;
};

}  // namespace yoke::detail
