#pragma once

#include <yoke/detail/instruction/lowering.hpp>
#include <yoke/detail/schedule/batcher.hpp>
#include <yoke/detail/schedule/snapshot.hpp>
#include <yoke/detail/schedule/split/feeder.hpp>
#include <yoke/detail/schedule/split/prober.hpp>
#include <yoke/detail/schedule/split/work_stealer.hpp>
#include <yoke/detail/schedule/unsplit/placer.hpp>
#include <yoke/detail/schedule/unsplit/processor_queues.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The dispatcher's inner loop: asks the policies what each device should do next, and applies their choices, until
/// none has more. No choice made within an epoch takes effect anywhere else.
class issue_loop {
 public:
  issue_loop(schedule_context& context, epoch_state& epoch, device_outlooks& outlooks, const list_scheduler& schedule,
             processor_queues& queues, lowering& lowerer)
      : context_(&context),
        epoch_(&epoch),
        outlooks_(&outlooks),
        schedule_(&schedule),
        queues_(&queues),
        batcher_(context, outlooks, lowerer) {}

  [[nodiscard]] double wake_at() const { return placer_.wake_at(); }
  /// In this epoch, or between epochs in the last: the sum of the parts of their groups that the steals have taken.
  [[nodiscard]] double stolen_part() const { return stolen_part_; }

  /// Something could not be issued for lack of it.
  [[nodiscard]] bool waits_for_memory() const { return waits_for_memory_; }

  void begin_epoch() {
    stolen_part_ = 0;
    hungry_.resize(context_->table().listed());
    std::iota(hungry_.begin(), hungry_.end(), std::size_t{0});
  }

  /// Only a completion of its own can make a device want more.
  void note_completion(std::size_t device) {
    if (!context_->device(device).host_tasks_only && std::ranges::count(hungry_, device) == 0)
      hungry_.push_back(device);
  }

  void issue_ready(double now) {
    outlooks_->set_time(now);
    waits_for_memory_ = false;
    // One device's batch may be what another's was waiting for.
    for (bool fed = true; fed;) {
      place_unsplit();
      std::erase_if(hungry_, [&](std::size_t device) { return !feeder_.hungry(device); });
      fed = false;
      for (const std::size_t device : hungry_) fed = (!epoch_->open.empty() && feed(device)) || fed;
      const auto finds_work = [&](std::size_t device) { return find_work(device) && feed(device); };
      fed = fed || (!epoch_->open.empty() && std::ranges::any_of(hungry_, finds_work));
    }
  }

  /// When nothing is in flight: nobody would take the work of the devices that other runs keep busy, so it has to queue
  /// there. Returns whether there is any.
  bool join_backlogs() {
    bool is_any = false;
    for (std::size_t device = 0; device < context_->devices() && !epoch_->open.empty(); ++device) {
      is_any = std::exchange(context_->device(device).backlog, 0.0) > outlooks_->now() || is_any;
    }
    return is_any;
  }

 private:
  // Split tasks.

  /// Issues one batch. False when nothing in the device's queues can start.
  bool feed(std::size_t device) {
    blocked_.clear();
    if (context_->learnt().epochs == 0) copy_namesakes(device);
    while (const std::optional<batch_choice> choice = feeder_.choose(device, blocked_)) {
      if (apply(*choice)) return true;
      blocked_.push_back(choice->task);
    }
    return false;
  }

  void copy_namesakes(std::size_t device) {
    for (const std::size_t id : epoch_->lookahead()) {
      task_cost& cost = context_->model(id).on[device];
      if (cost.timings > 0 || cost.rate.known() || context_->namesakes[id] == no_task) continue;
      const task_cost& known = context_->model(context_->namesakes[id]).on[device];
      if (known.has_rate() && known.recent.separated()) cost.start_like(known);
    }
  }

  /// False when its memory is not free yet.
  bool apply(const batch_choice& choice) {
    const auto [room, made] = batcher_.issue(choice);
    waits_for_memory_ = waits_for_memory_ || room == reservation::after_a_completion;
    if (room == reservation::after_a_completion) return false;
    if (room == reservation::never) return apply_instead_of(choice);

    task_cost& cost = context_->model(choice.task).on[choice.device];
    made->trial = choice.trial && made->width == choice.width;
    if (made->trial) cost.streams.start_trial();
    if (cost.small_probes > 0) --cost.small_probes;
    if (choice.link_rate) epoch_->tasks[choice.task].queues[choice.device].link_rate = *choice.link_rate;
    if (context_->device(choice.device).has_memory()) {
      const std::size_t bytes = context_->guest_bytes(choice.task, choice.device, made->indices);
      context_->table().memories.keep_free(choice.device, 2 * bytes);
    }
    epoch_->mark_issued(choice.task, choice.queue, made->indices);
    return true;
  }

  bool apply_instead_of(const batch_choice& unfit) {
    if (const std::optional<batch_choice> half = feeder_.halved(unfit)) return apply(*half);
    const std::optional<hand_off> moved = feeder_.elsewhere(unfit);
    if (!moved) batcher_.fail_for_memory(unfit.task, unfit.device, unfit.indices);
    epoch_->hand_over(unfit.task, unfit.queue, moved->to, moved->indices, true);
    outlooks_->set_time(outlooks_->now());
    return true;
  }

  bool find_work(std::size_t device) {
    if (const auto choice = context_->rules().steal ? stealer_.choose(device) : std::nullopt) {
      apply(*choice);
      stolen_part_ += static_cast<double>(choice->indices.size()) /
                      static_cast<double>(context_->layout.groups[choice->group].size);
      return true;
    }
    const auto probe = context_->rules().retune ? choose_probe(state_, stealer_, device) : std::nullopt;
    if (!probe) return false;
    apply(*probe);
    context_->layout.groups[probe->group].probed_at[device] = context_->seconds_run;
    return true;
  }

  void apply(const steal& choice) {
    for (const std::size_t id : epoch_->lookahead()) {
      if (context_->layout.group_of[id] == choice.group)
        epoch_->hand_over(id, choice.victim, choice.thief, choice.indices);
    }
    ++context_->device(choice.thief).counters.steals;
    outlooks_->invalidate(choice.victim, choice.thief);
  }

  // Unsplit tasks.

  void place_unsplit() {
    queues_->mark_ready(epoch_->ready);
    epoch_->ready.clear();
    if (!queues_->any_waiting() && !queues_->issues_early()) return;
    queues_->note_overdue(outlooks_->now());
    // A task that is queued early may be what another was waiting for.
    for (bool issued = true; issued;) {
      issued = false;
      for (std::size_t own = 0; own < queues_->size(); ++own) {
        const std::optional<task_choice> choice = placer_.choose(own);
        issued = (choice && apply(*choice)) || issued;
      }
    }
    for (std::size_t thief = 0; thief < queues_->size(); ++thief) {
      const std::optional<task_choice> choice = placer_.choose_steal(thief);
      if (!choice || !apply(*choice)) continue;
      const std::size_t planned = schedule_->processors()[schedule_->places[choice->task].processor].device;
      if (planned != choice->device) ++context_->device(choice->device).counters.steals;
    }
  }

  /// False when its memory is not free yet.
  bool apply(const task_choice& choice) {
    after_.clear();
    if (!queues_->is_waiting(choice.task)) {
      queues_->for_each_running_before(
          choice.task, [&](std::size_t /*where*/, const running_task& earlier) { after_.push_back(earlier.item); });
    }
    const auto [room, made] = batcher_.issue(choice, after_);
    waits_for_memory_ = waits_for_memory_ || room == reservation::after_a_completion;
    if (room == reservation::after_a_completion) return false;
    if (room == reservation::never) {
      const std::optional<task_choice> instead = placer_.in_host_memory(choice.task);
      if (!instead) batcher_.fail_for_memory(choice.task, choice.device, {0, 1});
      return apply(*instead);
    }
    task_start& start = context_->starts[choice.task];
    if (start.device != choice.device) ++context_->explorations;
    start = {++context_->tasks_started, choice.device, choice.lane};
    epoch_->mark_issued(choice.task);
    queues_->mark_issued(*epoch_, choice.processor, {choice.task, made->items.front(), choice.seconds}, choice.start,
                         outlooks_->now());
    return true;
  }

  schedule_context* context_;
  epoch_state* epoch_;
  device_outlooks* outlooks_;
  const list_scheduler* schedule_;
  processor_queues* queues_;
  batcher batcher_;

  snapshot state_{context_, epoch_, outlooks_};
  feeder feeder_{state_};
  work_stealer stealer_{state_};
  placer placer_{state_, *schedule_, *queues_};

  double stolen_part_ = 0;
  bool waits_for_memory_ = false;
  std::vector<std::size_t> hungry_;
  std::vector<std::size_t> blocked_;  // This and the next are kept for their capacity.
  std::vector<command*> after_;
};

}  // namespace yoke::detail
