#pragma once

#include <yoke/detail/control/deferred_schedule.hpp>
#include <yoke/detail/control/schedule_search.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/unsplit/device_probes.hpp>
#include <yoke/detail/schedule/unsplit/network_builder.hpp>
#include <yoke/detail/schedule/unsplit/schedule_prefetch.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/streams.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Plans where the unsplit tasks run, and in what order, from what they have cost. It goes on looking for a better plan
/// between epochs, for a small part of the time that those take.
class list_scheduler {
 public:
  struct place {
    std::uint32_t processor = task_network::nowhere;
    std::uint32_t position = 0;  ///< Among all the tasks, by planned start.
  };

  std::vector<place> places;                            ///< By task.
  std::vector<std::size_t> by_position;                 ///< The tasks.
  std::vector<std::vector<std::size_t>> planned_queue;  ///< The same for each processor.

  list_scheduler(const schedule_context& context, prefetcher& uploads)
      : context_(&context), prefetch_(context, network_, builder_, uploads) {
    for (std::size_t id = 0; id < context.graph.tasks.size(); ++id) {
      has_tasks_ = has_tasks_ || is_placed(id);
      has_choices_ = has_choices_ || (is_placed(id) && !context.job(id).host_only &&
                                      std::ranges::count(context.layout.allowed[id], true) > 1);
      has_loops_ = has_loops_ || context.graph.tasks[id].in_loop;
    }
    if (has_tasks_) builder_.build();
  }

  [[nodiscard]] bool has_tasks() const { return has_tasks_; }
  /// Some of them may run on more than one device.
  [[nodiscard]] bool has_choices() const { return has_choices_; }
  [[nodiscard]] bool has_loops() const { return has_loops_; }
  [[nodiscard]] const std::vector<processor>& processors() const { return network_.processors; }
  [[nodiscard]] double epoch_seconds() const { return search_.best().seconds; }
  /// Of this epoch, on the dynamic path.
  [[nodiscard]] double forecast_end() const { return move_seconds_ + epoch_seconds(); }
  /// On some device, so a search is due.
  [[nodiscard]] bool has_prefetch_ended() const { return prefetch_.has_ended(); }
  /// Whether the plan covers all that the devices will do, with durations to go by.
  [[nodiscard]] bool complete() const {
    return builder_.durations().all_timed() && !has_loops_ && context_->split_tasks.empty();
  }
  [[nodiscard]] bool timed(std::size_t id) const { return builder_.durations().is_timed(rank_of(id)); }
  [[nodiscard]] double seconds(std::size_t id, std::size_t device) const {
    return builder_.durations().seconds(rank_of(id), device);
  }

  /// Of one lane of each device, going by all the tasks. Empty until they have been estimated.
  [[nodiscard]] const std::vector<double>& speeds() const { return network_.speed_parts; }

  /// Of an unsplit task. Before the first schedule, the last that may run it, which is the host if that may.
  [[nodiscard]] std::size_t device_of(std::size_t id) const {
    if (!is_placed(id)) return 0;
    if (!places.empty()) return processors()[places[id].processor].device;
    const std::vector<bool>& allowed = context_->layout.allowed[id];
    std::size_t last = allowed.size() - 1;
    while (!allowed[last]) --last;
    return last;
  }

  /// Of a dynamic epoch, or of a replayed window.
  void count_time(double seconds, bool was_dynamic) {
    probes_.earn(seconds);
    if (!was_dynamic) return;
    shortest_epoch_ = std::min(shortest_epoch_, seconds);
    planning_seconds_ += tuning::search::time_for_planning * seconds;
  }

  /// Returns whether search() is due. The clock has no say, so the same timings give the same plans.
  bool begin_epoch() {
    move_seconds_ = 0;
    const bool overdue = is_probing_ || has_prefetch_ended() || epochs_ == 0 || std::has_single_bit(epochs_);
    ++epochs_;
    const bool heeds_backlogs = context_->table().knows_backlogs && has_choices_ && context_->rules().retune &&
                                network_.tasks() <= tuning::jobs::most_tasks_to_reschedule;
    const bool has_news = std::exchange(heeded_backlogs_, heeds_backlogs) || heeds_backlogs;
    return has_tasks_ && (overdue || has_news || affordable_tries() >= tuning::search::fewest_tries);
  }

  void search() {
    builder_.estimate(shortest_epoch_);
    const bool has_probed = std::exchange(is_probing_, false);
    const bool may_probe = context_->rules().retune && !planned_queue.empty();
    if (has_probed || has_prefetch_ended()) {
      search_.note_news();
      later_.note_news();
    }
    const bool searching =
        builder_.durations().all_timed() && processors().size() > 1 && search_.fruitless() < tuning::search::patience;
    const double spare_tries =
        std::clamp(affordable_tries() - tuning::search::tries_for_estimating, 1.0, tuning::search::most_tries);
    const std::size_t tries = searching ? static_cast<std::size_t>(spare_tries) : 1;
    planning_seconds_ = 0;
    if (improve(tries) || has_probed) adopt(search_.best());
    if (may_probe) add_probe(has_probed);
  }

  /// Whether the first timing of a task on a device should be heeded within the epoch, since it tells of namesakes that
  /// have yet to fetch their rows.
  [[nodiscard]] bool is_news(std::size_t id, std::size_t device) const {
    return has_choices_ && context_->rules().retune && !network_.residents.empty() &&
           builder_.durations().is_guessed(rank_of(id), device) &&
           revisions_ < tuning::search::revisions_per_device * context_->devices();
  }

  /// Within an epoch. Returns whether the places have changed.
  bool revise() {
    ++revisions_;
    builder_.estimate(shortest_epoch_);
    const bool has_changed = improve(1);
    if (has_changed) adopt(search_.best());
    return has_changed;
  }

  [[nodiscard]] single_device_forecast alone() const {
    const auto [device, seconds] = search_.alone();
    return complete() && device != task_network::nowhere ? single_device_forecast{device, seconds}
                                                         : single_device_forecast{};
  }

 private:
  [[nodiscard]] double affordable_tries() const {
    const auto choices = static_cast<double>((network_.tasks() + network_.inputs.size() + 2 * network_.uses.size()) *
                                             processors().size());
    return planning_seconds_ /
           (tuning::search::seconds_per_try + tuning::search::seconds_per_task * static_cast<double>(network_.tasks()) +
            tuning::search::seconds_per_choice * choices);
  }

  [[nodiscard]] bool is_placed(std::size_t id) const { return !context_->job(id).split && context_->job(id).size > 0; }
  [[nodiscard]] std::size_t rank_of(std::size_t id) const { return context_->graph.tasks[id].rank; }

  [[nodiscard]] bool is_used(std::size_t device) const {
    for (std::size_t each = 0; each < planned_queue.size(); ++each) {
      if (processors()[each].device == device && !planned_queue[each].empty()) return true;
    }
    return false;
  }

  /// Returns whether the best schedule has changed.
  bool improve(std::size_t tries) {
    const list_schedule* const awaited = later_.best();
    later_.plan(prefetch_.idle_devices(search_.best()), search_.best());
    bool has_changed = search_.improve(later_.meanwhile(), tries);
    if (awaited != nullptr) has_changed = search_.consider(later_.meanwhile(), *awaited) || has_changed;
    move_seconds_ = search_.best().move_seconds;
    prefetch_.aim(search_.best(), later_, probes_);
    return has_changed;
  }

  /// The other tasks stay where they are, since a probe lasts one epoch.
  void add_probe(bool has_just_probed) {
    std::optional<probe> chosen;
    const auto is_awaited = [this](const probe& each) { return prefetch_.is_awaited(each); };
    if (complete()) chosen = probes_.for_untimed(context_->learnt().future.sure_seconds(epoch_seconds()), is_awaited);
    if (!chosen && !has_just_probed) {
      probed_ = (probed_ + 1) % context_->devices();
      if (!is_used(probed_)) chosen = probes_.for_unused(probed_);
    }
    if (!chosen) return;
    list_schedule probing = search_.best();
    const auto there = std::ranges::find(processors(), chosen->device, &processor::device);
    probing.entries[chosen->rank].processor = static_cast<std::uint32_t>(there - processors().begin());
    adopt(probing);
    is_probing_ = true;
  }

  void adopt(const list_schedule& chosen) {
    places.resize(network_.tasks());
    by_position.clear();
    planned_queue.assign(processors().size(), {});
    for (const std::uint32_t rank : chosen.by_start()) {
      const std::size_t id = context_->graph.order[rank];
      places[id] = {chosen.entries[rank].processor, static_cast<std::uint32_t>(by_position.size())};
      by_position.push_back(id);
      if (network_.placed[rank]) planned_queue[places[id].processor].push_back(id);
    }
  }

  const schedule_context* context_;
  task_network network_;
  network_builder builder_{*context_, network_};
  deferred_schedule later_{network_};
  device_probes probes_{network_, builder_.durations(), later_};
  schedule_prefetch prefetch_;
  schedule_search search_;
  bool has_tasks_ = false;
  bool has_choices_ = false;
  bool has_loops_ = false;
  bool is_probing_ = false;  // The plan has a probe, which the next must take back.
  bool heeded_backlogs_ = false;
  std::size_t epochs_ = 0;
  std::size_t revisions_ = 0;
  std::size_t probed_ = 0;
  double shortest_epoch_ = forever;
  double planning_seconds_ = 0;
  double move_seconds_ = 0;  // In this epoch.
};

}  // namespace yoke::detail
