#pragma once

#include <yoke/detail/graph/fused_task.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/schedule/balancer.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/feeder.hpp>
#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/homes.hpp>
#include <yoke/detail/schedule/issuer.hpp>
#include <yoke/detail/schedule/list_scheduler.hpp>
#include <yoke/detail/schedule/model_cache.hpp>
#include <yoke/detail/schedule/placement.hpp>
#include <yoke/detail/schedule/prober.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/stealing.hpp>
#include <yoke/detail/schedule/time_counts.hpp>
#include <yoke/detail/schedule/timing.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Runs the epochs of one graph on one machine. It is a state machine: completions and the time go in, and commands
/// come out, in machine::commands. Real, emulated and simulated devices all drive this one class.
/// Times are seconds since the epoch began.
class dispatcher {
 public:
  dispatcher(device_table& host, const strategy& policy, const task_graph& graph,
             const unsupported_reason_finder& unsupported_reason, graph_models& learnt)
      : work_(host, policy, graph, unsupported_reason, learnt), host_writes_(graph.buffers.size()) {
    for (std::size_t cohort = 0; cohort < work_.fit.cohorts.size(); ++cohort)
      balancers_.emplace_back(work_, costs_, cohort);
  }
  dispatcher(const dispatcher&) = delete;
  dispatcher& operator=(const dispatcher&) = delete;
  ~dispatcher() = default;

  [[nodiscard]] const schedule_context& work() const { return work_; }
  [[nodiscard]] bool failed() const { return failure_ != nullptr; }
  [[nodiscard]] bool epoch_over() const { return work_.host.commands.in_flight() == 0; }
  /// What begin_epoch() has retuned.
  [[nodiscard]] const std::vector<split_move>& moves() const { return moves_; }
  /// In the latest epoch.
  [[nodiscard]] bool has_used(std::size_t device) const { return indices_[device] + unsplit_[device] > 0; }
  [[nodiscard]] bool keeps_to_one_device() const { return std::ranges::any_of(balancers_, &balancer::solo); }

  /// Whether the time expected of a task's batches there comes from timing it.
  [[nodiscard]] bool is_timed(std::size_t id, std::size_t device) const {
    return work_.job(id).split ? work_.model(id).on[device].has_rate() : list_scheduler_.timed(id);
  }

  /// When to call wake(), unless a completion comes first.
  [[nodiscard]] double wake_at() const { return cancelled() ? forever : placer_.wake_at(); }

  void wake(double now) {
    if (!cancelled()) guarded([&] { pump(now); });
  }

  /// Issues nothing more. What was issued still runs, unless its device can stop in the middle of an item.
  void stop() { set_stopped(true); }

  /// Another graph is about to use the devices.
  void step_aside() { issuer_.free_partial_sums(); }

  /// `epochs_left` counts this one, and is 0 when unknown.
  void begin_epoch(std::size_t epochs_left, bool stoppable = false) {
    set_stopped(false);
    moves_.clear();
    work_.host.longest_task = nullptr;
    work_.host.longest_seconds = tiny_task_seconds;
    work_.stoppable = stoppable;
    work_.epochs_left = epochs_left;
    work_.settled = !std::exchange(has_stolen_, false);
    indices_.assign(work_.devices(), 0);
    unsplit_.assign(work_.devices(), 0);
    hungry_.resize(work_.host.listed());
    std::iota(hungry_.begin(), hungry_.end(), std::size_t{0});
    for (device_state& state : work_.host.devices) {
      state.last_heard = state.link_free_at = 0;
      state.last_end = state.busy_until = -forever;
      state.counters.streams = 0;
    }
    guarded([&] {
      const bool rewritten = note_rewrites();
      if (epochs_ > 0) retune(rewritten);
      assign_homes(work_, claims_);
      work_.host.rooms.begin_epoch(issuer_.buffers());
      list_scheduler_.prepare();
      placer_.begin_epoch();
      epoch_state_.begin(0);
      pump(0);
    });
  }

  /// Completions may arrive in any order. `retiring(command)` sees each after those it waited for, and just before
  /// it is recycled.
  template <class Retiring>
  void complete(command& done, outcome result, double now, Retiring retiring) {
    done.result = std::move(result);
    if (done.result->error && !failure_) failure_ = done.result->error;
    if (done.after.empty()) retirable_.push_back(&done);
    while (!retirable_.empty()) {
      command& next = *retirable_.back();
      retirable_.pop_back();
      retire(next, now);
      retiring(next);
      work_.host.commands.recycle(next);
    }
    wake(now);
  }

  /// Learns from the epoch, or throws what made it fail. False when it was stopped before its end.
  bool end_epoch(double now) {
    work_.learnt.durations->learn();
    if (failed() || !epoch_state_.finished()) {
      if (!failed()) guarded([&] { merge_what_ran(); });
      issuer_.reset();
      for (task_record& each : work_.records) each = {};
      if (failed()) std::rethrow_exception(std::exchange(failure_, nullptr));
      return false;
    }
    ++epochs_;
    ++work_.learnt.epochs;
    prober_.count_time(now);
    list_scheduler_.count_time(now);
    for (const std::size_t id : work_.split_tasks) learn(id);
    last_epochs_ = epoch_state_.cohorts;
    const std::vector<std::size_t>& done = std::ranges::max(indices_) > 0 ? indices_ : unsplit_;
    const auto total = static_cast<double>(std::accumulate(done.begin(), done.end(), std::size_t{0}));
    for (std::size_t device = 0; device < work_.devices(); ++device) {
      device_state& state = work_.host.devices[device];
      state.counters.share = total > 0 ? static_cast<double>(done[device]) / total : 0;
      // After an excursion the models are as they were, and the pace is all that remembers it.
      const auto strayed = [&](std::size_t id) {
        return work_.model(id).on[device].last_verdict == verdict::excursion;
      };
      if (std::ranges::none_of(work_.split_tasks, strayed) && work_.rules().detect_changes) state.pace = 1;
    }
    return true;
  }

 private:
  static constexpr double tiny_task_seconds = 10e-6;

  [[nodiscard]] bool cancelled() const { return failed() || work_.stopped; }

  void set_stopped(bool stopped) {
    if (work_.stopped == stopped) return;
    work_.stopped = stopped;
    for (const planned_task& each : work_.graph.tasks) {
      if (const fused_body* fused = fused_body::of(*each.job)) fused->halt(stopped);
    }
  }

  /// After a stop. The indices that ran have had their other effects, so their sums count too.
  void merge_what_ran() {
    const users_arithmetic as_the_caller(environment_set_aside);
    for (const std::size_t id : work_.graph.order) {
      const task& job = work_.job(id);
      if (job.merges && epoch_state_.has_sums_waiting(id)) issuer_.merge_now(job, *job.merges);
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
      const std::uint64_t writes = work_.graph.buffers[i].data->host_writes();
      const bool fresh = std::exchange(host_writes_[i], writes) != writes && epochs_ > 0;
      changed = changed || (fresh != work_.fresh[i] && work_.graph.buffers[i].data->rows() > 1);
      work_.fresh[i] = fresh;
    }
    return changed;
  }

  void retune(bool traffic_changed) {
    for (std::size_t cohort = 0; cohort < last_epochs_.size(); ++cohort) {
      last_epochs_[cohort].abrupt = last_epochs_[cohort].abrupt || traffic_changed;
      split_move move = balancers_[cohort].retune(last_epochs_[cohort], work_.horizon());
      if (move.reason == nullptr) continue;
      if (traffic_changed && epochs_ > 1) move.reason = "the host has begun or ceased to rewrite a buffer";
      moves_.push_back(move);
    }
    last_epochs_.clear();
  }

  void learn(std::size_t id) {
    if (work_.records[id].passes == 0) return;
    task_model& model = work_.model(id);
    epoch_state_.cohorts[work_.group(id).cohort].abrupt |= model.learn(work_.rules());
    // The first small item ran cold, so it is repeated, ever more rarely.
    if (!std::has_single_bit(model.epochs)) return;
    for (std::size_t device = 0; device < work_.devices(); ++device) {
      const double share_seconds = work_.compute_seconds(id, device, work_.group(id).shares[device]);
      if (share_seconds > 20 * model.on[device].fixed()) model.on[device].small_probes = 1;
    }
  }

  void retire(command& done, double now) {
    device_table& host = work_.host;
    const outcome& result = *done.result;  // NOLINT(bugprone-unchecked-optional-access): only the completed retire
    const bool lost = result.data_lost || done.follows_loss;
    command_pool::unlink(done);
    for (command* later : done.before) {
      later->follows_loss = later->follows_loss || lost;
      if (later->part_of != nullptr && holds_up(done, *later) && --later->part_of->waits == 0)
        later->part_of->unblocked_at = now;
      if (later->result && later->after.empty()) retirable_.push_back(later);
    }
    host.rooms.release(done, lost);
    if (done.part_of == nullptr) {
      if (!failed()) learn_from_copy(host, done, std::max(0.0, result.end - result.start));
      return;
    }
    batch& whole = *done.part_of;
    whole.end_item(done, result);
    if (whole.items.empty()) finish_batch(done.device, whole, now);
  }

  void finish_batch(std::size_t device, const batch& done, double now) {
    device_state& state = work_.host.devices[device];
    const task& job = work_.job(done.task);
    const fused_body* const fused = fused_body::of(job);
    if (failed() || (fused != nullptr && fused->was_cut_short())) {
      if (done.trial) work_.model(done.task).on[device].streams.drop_trial();
    } else if (done.skipped > 0) {  // Its time says nothing about its indices.
      count_busy_time(state, done, done.mean_duration);
      epoch_state_.mark_partly_run(done.task, done.indices.size() - done.skipped);
      count(device, done);
    } else {
      if (job.split) {
        learn_from_batch(work_, device, done, now, forecast_.of(device).queued);
      } else {
        learn_from_unsplit(work_, device, done, now);
        placer_.finished(device, done, now);
      }
      work_.records[done.task].thread_seconds += done.thread_seconds;
      epoch_state_.mark_finished(done.task, device, done.indices, now);
      count(device, done);
    }
    if (done.first_lane == 0) state.last_heard = now;
    if (!state.host_tasks_only && std::ranges::count(hungry_, device) == 0) hungry_.push_back(device);
    work_.host.recycle(device, done);
  }

  void count(std::size_t device, const batch& done) {
    const task& job = work_.job(done.task);
    device_report& counters = work_.host.devices[device].counters;
    const std::size_t indices = job.split ? done.indices.size() - done.skipped : job.fused_indices;
    indices_[device] += indices;
    counters.indices += indices;
    if (job.internal || job.opens) return;
    unsplit_[device] += std::max<std::size_t>(job.members.size(), 1);
    counters.items += done.width;
    counters.streams = std::max(counters.streams, done.trial ? 0 : done.width);
  }

  void pump(double now) {
    forecast_.set_time(now);
    thief_.forget_victims();
    // One device's batch may be what another's was waiting for.
    for (bool fed = true; fed;) {
      placer_.place_ready();
      std::erase_if(hungry_, [&](std::size_t device) { return !feeder_.hungry(device); });
      fed = false;
      for (const std::size_t device : hungry_) fed = (!epoch_state_.open.empty() && feeder_.feed(device)) || fed;
      const auto finds_work = [&](std::size_t device) { return find_work(device) && feeder_.feed(device); };
      fed = fed || (!epoch_state_.open.empty() && std::ranges::any_of(hungry_, finds_work));
    }
    if (epoch_over() && !epoch_state_.finished()) throw error("the dispatcher has stalled; this is a fault in yoke");
  }

  bool find_work(std::size_t device) {
    const auto off_limits = [&](const task_group& group) {
      return !group.pinned.empty() || balancers_[group.cohort].solo();
    };
    if (work_.rules().steal && thief_.steal_for(device, off_limits)) return has_stolen_ = true;
    return work_.rules().retune && prober_.probe(device);
  }

  schedule_context work_;
  share_costs costs_{work_};
  std::vector<balancer> balancers_;
  epoch_state epoch_state_{work_};
  forecast forecast_{work_, epoch_state_};
  issuer issuer_{work_};
  feeder feeder_{work_, epoch_state_, forecast_, issuer_};
  list_scheduler list_scheduler_{work_};
  placer placer_{work_, list_scheduler_, epoch_state_, forecast_, issuer_, feeder_};
  thief thief_{work_, epoch_state_, forecast_};
  prober prober_{work_, epoch_state_, thief_};

  std::size_t epochs_ = 0;
  bool has_stolen_ = false;
  std::vector<cohort_epoch> last_epochs_;
  std::vector<split_move> moves_;
  std::vector<std::uint64_t> host_writes_;
  std::vector<std::size_t> indices_;  // By device, in this epoch, as is the next.
  std::vector<std::size_t> unsplit_;
  std::vector<std::size_t> hungry_;  // Only a completion of its own can make a device want more.
  std::vector<claim> claims_;
  std::vector<command*> retirable_;
  std::exception_ptr failure_;
};

}  // namespace yoke::detail
