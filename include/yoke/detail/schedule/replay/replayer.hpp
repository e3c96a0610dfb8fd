#pragma once

#include <yoke/detail/control/replay_governor.hpp>
#include <yoke/detail/instruction/lowering.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/schedule/feedback_loop.hpp>
#include <yoke/detail/schedule/replay/pass_order.hpp>
#include <yoke/detail/schedule/replay/recorder.hpp>
#include <yoke/detail/schedule/replay/replica_sites.hpp>
#include <yoke/detail/schedule/replay/window_results.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What a run allows of its next window.
struct replay_request {
  std::size_t most_passes = 1;  ///< That may run before anybody has to know.
  bool times_all = false;       ///< As a trace needs.
  /// Readies the threads and streams of a new recording. False when they cannot be had.
  const std::function<bool(const recording&)>* prepare = nullptr;
};

/// Replays the passes of a graph or of one loop: keeps their recordings, plans each window, and takes in its results.
class replayer {
 public:
  /// What the replayers of one dispatcher share.
  struct parts {
    schedule_context* context;
    lowering* lowerer;
    feedback_loop* feedback;
    window_results* results;
    const unsupported_reason_finder* unsupported_reason;
  };

  /// `flag` is read after each pass, unless it is null.
  replayer(parts shared, range tasks, storage* flag)
      : shared_(shared), tasks_(tasks), flag_(flag), governor_(shared.context->chosen.replays_regardless) {
    const schedule_context& context = *shared_.context;
    std::vector<pass_entry> pass;
    if (!context.rules().replay || context.rules().shared_queue || !list_pass(context, tasks, pass)) return;
    const bool has_gpus = context.table().has_gpus();
    for (const pass_entry& each : pass) {
      if (context.job(each.task).size > 0 && !context.job(each.task).internal)
        longest_pass_ += has_gpus ? tuning::replay::longest_gpu_task : tuning::replay::longest_cpu_task;
    }
  }

  [[nodiscard]] bool is_possible() const { return longest_pass_ > 0; }
  [[nodiscard]] bool is_due() const { return governor_.is_due() && is_short(); }
  /// Most passes to come are likely to be replayed.
  [[nodiscard]] bool is_expected() const { return governor_.is_expected() && is_short(); }
  [[nodiscard]] double pass_seconds() const { return governor_.pass_seconds(); }
  [[nodiscard]] double shortest_pass_seconds() const { return governor_.shortest_pass_seconds(); }

  void observe_dynamic(double seconds) {
    if (has_split_moved()) governor_.forget_dynamic();
    forecast_ = shared_.context->epoch_seconds;
    const std::size_t explorations = shared_.context->explorations;
    governor_.observe_dynamic(seconds, std::exchange(explorations_, explorations) != explorations || needs_stealing());
    recordings_.clear();
  }

  /// An epoch has ended early. The order in which it began its tasks is then no order for a whole pass.
  void note_abandoned_epoch() noexcept {
    recordings_.clear();
    governor_.wait_for_a_dynamic_pass();
  }

  /// Null when the next pass is for the dynamic path. Otherwise the memories count as they will be after the window.
  /// `is_inspected`: the host may read the results of its pass.
  replay_window* plan(const replay_request& request, bool is_inspected) {
    if (!is_due()) return nullptr;
    const double forecast_before = std::exchange(forecast_, shared_.context->epoch_seconds);
    if (has_split_moved()) {
      recordings_.clear();
      governor_.note_move(forecast_before, forecast_);
    }
    list_results(is_inspected);
    kept_recording* const kept = find_or_record(request);
    if (kept == nullptr) {
      governor_.give_up();
      return nullptr;
    }
    const recording& script = kept->script;
    const std::size_t passes =
        script.chains && !request.times_all ? std::min(request.most_passes, governor_.window_passes()) : 1;
    for (const planned_buffer& each : shared_.context->graph.buffers) {
      if (each.written) each.data->note_change();  // A replay marks no rows.
    }
    if (!script.keeps_state) {
      next_state_ = script.after;
      next_state_.move_into_place();
    }
    // What the host has written may change the times, and it may be about to compare them, as the trainer does.
    const bool has_new_input = is_inspected && std::ranges::count(shared_.context->fresh, true) > 0;
    window_ = {.script = &script,
               .passes = passes,
               .is_timed = governor_.samples(passes) || request.times_all || has_new_input || kept->passes == 0,
               .may_use_graphs = kept->passes >= tuning::replay::passes_before_graphs,
               .is_brief = static_cast<double>(passes) * pass_seconds() < tuning::replay::longest_brief_window,
               .stop = &shared_.context->stopped,
               .outcomes = kept->outcomes};
    kept->passes += passes;
    return &window_;
  }

  /// Returns how the cohorts fared if the window ended in a sample, which the task models then have.
  const std::vector<cohort_epoch>* finish(double seconds) {
    if (window_.failure) {
      shared_.results->distrust(window_);
      return nullptr;
    }
    shared_.results->count(window_);
    if (window_.whole_passes < window_.passes) return nullptr;
    const bool is_sample = governor_.samples(window_.passes);
    const bool has_rivals = shared_.context->table().listed() > 1 && shared_.context->rules().retune;
    governor_.observe_window(window_.passes, seconds, has_rivals);
    // A replay that is losing, or is only being tried again, says little of the passes to come.
    if (!governor_.is_losing() && shared_.context->is_replaying)
      shared_.feedback->observe_window(window_.passes, seconds);
    return is_sample ? &shared_.results->sample(window_) : nullptr;
  }

 private:
  struct kept_recording {
    recording script;
    std::vector<storage*> results;
    bool is_stoppable = false;
    std::vector<step_outcome> outcomes;
    std::size_t passes = 0;  // Played so far.
  };

  /// Since the last call.
  bool has_split_moved() {
    const std::size_t moves = shared_.feedback->move_count();
    return std::exchange(moves_, moves) != moves;
  }

  /// Unsplit tasks on a CPU may block, and those behind them can then go elsewhere only on the dynamic path.
  [[nodiscard]] bool needs_stealing() const {
    const schedule_context& context = *shared_.context;
    std::size_t long_tasks = 0;
    for (std::size_t id = tasks_.begin; id < tasks_.end && is_possible(); ++id) {
      const task& job = context.job(id);
      const device_traits& last = context.device(context.starts[id].device).traits;
      if (job.split || job.internal || !job.members.empty() || last.has_streams()) continue;
      const bool has_choice = last.task_lanes > 1 || std::ranges::count(context.layout.allowed[id], true) > 1;
      if (has_choice && context.records[id].thread_seconds > tuning::replay::longest_bound_task) ++long_tasks;
    }
    return long_tasks > 1;
  }

  /// GPUs finish a pass that they have been given, so a stop could wait that long.
  [[nodiscard]] bool is_short() const {
    const double limit =
        shared_.context->stoppable ? std::min(longest_pass_, tuning::batch::longest_stoppable) : longest_pass_;
    // The first epochs are lengthened by their copies, and the forecast is not.
    const double forecast = shared_.context->epoch_seconds > 0 ? shared_.context->epoch_seconds : forever;
    return is_possible() &&
           (std::min(governor_.dynamic_seconds(), forecast) <= limit || shared_.context->chosen.replays_regardless);
  }

  void list_results(bool is_inspected) {
    results_.clear();
    if (flag_ != nullptr) results_.push_back(flag_);
    if (!is_inspected || !shared_.context->table().has_device_memory) return;
    for (const planned_buffer& each : shared_.context->graph.buffers) {
      if (each.written && each.data->is_read_by_host() && each.data->host().bytes <= tuning::replay::result_bytes)
        results_.push_back(each.data.get());
    }
  }

  /// The latest to be used comes first.
  kept_recording* find_or_record(const replay_request& request) {
    const auto fits = [&](const kept_recording& each) {
      return each.is_stoppable == shared_.context->stoppable && each.results == results_ &&
             each.script.before.holds_for(shared_.lowerer->buffers());
    };
    if (const auto found = std::ranges::find_if(recordings_, fits); found != recordings_.end()) {
      recordings_.splice(recordings_.begin(), recordings_, found);
      return &*found;
    }
    std::optional<recording> script = record();
    if (!script || !(*request.prepare)(*script)) return nullptr;
    if (recordings_.size() == tuning::replay::most_recordings) recordings_.pop_back();
    std::vector<step_outcome> outcomes(script->steps.size());
    recordings_.push_front({std::move(*script), results_, shared_.context->stoppable, std::move(outcomes)});
    return &recordings_.front();
  }

  [[gnu::cold]] std::optional<recording> record() {
    schedule_context& context = *shared_.context;
    shared_.feedback->assign_homes();
    if (std::ranges::any_of(context.table().devices, [](const device_state& each) { return each.resident < 1; }))
      return std::nullopt;
    if (!context.graph.keeps_homes && context.table().memories.drop_old_homes(shared_.lowerer->buffers()))
      recordings_.clear();
    std::vector<pass_entry> pass;
    list_pass(context, tasks_, pass);
    const replica_sites sites(context, pass, *shared_.unsupported_reason);
    // The leaves cross the host between GPUs that are not peers, where staging would stop the submitting thread.
    for (const pass_entry& each : pass) {
      const task& job = context.job(each.task);
      if (job.fit_leaves != nullptr && context.table().has_gpus()) job.accesses.back().buffer->move_to_own_pages();
    }
    if (context.table().has_gpus()) shared_.lowerer->pin_partial_sums();
    return recorder::record(context, *shared_.lowerer, pass, sites, results_);
  }

  parts shared_;
  range tasks_;
  storage* flag_;
  double longest_pass_ = 0;  // That is worth replaying. Zero when none can be.
  replay_governor governor_;
  std::size_t explorations_ = 0;  // As last seen, as are the next two.
  std::size_t moves_ = 0;
  double forecast_ = 0;
  std::list<kept_recording> recordings_;
  std::vector<storage*> results_;
  memory_snapshot next_state_;  // Kept for its capacity.
  replay_window window_;
};

}  // namespace yoke::detail
