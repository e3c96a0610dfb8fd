#pragma once

#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/instruction/residency.hpp>
#include <yoke/detail/schedule/epoch_counts.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/model/time_counts.hpp>
#include <yoke/detail/schedule/model/timing.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Takes what a window has done into the reports, the models and the memories, as completions do on the dynamic path.
class window_results {
 public:
  window_results(schedule_context& context, epoch_counts& counts) : context_(&context), counts_(&counts) {}

  /// A GPU's passes count as taking as long as its last sample.
  void count(const replay_window& window) {
    const std::size_t passes = std::max<std::size_t>(window.whole_passes, 1);
    for (const recorded_batch& each : window.script->batches) {
      const double seconds = gather(window, each);
      if (batch_.skipped == each.indices.size() && seconds == 0) continue;
      const task& job = context_->job(each.task);
      device_state& state = context_->device(each.device);
      for (std::size_t pass = 0; pass < passes; ++pass) {
        if (job.split) {
          count_split_time(state, batch_, seconds, context_->model(each.task).on[each.device].fixed());
        } else {
          count_unsplit_time(context_->table(), state, job, batch_, seconds);
        }
        counts_->add(each.device, job, batch_);
      }
    }
    for (std::size_t step = 0; step < window.outcomes.size(); ++step) {
      const instruction& copy = window.script->steps[step].what;
      if (copy.what != action::run) count_copies(context_->table(), copy, passes, seconds_of(window.outcomes[step]));
    }
  }

  /// Gives the models the times of its last pass, and the records those of one pass for each that was unrolled.
  /// Returns how the cohorts fared.
  const std::vector<cohort_epoch>& sample(const replay_window& window) {
    for (task_record& each : context_->records) each.passes = 0;
    cohorts_.resize(context_->layout.cohorts.size());
    for (cohort_epoch& each : cohorts_) each.finish.assign(context_->devices(), 0.0);
    for (const recorded_batch& each : window.script->batches) {
      const bool is_split = context_->job(each.task).split;
      task_record& record = context_->records[each.task];
      if (each.begins_task) {
        record = {.passes = record.passes + 1, .span = record.span};
        if (is_split) context_->model(each.task).forget_epoch();
      }
      const double seconds = gather(window, each);
      record.thread_seconds += batch_.thread_seconds;
      if (is_split) {
        cohorts_[context_->group(each.task).cohort].finish[each.device] += seconds;
        teach(each, seconds);
      }
    }
    add_waits_for_the_host(window);
    return cohorts_;
  }

  /// After a failure. Rows that depend on a lost step stop being current, and of replicas, which may now differ, only
  /// the first stays so.
  void distrust(const replay_window& window) const noexcept {
    const std::vector<recorded_step>& steps = window.script->steps;
    for (const recorded_batch& each : window.script->batches) {
      if (!each.begins_task && !context_->job(each.task).split) drop_replica(steps[each.steps.begin]);
    }
    const auto is_lost = [&](std::size_t step) { return window.outcomes[step].data_lost; };
    for (bool spreads = true; spreads;) {
      spreads = false;
      for (std::size_t step = 0; step < steps.size(); ++step) {
        if (is_lost(step) || std::ranges::none_of(steps[step].sources, is_lost)) continue;
        window.outcomes[step].data_lost = spreads = true;
      }
    }
    for (std::size_t step = 0; step < steps.size(); ++step) {
      if (is_lost(step)) distrust_results(steps[step]);
    }
  }

 private:
  static double seconds_of(const outcome& result) { return std::max(result.end - result.start, 0.0); }

  static void distrust_results(const recorded_step& step) noexcept {
    for (const operand& each : step.operands) {
      if (each.kind != use_kind::read) residency::distrust(*each.buffer, *each.place, each.window);
    }
  }

  /// Unless a later step has left the rows there alone.
  static void drop_replica(const recorded_step& step) noexcept {
    for (const operand& each : step.operands) {
      const auto holds_too = [&](const auto& at) {
        return at.get() != each.place->at &&
               std::ranges::any_of(at->extents, [&](const auto& other) { return other->valid.covers(each.window); });
      };
      if (each.kind != use_kind::read && std::ranges::any_of(each.buffer->replicas(), holds_too))
        residency::distrust(*each.buffer, *each.place, each.window);
    }
  }

  /// Fills in batch_, in which a CPU's threads make one item as they do on the dynamic path. Returns its time.
  double gather(const replay_window& window, const recorded_batch& from) {
    const bool on_gpu = window.script->steps[from.steps.begin].on_gpu;
    const auto lanes = static_cast<double>(from.steps.size());
    batch_.reset(from.task, from.indices);
    batch_.width = on_gpu ? from.steps.size() : 1;
    double longest = 0;
    for (const outcome& result : window.outcomes.subspan(from.steps.begin, from.steps.size())) {
      longest = std::max(longest, seconds_of(result));
      batch_.first_start = std::min(batch_.first_start, result.start);
      batch_.mean_end = batch_.last_end = std::max(batch_.last_end, result.end);
      batch_.thread_seconds += seconds_of(result) - result.queued_seconds;
      batch_.queued_seconds += result.queued_seconds / lanes;
      batch_.skipped += result.skipped;
    }
    return on_gpu ? batch_.last_end - batch_.first_start : longest;
  }

  /// An item waits for the rows that the host has rewritten, and for no other device meanwhile.
  void add_waits_for_the_host(const replay_window& window) {
    waits_.assign(context_->devices(), 0.0);
    for (std::size_t number = 0; number < window.outcomes.size(); ++number) {
      const recorded_step& step = window.script->steps[number];
      double& waited = waits_[step.what.device];
      if (step.what.what == action::upload && step.sources.empty()) waited += seconds_of(window.outcomes[number]);
      if (step.what.what == action::run && context_->job(step.task).split)
        cohorts_[context_->group(step.task).cohort].finish[step.what.device] += std::exchange(waited, 0.0);
    }
  }

  void teach(const recorded_batch& from, double seconds) {
    constexpr double resolution = 1e-8;
    task_model& model = context_->model(from.task);
    task_cost& cost = model.on[from.device];
    seconds = std::max(seconds, resolution);
    const double predicted = cost.has_rate() ? context_->compute_seconds(from.task, from.device, from.indices) : 0;
    if (!cost.gate.admits(from.indices, seconds, predicted)) return;
    if (batch_.width == cost.streams.streams()) cost.observe(model.map.work(from.indices), seconds);
    ++cost.timings;
    model.record_whole(from.device, from.indices, seconds, batch_.width);
  }

  schedule_context* context_;
  epoch_counts* counts_;
  batch batch_;
  std::vector<cohort_epoch> cohorts_;
  std::vector<double> waits_;  // By device. Kept for its capacity.
};

}  // namespace yoke::detail
