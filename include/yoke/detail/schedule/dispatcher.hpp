#pragma once

#include <yoke/detail/graph/fused_task.hpp>
#include <yoke/detail/instruction/lowering.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/issue_loop.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>
#include <yoke/detail/schedule/model/time_counts.hpp>
#include <yoke/detail/schedule/model/timing.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/balancer.hpp>
#include <yoke/detail/schedule/split/first_split.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/schedule/unsplit/list_scheduler.hpp>
#include <yoke/detail/schedule/unsplit/processor_queues.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/util/intrusive_queue.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A split that has just moved.
struct split_move {
  const char* reason = nullptr;
  const task_group* group = nullptr;
};

/// Runs the epochs of one graph. It is a state machine without threads or a clock: completions and the time go in, and
/// commands come out, in device_table::commands. Times are seconds since the epoch began.
///
/// A throw during an epoch fails it. What is in flight then drains, which allocates nothing.
class dispatcher {
 public:
  dispatcher(device_table& table, const strategy& policy, const task_graph& graph,
             const unsupported_reason_finder& unsupported_reason, graph_models& learnt)
      : context_(table, policy, graph, unsupported_reason, learnt),
        lowering_(graph, table.commands, table.copies, table.memories),
        host_writes_(graph.buffers.size()) {
    graph_layout& layout = context_.layout;
    for (std::size_t cohort = 0; cohort < layout.cohorts.size(); ++cohort) {
      for (const std::size_t id : layout.cohorts[cohort].groups)
        layout.groups[id].shares = first_split(context_, costs_, layout.groups[id]);
      if (const auto choice = balancers_.emplace_back(context_, costs_, cohort).from_models()) apply(cohort, *choice);
    }
  }
  dispatcher(const dispatcher&) = delete;
  dispatcher& operator=(const dispatcher&) = delete;
  ~dispatcher() = default;

  [[nodiscard]] const schedule_context& context() const { return context_; }
  [[nodiscard]] bool failed() const { return failure_ != nullptr; }
  [[nodiscard]] bool epoch_over() const { return context_.table().commands.in_flight() == 0; }
  /// What begin_epoch() has retuned.
  [[nodiscard]] const std::vector<split_move>& moves() const { return moves_; }
  /// In the latest epoch.
  [[nodiscard]] bool has_used(std::size_t device) const { return indices_[device] + unsplit_[device] > 0; }

  /// Whether the time expected of a task's batches there comes from timing it.
  [[nodiscard]] bool is_timed(std::size_t id, std::size_t device) const {
    return context_.job(id).split ? context_.model(id).on[device].has_rate() : list_scheduler_.timed(id);
  }

  /// When to call wake(), unless a completion comes first.
  [[nodiscard]] double wake_at() const { return cancelled() ? forever : issue_loop_.wake_at(); }

  void wake(double now) {
    if (!cancelled()) guarded([&] { issue_ready(now); });
  }

  /// Issues nothing more. What was issued still runs, unless its device can stop in the middle of an item.
  void stop() { set_stopped(true); }

  /// Another graph is about to use the devices.
  void step_aside() { lowering_.free_partial_sums(); }

  /// `epochs_left` counts this one, and is 0 when unknown.
  void begin_epoch(std::size_t epochs_left, bool stoppable = false) {
    set_stopped(false);
    moves_.clear();
    context_.table().longest_task = nullptr;
    context_.table().longest_seconds = tuning::report::tiny_task_seconds;
    context_.stoppable = stoppable;
    context_.epochs_left = epochs_left;
    context_.settled = !issue_loop_.has_stolen();
    indices_.assign(context_.devices(), 0);
    unsplit_.assign(context_.devices(), 0);
    issue_loop_.begin_epoch();
    for (device_state& state : context_.table().devices) {
      state.last_heard = state.link_free_at = 0;
      state.last_end = state.busy_until = -forever;
      state.last_in = state.last_out = {};
      state.counters.streams = 0;
    }
    guarded([&] {
      const bool rewritten = note_rewrites();
      if (epochs_ > 0) retune(rewritten);
      assign_homes();
      lowering_.begin_epoch();
      list_scheduler_.prepare();
      queues_.begin_epoch();
      epoch_.begin(0);
      issue_ready(0);
    });
  }

  /// Completions may arrive in any order. `retiring(command)` sees each after those it waited for, and just before
  /// it is recycled.
  template <class Retiring>
  void complete(command& done, outcome result, double now, Retiring retiring) noexcept {
    done.result = std::move(result);
    if (done.result->error && !failure_) failure_ = done.result->error;
    if (done.after.empty()) retirable_.push_front(done);
    while (command* const next = retirable_.pop_front()) {
      retire(*next, now);
      retiring(*next);
      context_.table().commands.recycle(*next);
    }
    wake(now);
  }

  /// Learns from the epoch, or throws what made it fail. False when it was stopped before its end.
  bool end_epoch(double now) {
    context_.learnt().durations().learn();
    if (failed() || !epoch_.finished()) {
      if (!failed()) guarded([&] { merge_what_ran(); });
      lowering_.reset();
      for (task_record& each : context_.records) each = {};
      if (failed()) std::rethrow_exception(std::exchange(failure_, nullptr));
      return false;
    }
    ++epochs_;
    ++context_.learnt().epochs;
    context_.seconds_run += now;
    list_scheduler_.count_time(now);
    for (const std::size_t id : context_.split_tasks) learn(id);
    last_epochs_ = epoch_.cohorts;
    const std::vector<std::size_t>& done = std::ranges::max(indices_) > 0 ? indices_ : unsplit_;
    const auto total = static_cast<double>(std::accumulate(done.begin(), done.end(), std::size_t{0}));
    for (std::size_t device = 0; device < context_.devices(); ++device) {
      device_state& state = context_.device(device);
      state.counters.share = total > 0 ? static_cast<double>(done[device]) / total : 0;
      // After an excursion the models are as they were, and the pace is all that remembers it.
      const auto strayed = [&](std::size_t id) {
        return context_.model(id).on[device].last_verdict == verdict::excursion;
      };
      if (std::ranges::none_of(context_.split_tasks, strayed) && context_.rules().detect_changes) state.pace = 1;
    }
    return true;
  }

 private:
  [[nodiscard]] bool cancelled() const { return failed() || context_.stopped; }

  void set_stopped(bool stopped) {
    if (context_.stopped == stopped) return;
    context_.stopped = stopped;
    for (const planned_task& each : context_.graph.tasks) {
      if (const fused_body* fused = fused_body::of(*each.job)) fused->halt(stopped);
    }
  }

  /// After a stop. The indices that ran have had their other effects, so their sums count too.
  void merge_what_ran() {
    const users_arithmetic as_the_caller(environment_set_aside);
    for (const std::size_t id : context_.graph.order) {
      const task& job = context_.job(id);
      if (job.merges && epoch_.has_sums_waiting(id)) lowering_.merge_now(job, *job.merges);
    }
  }

  template <class Step>
  void guarded(Step step) {
    try {
      step();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  /// Returns whether a buffer has begun or ceased to be rewritten before every epoch.
  bool note_rewrites() {
    bool changed = false;
    for (std::size_t i = 0; i < host_writes_.size(); ++i) {
      const std::uint64_t writes = context_.graph.buffers[i].data->host_writes();
      const bool fresh = std::exchange(host_writes_[i], writes) != writes && epochs_ > 0;
      changed = changed || (fresh != context_.fresh[i] && context_.graph.buffers[i].data->rows() > 1);
      context_.fresh[i] = fresh;
    }
    return changed;
  }

  void retune(bool traffic_changed) {
    for (std::size_t cohort = 0; cohort < last_epochs_.size(); ++cohort) {
      last_epochs_[cohort].abrupt = last_epochs_[cohort].abrupt || traffic_changed;
      const std::optional<split_choice> choice = balancers_[cohort].retune(last_epochs_[cohort], context_.horizon());
      const task_group* const moved = choice ? apply(cohort, *choice) : nullptr;
      if (moved == nullptr) continue;
      const char* reason = context_.learnt().epochs == 1 ? "the first timings" : choice->reason;
      if (traffic_changed && epochs_ > 1) reason = "the host has begun or ceased to rewrite a buffer";
      moves_.push_back({reason, moved});
    }
    last_epochs_.clear();
  }

  /// Returns the first group whose shares have moved, if any.
  const task_group* apply(std::size_t cohort, const split_choice& choice) {
    task_cohort& changed = context_.layout.cohorts[cohort];
    changed.solo = choice.solo;
    const task_group* moved = nullptr;
    for (std::size_t i = 0; i < choice.splits.size(); ++i) {
      task_group& group = context_.layout.groups[changed.groups[i]];
      if (moved == nullptr && group.shares != choice.splits[i]) moved = &group;
      group.shares = choice.splits[i];
    }
    return moved;
  }

  /// Every epoch does this, since other graphs, or swap_contents, may have touched the replicas.
  void assign_homes() {
    for (std::size_t device = 0; device < context_.devices(); ++device) {
      const device_state& state = context_.device(device);
      if (!state.has_memory() || (context_.graph.keeps_homes && state.spare_bytes > 0)) continue;
      choose_homes(context_, device, homes_);
      apply_homes(context_, device, homes_);
    }
  }

  void learn(std::size_t id) {
    if (context_.records[id].passes == 0) return;
    task_model& model = context_.model(id);
    epoch_.cohorts[context_.group(id).cohort].abrupt |= model.learn(context_.rules());
  }

  void retire(command& done, double now) {
    device_table& table = context_.table();
    const outcome& result = *done.result;  // NOLINT(bugprone-unchecked-optional-access): only the completed retire
    const bool lost = result.data_lost || done.follows_loss;
    command_pool::unlink(done);
    for (command* later : done.before) {
      later->follows_loss = later->follows_loss || lost;
      if (later->part_of != nullptr && holds_up(done, *later) && --later->part_of->waits == 0)
        later->part_of->unblocked_at = now;
      if (later->result && later->after.empty()) retirable_.push_front(*later);
    }
    table.memories.release(done, lost);
    if (done.part_of == nullptr) {
      if (!failed()) learn_from_copy(table, done.step(), std::max(0.0, result.end - result.start), now);
      return;
    }
    batch& whole = *done.part_of;
    whole.end_item(done, result);
    if (!whole.items.empty()) return;
    guarded([&] { finish_batch(done.step().device, whole, now); });
    table.recycle(done.step().device, whole);
  }

  void finish_batch(std::size_t device, const batch& done, double now) {
    device_state& state = context_.device(device);
    const task& job = context_.job(done.task);
    const fused_body* const fused = fused_body::of(job);
    if (failed() || (fused != nullptr && fused->was_cut_short())) {
      if (done.trial) context_.model(done.task).on[device].streams.drop_trial();
    } else if (done.skipped > 0) {  // Its time says nothing about its indices.
      count_busy_time(state, done, done.mean_duration);
      epoch_.mark_partly_run(done.task, done.indices.size() - done.skipped);
      count(device, done);
    } else {
      if (job.split) {
        learn_from_batch(context_, device, done, now, forecast_.of(device).queued);
      } else {
        learn_from_unsplit(context_, device, done, now);
        queues_.mark_finished(device, done, now);
      }
      context_.records[done.task].thread_seconds += done.thread_seconds;
      epoch_.mark_finished(done.task, device, done.indices, now);
      count(device, done);
    }
    if (done.first_lane == 0) state.last_heard = now;
    issue_loop_.note_completion(device);
  }

  void count(std::size_t device, const batch& done) {
    const task& job = context_.job(done.task);
    device_report& counters = context_.device(device).counters;
    const std::size_t indices = job.split ? done.indices.size() - done.skipped : job.fused_indices;
    indices_[device] += indices;
    counters.indices += indices;
    if (job.internal || job.opens) return;
    unsplit_[device] += std::max<std::size_t>(job.members.size(), 1);
    counters.items += done.width;
    counters.streams = std::max(counters.streams, done.trial ? 0 : done.width);
  }

  void issue_ready(double now) {
    issue_loop_.issue_ready(now);
    if (epoch_over() && !epoch_.finished()) throw error("the dispatcher has stalled; this is a fault in yoke");
  }

  schedule_context context_;
  share_costs costs_{context_};
  std::vector<balancer> balancers_;
  list_scheduler list_scheduler_{context_};
  epoch_state epoch_{context_};
  processor_queues queues_{context_, list_scheduler_};
  forecast forecast_{context_, epoch_};
  lowering lowering_;
  issue_loop issue_loop_{context_, epoch_, forecast_, list_scheduler_, queues_, lowering_};

  std::size_t epochs_ = 0;
  std::vector<cohort_epoch> last_epochs_;
  std::vector<split_move> moves_;
  std::vector<std::uint64_t> host_writes_;
  std::vector<std::size_t> indices_;  // By device, in this epoch, as is the next.
  std::vector<std::size_t> unsplit_;
  home_choice homes_;
  intrusive_queue<command> retirable_;
  std::exception_ptr failure_;
};

}  // namespace yoke::detail
