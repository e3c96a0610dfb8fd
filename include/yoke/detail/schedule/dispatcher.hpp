#pragma once

#include <yoke/detail/graph/fused_task.hpp>
#include <yoke/detail/instruction/lowering.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/schedule/device_outlooks.hpp>
#include <yoke/detail/schedule/epoch_counts.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/feedback_loop.hpp>
#include <yoke/detail/schedule/issue_loop.hpp>
#include <yoke/detail/schedule/model/link_survey.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>
#include <yoke/detail/schedule/model/time_counts.hpp>
#include <yoke/detail/schedule/model/timing.hpp>
#include <yoke/detail/schedule/placement/trials.hpp>
#include <yoke/detail/schedule/prefetcher.hpp>
#include <yoke/detail/schedule/replay/loop_replay.hpp>
#include <yoke/detail/schedule/replay/replayer.hpp>
#include <yoke/detail/schedule/replay/window_results.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/stream_progress.hpp>
#include <yoke/detail/schedule/unsplit/list_scheduler.hpp>
#include <yoke/detail/schedule/unsplit/processor_queues.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/util/intrusive_queue.hpp>
#include <yoke/detail/util/stopwatch.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Runs the epochs of one graph. It is a state machine without threads or a clock: completions and the time go in, and
/// commands come out, in device_table::commands. Times are seconds since the epoch began.
///
/// Settled passes come out as windows instead, for its owner to play.
///
/// A throw during an epoch fails it. What is in flight then drains, which allocates nothing.
class dispatcher {
 public:
  dispatcher(device_table& table, const strategy& policy, const task_graph& graph,
             const unsupported_reason_finder& unsupported_reason, graph_models& learnt)
      : context_(table, policy, graph, unsupported_reason, learnt),
        lowering_(graph, table.commands, table.copies, table.memories),
        unsupported_reason_(unsupported_reason) {}
  dispatcher(const dispatcher&) = delete;
  dispatcher& operator=(const dispatcher&) = delete;
  ~dispatcher() = default;

  [[nodiscard]] const schedule_context& context() const { return context_; }
  [[nodiscard]] bool failed() const { return failure_ != nullptr; }
  [[nodiscard]] bool epoch_over() const { return context_.table().commands.in_flight() == 0; }
  /// A loop waits for plan_passes().
  [[nodiscard]] bool is_parked() const { return epoch_.parked && !cancelled(); }

  /// What has been retuned in the latest epoch, or just before it.
  [[nodiscard]] const std::vector<split_move>& moves() const { return feedback_.moves(); }

  [[nodiscard]] const planner& plans() const { return feedback_.plans(); }
  [[nodiscard]] single_device_forecast alone() const {
    return plans().has_plan() ? plans().alone() : list_scheduler_.alone();
  }

  [[nodiscard]] const std::vector<double>& unsplit_speeds() const { return list_scheduler_.speeds(); }

  /// In the latest epoch.
  [[nodiscard]] bool has_used(std::size_t device) const { return counts_.has_used(device); }

  /// Whether the time expected of a task's batches there comes from timing it.
  [[nodiscard]] bool is_timed(std::size_t id, std::size_t device) const {
    return context_.job(id).split ? context_.model(id).on[device].has_rate() : list_scheduler_.timed(id);
  }

  /// When to call wake(), unless a completion comes first.
  [[nodiscard]] double wake_at() const {
    return !is_issuing() || survey_.is_open() ? forever : std::min(issue_loop_.wake_at(), trials_.wake_at());
  }

  void wake(double now) {
    if (is_issuing()) guarded([&] { issue_ready(now); });
  }

  /// Issues nothing more. What was issued still runs, unless its device can stop in the middle of an item.
  void stop() { set_stopped(true); }

  /// Another graph is about to use the devices.
  void step_aside() { lowering_.free_hidden_memory(); }

  /// Between epochs. Some tasks touch other rows than before.
  void note_new_structure() {
    epochs_.note_abandoned_epoch();
    loops_.note_abandoned_epoch();
    feedback_.note_new_structure();
  }

  /// Retunes. `epochs_left` counts this one, and is 0 when unknown. Then comes plan_epochs(), or begin_dynamic().
  void open_epoch(std::size_t epochs_left, bool stoppable, bool may_replay) {
    set_stopped(false);
    window_ = nullptr;
    may_replay_ = may_replay && !context_.graph.is_unrolled();  // A recording cannot tell which epochs have ended.
    stream_.reset();
    context_.table().longest_task = nullptr;
    context_.table().longest_seconds = tuning::report::tiny_task_seconds;
    context_.stoppable = stoppable;
    context_.learnt().future.open(epochs_left, !context_.borrows_gpu_memory());
    context_.is_replaying = expects_replay();
    counts_.begin_epoch();
    for (device_state& state : context_.table().devices) state.busy_until = -forever;
    guarded([this] {
      context_.table().choose_sources();
      feedback_.begin_epoch();
    });
  }

  /// Null when the epoch is for the dynamic path. Otherwise play it, beside any commands that are now in flight, and
  /// when those have ended too call end_window() and end_epoch().
  replay_window* plan_epochs(const replay_request& request) {
    if (may_replay_ && !failed()) guarded([&] { plan_window(request); });
    return window_;
  }

  void begin_dynamic() {
    context_.settled = issue_loop_.stolen_part() < tuning::batch::calm_stolen_part;
    issue_loop_.begin_epoch();
    loops_.begin_epoch();
    for (device_state& state : context_.table().devices) {
      state.last_heard = state.link_free_at = 0;
      state.last_end = -forever;
      state.last_in = state.last_out = {};
    }
    if (failed()) return;
    guarded([&] {
      feedback_.assign_homes();
      lowering_.begin_epoch();
      trials_.begin_epoch();
      epoch_.begin(0);
      stream_.begin();
      if (needs_survey()) survey_.open();
      if (!survey_.is_open()) schedule_unsplit();
      issue_ready(0);
    });
  }

  /// When no command is in flight: a window of the loop that is parked, if any. Play it, call end_window(), and ask
  /// again. When it is null the loop goes on, perhaps with new commands.
  replay_window* plan_passes(const replay_request& request, double now) {
    window_ = nullptr;
    if (!epoch_.parked || cancelled()) return nullptr;
    guarded([&, loop = *epoch_.parked] {
      window_ = loops_.plan(loop, request, now);
      if (window_ != nullptr) return;
      feedback_.assign_homes();
      epoch_.resume(loop, now);
      issue_ready(now);
    });
    return window_;
  }

  /// What the window is likely to take.
  [[nodiscard]] double window_seconds() const {
    return static_cast<double>(window_->passes) *
           (epoch_.parked ? loops_.pass_seconds(*epoch_.parked) : epochs_.pass_seconds());
  }

  void end_window(double seconds) noexcept {
    if (!window_->failure) window_->failure = failure_;  // Of a prefetch, which halts the window too.
    failure_ = window_->failure;
    guarded([&] {
      if (epoch_.parked) {
        loops_.finish(*epoch_.parked, *std::exchange(window_, nullptr), seconds);
      } else if (const std::vector<cohort_epoch>* sample = epochs_.finish(seconds)) {
        feedback_.learn(*sample);
      }
    });
  }

  /// Completions may arrive in any order. `retiring(command)` sees each after those it waited for, and just before
  /// it is recycled.
  template <class Retiring>
  void complete(command& done, outcome result, double now, Retiring retiring) noexcept {
    done.result = std::move(result);
    if (done.result->error && !failure_) failure_ = done.result->error;
    if (done.after.empty()) retirable_.push_front(done);
    // Only then can a copy's end let anything start.
    bool has_news = issue_loop_.waits_for_memory() || prefetcher_.loading_devices() > 0;
    while (command* const next = retirable_.pop_front()) {
      has_news = has_news || next->part_of != nullptr;
      retire(*next, now);
      retiring(*next);
      context_.table().commands.recycle(*next);
    }
    if (has_news || is_idle()) wake(now);
  }

  /// That have ended whole since open_epoch().
  [[nodiscard]] std::size_t whole_epochs() const {
    if (window_ != nullptr) return window_->whole_passes;
    return !failed() && epoch_.finished() ? 1 : 0;
  }

  /// The same as the report counts them: an unrolled graph holds several.
  [[nodiscard]] std::size_t epochs_to_report() const {
    return context_.graph.is_unrolled() ? stream_.finished_epochs() : whole_epochs();
  }

  /// Once no command is in flight: a flag has ended the stream, and all that came before it has run.
  [[nodiscard]] bool has_stream_ended() const { return stream_.has_source_ended() && !cancelled(); }

  /// Learns from the epoch or the window, or throws what made it fail. False when it was stopped before its end.
  bool end_epoch(double now) {
    const std::size_t whole = whole_epochs();
    const bool was_dynamic = std::exchange(window_, nullptr) == nullptr;
    if (was_dynamic) context_.learnt().durations().learn();
    if (failed() || whole == 0) {
      if (!failed() && was_dynamic) guarded([&] { merge_what_ran(); });
      if (epochs_to_report() > 0) counts_.end_epoch();
      abandon_epoch();
      if (failed()) std::rethrow_exception(std::exchange(failure_, nullptr));
      return false;
    }
    feedback_.count_epochs(whole, now);
    counts_.end_epoch();
    list_scheduler_.count_time(now, was_dynamic);
    if (!was_dynamic) return true;
    epochs_.observe_dynamic(now);
    if (!expects_replay()) feedback_.observe_epoch(now);
    feedback_.learn(epoch_.cohorts);
    return true;
  }

 private:
  [[nodiscard]] bool cancelled() const { return failed() || context_.stopped; }
  [[nodiscard]] bool is_issuing() const { return !cancelled() && window_ == nullptr; }
  [[nodiscard]] bool is_idle() const { return context_.table().commands.is_idle(); }

  void plan_window(replay_request request) {
    const bool is_inspected = request.most_passes == 1;
    if (list_scheduler_.has_prefetch_ended()) return;  // Unsplit tasks move only on the dynamic path.
    const double forecast = plans().has_plan() ? plans().epoch_seconds() : list_scheduler_.epoch_seconds();
    const double pass = std::min(epochs_.shortest_pass_seconds(), forecast);
    request.most_passes = prefetcher_.passes_until_loaded(pass, request.most_passes);
    window_ = epochs_.plan(request, is_inspected);
    if (window_ != nullptr) prefetcher_.issue_beside(*window_->script, static_cast<double>(window_->passes) * pass);
  }

  [[nodiscard]] bool expects_replay() const { return may_replay_ && (epochs_.is_expected() || loops_.has_replayed()); }

  /// Whether links could decide where the graph's data goes.
  [[nodiscard]] bool needs_survey() const {
    const device_table& table = context_.table();
    return !table.has_surveyed_links && table.has_device_memory &&
           context_.graph.bytes >= tuning::link_survey::least_graph_bytes &&
           (feedback_.adapts() || (context_.rules().retune && list_scheduler_.has_choices()));
  }

  void schedule_unsplit() {
    if (list_scheduler_.begin_epoch()) {
      const stopwatch timed(context_.table().planning_seconds);
      list_scheduler_.search();
    }
    queues_.begin_epoch();
  }

  void revise_unsplit() {
    const stopwatch timed(context_.table().planning_seconds);
    context_.learnt().durations().learn();
    if (list_scheduler_.revise()) queues_.follow_schedule(epoch_);
  }

  void set_stopped(bool stopped) {
    if (context_.stopped == stopped) return;
    context_.stopped = stopped;
    if (stopped && window_ != nullptr && !window_->script->may_be_cut) return;
    for (const planned_task& each : context_.graph.tasks) {
      if (const fused_body* fused = fused_body::of(*each.job)) fused->halt(stopped);
    }
  }

  void abandon_epoch() {
    epochs_.note_abandoned_epoch();
    loops_.note_abandoned_epoch();
    survey_.close();
    epoch_.parked.reset();
    lowering_.reset();
    for (task_record& each : context_.records) each = {};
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
      const double seconds = std::max(0.0, result.end - result.start);
      if (survey_.is_open()) {
        if (!cancelled()) guarded([&] { survey_.complete(done.step(), seconds); });
      } else if (!failed()) {
        learn_from_copy(table, done.step(), seconds, now);
      }
      return;
    }
    batch& whole = *done.part_of;
    whole.end_item(done, result);
    if (!whole.items.empty()) return;
    guarded([&] { finish_batch(done.step().device, whole, now); });
    const std::size_t id = whole.task;
    table.recycle(done.step().device, whole);
    if (context_.on_trial[id]) trials_.note_batch(id, done.step().device, now);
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
      counts_.add(device, job, done);
    } else {
      if (job.split) {
        learn_from_batch(context_, device, done, now, outlooks_.of(device).queued);
      } else {
        const bool is_timed = learn_from_unsplit(context_, device, done, now);
        queues_.mark_finished(device, done, now);
        if (is_timed && list_scheduler_.is_news(done.task, device)) revise_unsplit();
      }
      context_.records[done.task].thread_seconds += done.thread_seconds;
      if (!stream_.ends_at(job)) epoch_.mark_finished(done.task, device, done.indices, now);
      counts_.add(device, job, done);
    }
    if (done.first_lane == 0) state.last_heard = now;
    issue_loop_.note_completion(device);
  }

  void issue_all(double now) {
    issue_loop_.issue_ready(now);
    while (trials_.review(now) || (is_idle() && issue_loop_.join_backlogs())) {
      issue_loop_.issue_ready(now);
    }
  }

  void issue_ready(double now) {
    if (survey_.is_open()) {
      if (epoch_over()) survey_.advance();
      if (survey_.is_open()) return;
      schedule_unsplit();
    }
    issue_all(now);
    while (const std::optional<std::size_t> loop = epoch_.parked) {
      if (may_replay_ && loops_.keeps_parked(*loop, epoch_over(), now)) return;
      epoch_.resume(*loop, now);
      issue_all(now);
    }
    if (epoch_.finished() || stream_.has_source_ended()) return;
    if (epoch_over()) throw error("the dispatcher has stalled; this is a fault in yoke");
    if (issue_loop_.waits_for_memory()) return;  // A prefetch would take what is being freed.
    prefetcher_.top_up(now, plans().has_plan() ? feedback_.forecast_end() : list_scheduler_.forecast_end());
  }

  schedule_context context_;
  link_survey survey_{context_.table()};
  prefetcher prefetcher_{context_};
  list_scheduler list_scheduler_{context_, prefetcher_};
  feedback_loop feedback_{context_, list_scheduler_, prefetcher_};
  epoch_state epoch_{context_};
  stream_progress stream_{context_, epoch_};
  trials trials_{context_, epoch_, feedback_};
  processor_queues queues_{context_, list_scheduler_};
  device_outlooks outlooks_{context_, epoch_};
  lowering lowering_;
  issue_loop issue_loop_{context_, epoch_, outlooks_, list_scheduler_, queues_, lowering_};
  epoch_counts counts_{context_.table()};

  unsupported_reason_finder unsupported_reason_;
  window_results results_{context_, counts_};
  replayer::parts replay_parts_{&context_, &lowering_, &feedback_, &results_, &unsupported_reason_};
  replayer epochs_{replay_parts_, {0, context_.graph.tasks.size()}, nullptr};
  loop_replay loops_{replay_parts_, epoch_};
  bool may_replay_ = false;
  replay_window* window_ = nullptr;  // Being played. One of whole epochs stays until end_epoch().

  intrusive_queue<command> retirable_;
  std::exception_ptr failure_;
};

}  // namespace yoke::detail
