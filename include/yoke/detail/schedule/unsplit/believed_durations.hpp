#pragma once

#include <yoke/detail/control/duration_guess.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What each unsplit task would take on each device, without copies, timed there or not. Tasks go by their ranks.
class believed_durations {
 public:
  explicit believed_durations(const schedule_context& context) : context_(&context) {}

  /// By rank, then device.
  [[nodiscard]] const std::vector<float>& all() const { return seconds_; }
  [[nodiscard]] double seconds(std::size_t rank, std::size_t device) const {
    return seconds_[rank * context_->devices() + device];
  }
  /// The part of seconds() that is only caution, for a task of a kind that has never been timed.
  [[nodiscard]] double margin(std::size_t rank, std::size_t device) const {
    return margins_.empty() ? 0 : margins_[rank * context_->devices() + device];
  }
  /// On some device.
  [[nodiscard]] bool is_timed(std::size_t rank) const { return timed_[rank]; }
  /// Some task has been.
  [[nodiscard]] bool is_timed_on(std::size_t device) const { return timed_on_[device]; }
  [[nodiscard]] bool all_timed() const { return all_timed_; }
  /// It has namesakes, and none of them has been timed there.
  [[nodiscard]] bool is_guessed(std::size_t rank, std::size_t device) const {
    return is_guessed_[kinds_[rank] * context_->devices() + device];
  }

  /// Takes in the timings so far. The network gets the devices' speeds, and what each try may save in an epoch.
  void refresh(task_network& network) {
    if (kinds_.empty()) list_kinds(network);
    read_timings(network);
    network.values.assign(seconds_.size(), 0);
    duration_guesser::fill(seconds_, kinds_, first_speeds(), first_guesses(network), context_->rules().retune ? 1 : 0,
                           network.values);
    add_margins();
    set_speed_parts(network);
  }

 private:
  [[nodiscard]] const task& job_at(std::size_t rank) const { return context_->job(context_->graph.order[rank]); }

  void list_kinds(const task_network& network) {
    std::map<std::pair<std::string_view, std::size_t>, std::size_t> numbers;
    std::vector<std::size_t> kinds(network.tasks());
    for (std::size_t rank = 0; context_->devices() > 1 && rank < kinds.size(); ++rank) {
      const std::size_t bytes = network.placed[rank] ? footprint_bytes(job_at(rank), {0, 1}) : 0;
      kinds[rank] = numbers.try_emplace({job_at(rank).name, bytes}, numbers.size()).first->second;
    }
    kinds_ = std::move(kinds);
  }

  void read_timings(const task_network& network) {
    const std::size_t devices = context_->devices();
    seconds_.assign(network.tasks() * devices, 0);
    timed_.assign(network.tasks(), false);
    timed_on_.assign(devices, false);
    is_guessed_.assign((std::ranges::max(kinds_) + 1) * devices, false);
    std::vector<std::size_t> kind_sizes(is_guessed_.size() / devices);
    for (const std::size_t kind : kinds_) {
      if (++kind_sizes[kind] == 2)
        std::fill_n(is_guessed_.begin() + static_cast<std::ptrdiff_t>(kind * devices), devices, true);
    }
    all_timed_ = true;
    for (std::size_t rank = 0; rank < network.tasks(); ++rank) {
      if (!network.placed[rank]) continue;
      const planned_task& planned = context_->graph.tasks[context_->graph.order[rank]];
      for (std::size_t device = 0; device < devices; ++device) {
        const double known = context_->learnt().durations().seconds(planned.origin, device);
        seconds_[rank * devices + device] = static_cast<float>(known);
        timed_[rank] = timed_[rank] || known > 0;
        timed_on_[device] = timed_on_[device] || known > 0;
        if (known > 0) is_guessed_[kinds_[rank] * devices + device] = false;
      }
      all_timed_ = all_timed_ && (timed_[rank] || planned.in_loop);
    }
  }

  /// A guess that is too long would spread rows that are then hard to gather.
  [[nodiscard]] std::vector<float> first_guesses(const task_network& network) const {
    std::vector<float> guesses(network.tasks(), tuning::durations::first_guess);
    for (std::size_t rank = 0; rank < guesses.size(); ++rank) {
      if (!network.placed[rank] || timed_[rank] || network.uses_of(rank).empty()) continue;
      const auto bytes = static_cast<double>(footprint_bytes(job_at(rank), {0, 1}));
      guesses[rank] = static_cast<float>(tuning::forecast::usual_fixed_seconds +
                                         bytes / tuning::forecast::guessed_bytes_per_second);
    }
    return guesses;
  }

  void add_margins() {
    const std::size_t devices = context_->devices();
    std::vector<bool> is_kind_timed(is_guessed_.size() / devices);
    for (std::size_t rank = 0; rank < kinds_.size(); ++rank) {
      if (timed_[rank]) is_kind_timed[kinds_[rank]] = true;
    }
    margins_.clear();
    for (std::size_t rank = 0; rank < kinds_.size(); ++rank) {
      if (is_kind_timed[kinds_[rank]]) continue;
      const std::span<float> guesses = std::span(seconds_).subspan(rank * devices, devices);
      const double safe = tuning::durations::safe_slowdown * std::ranges::min(guesses);
      for (std::size_t device = 0; device < devices; ++device) {
        if (guesses[device] <= safe) continue;
        const auto extra = static_cast<float>((tuning::durations::weight_of_excess - 1) * (guesses[device] - safe));
        margins_.resize(seconds_.size());
        margins_[rank * devices + device] = extra;
        guesses[device] += extra;
      }
    }
  }

  /// Of one lane of each device.
  [[nodiscard]] std::vector<double> first_speeds() const {
    std::vector<double> speeds = context_->learnt().unsplit_speeds;
    for (std::size_t device = speeds.size(); device < context_->devices(); ++device) {
      const device_state& state = context_->device(device);
      speeds.push_back(state.speed / static_cast<double>(state.traits.task_lanes));
    }
    return speeds;
  }

  void set_speed_parts(task_network& network) const {
    std::vector<double>& parts = network.speed_parts;
    parts.assign(context_->devices(), 0);
    for (std::size_t cell = 0; cell < seconds_.size(); ++cell) parts[cell % parts.size()] += seconds_[cell];
    double total = 0;
    for (const processor& each : network.processors) total += 1 / std::max(parts[each.device], 1e-12);
    for (double& each : parts) each = 1 / std::max(each, 1e-12) / total;
  }

  const schedule_context* context_;
  std::vector<float> seconds_;
  std::vector<float> margins_;  // Empty when all are zero.
  std::vector<bool> timed_;
  std::vector<bool> timed_on_;  // By device.
  bool all_timed_ = false;
  std::vector<std::size_t> kinds_;  // Equal for namesakes with as many bytes.
  std::vector<bool> is_guessed_;    // By kind, then device.
};

}  // namespace yoke::detail
