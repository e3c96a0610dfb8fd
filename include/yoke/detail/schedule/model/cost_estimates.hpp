#pragma once

#include <yoke/detail/schedule/model/exploration.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What every split task would cost on every device, timed there or not.
///
/// A task's time is taken to be its size over the device's speed, and both are fitted to the timings, each weighted by
/// its precision. A task without a timing is like its namesakes, or else streams its rows as fast as any task has.
class cost_estimates {
 public:
  struct estimate {
    double fixed = 0;  ///< Of each item.
    double whole = 0;  ///< Of all the task's work.
  };

  explicit cost_estimates(const schedule_context& context)
      : context_(&context),
        devices_(context.devices()),
        tasks_(context.graph.tasks.size()),
        cells_(tasks_.size() * devices_),
        exploration_(context) {
    std::map<std::string_view, std::size_t> kinds;
    for (const std::size_t id : context.split_tasks) {
      tasks_[id].kind = kinds.try_emplace(context.job(id).name, kinds.size()).first->second;
      tasks_[id].bytes = static_cast<double>(footprint_bytes(context.job(id), context.job(id).indices()));
    }
    kinds_.resize(kinds.size());
    for (const std::size_t id : context.split_tasks)
      kinds_[tasks_[id].kind].indices += static_cast<double>(context.job(id).size);
    guess_passes();
    std::map<double, std::vector<std::size_t>> by_rating;
    for (std::size_t device = 0; device < context.table().listed(); ++device)
      by_rating[context.device(device).traits.speed_hint].push_back(device);
    for (auto& [rating, equals] : by_rating) {
      if (equals.size() > 1) equally_rated_.push_back(std::move(equals));
    }
  }

  [[nodiscard]] const estimate& of(std::size_t id, std::size_t device) const { return cell_of(id, device).believed; }
  /// In an epoch, of any task.
  [[nodiscard]] double passes(std::size_t id) const { return tasks_[id].passes; }
  /// Equal for namesakes.
  [[nodiscard]] std::size_t kind_of(std::size_t id) const { return tasks_[id].kind; }
  /// It, or a namesake.
  [[nodiscard]] bool is_timed(std::size_t id) const { return kinds_[kind_of(id)].timed_indices > 0; }

  [[nodiscard]] bool knows_speed(std::size_t device) const {
    return context_->device(device).speed_weight >= weight_of(2 * tuning::forecast::reliable_error);
  }

  /// By the models as they are now.
  [[nodiscard]] bool is_reliable(std::size_t id, std::size_t device) const {
    return measure(id, device).error <= tuning::forecast::reliable_error;
  }

  /// The same. How far the estimates of a device's shares of the task and its namesakes are off, in an epoch.
  [[nodiscard]] double surprise(std::size_t id, std::size_t device) const {
    return error_of(id, device) * kinds_[kind_of(id)].indices / static_cast<double>(context_->job(id).size);
  }

  /// The most for any device, over all its shares.
  [[nodiscard]] double surprise() const {
    double most = 0;
    for (std::size_t device = 0; device < devices_; ++device) {
      double sum = 0;
      for (const std::size_t id : context_->split_tasks) sum += error_of(id, device);
      most = std::max(most, sum);
    }
    return most;
  }

  /// After an epoch, or a sampled pass.
  void note_passes() {
    for (std::size_t id = 0; id < tasks_.size(); ++id)
      tasks_[id].passes = static_cast<double>(context_->records[id].passes);
  }

  /// Takes in the timings since the last call. The devices' speeds go into `table`. `spare_seconds` is the time that
  /// the run can afford to lose on trying devices.
  void refresh(device_table& table, double spare_seconds = 0) {
    for (const std::size_t id : context_->split_tasks) read_models(id);
    const auto untimed = std::ranges::count(table.devices, 0.0, &device_state::speed_weight);
    // Sizes that are known come last, so that a change which all tasks share is put down to the device.
    for (int round = 0; round < 2; ++round) {
      for (const std::size_t id : context_->split_tasks) {
        if (!tasks_[id].was_sized) fit_size(id);
      }
      for (std::size_t device = 0; device < devices_; ++device) fit_speed(table.devices[device], device, round == 1);
    }
    if (std::ranges::count(table.devices, 0.0, &device_state::speed_weight) != untimed) scale_rated_speeds(table);
    for (const std::size_t id : context_->split_tasks) fit_size(id);
    fill_gaps();
    if (const std::optional<exploration::bonus> hoped = exploration_.choose(spare_seconds)) {
      for (const std::size_t id : context_->split_tasks)
        cells_[id * devices_ + hoped->device].believed.whole /= hoped->factor;
    }
  }

 private:
  struct measurement : estimate {
    double error = forever;  // Of `whole`, relative.
    double step = 0;         // The same, if an item's time rises in steps of its fixed cost, as on a GPU it may.
  };
  struct cell {
    estimate believed;
    measurement seen;
    double weight = 0;  // Zero unless `seen` is new, and says something.
    std::optional<std::size_t> timings;
  };
  struct task_facts {
    std::size_t kind = 0;
    double bytes = 0;
    double passes = 1;
    double size = 0;         // Seconds at a speed of 1. Zero until a timing shows it.
    double size_weight = 0;  // Of the timings behind that.
    bool was_sized = false;  // Well enough to judge a device by.
    bool compares = false;   // Its new timings can be set beside something.
  };
  struct kind {
    double indices = 0;
    double timed_indices = 0;
    double timed_size = 0;
  };

  static double weight_of(double error) { return 1 / (error * error); }
  [[nodiscard]] const cell& cell_of(std::size_t id, std::size_t device) const { return cells_[id * devices_ + device]; }
  [[nodiscard]] double speed(std::size_t device) const { return context_->device(device).speed; }

  void guess_passes() {
    for (std::size_t id = 0; id < tasks_.size(); ++id) {
      const task& job = context_->job(id);
      if (!job.opens || !job.opens->passes) continue;
      const std::size_t passes =
          std::min(*job.opens->passes, job.accesses.empty() ? SIZE_MAX : tuning::forecast::guessed_passes);
      const double outer = tasks_[id].passes;
      for (std::size_t inner = id + 1; inner <= context_->graph.tasks[id].other_end; ++inner)
        tasks_[inner].passes = std::min(outer * static_cast<double>(passes), static_cast<double>(SIZE_MAX));
    }
  }

  [[nodiscard]] measurement measure(std::size_t id, std::size_t device) const {
    const task_model& model = context_->model(id);
    const task_cost& cost = model.on[device];
    const double usual = context_->device(device).fixed_seconds();
    if (!cost.recent.known()) return {{usual, 0}};
    const double seconds = cost.recent.mean_seconds();
    const double fixed = cost.recent.separated() ? cost.fixed() : std::min(usual, seconds);
    const double net = std::max(seconds - fixed, 0.0);
    const double whole =
        cost.model_rate() * model.map.work(context_->job(id).indices()) * net / cost.recent.net(seconds);
    const double doubt = context_->table().timing_error * seconds + (cost.recent.separated() ? 0 : fixed);
    if (net <= (model.epochs == 0 ? cost.recent.jitter() : 0)) return {{fixed, whole}};
    return {{fixed, whole}, std::max(doubt / net, tuning::forecast::least_rate_error), fixed / net};
  }

  [[nodiscard]] double error_of(std::size_t id, std::size_t device) const {
    // A device whose speed is not known might deserve everything.
    const double part = knows_speed(device) ? static_cast<double>(context_->group(id).shares[device].size()) /
                                                  static_cast<double>(context_->job(id).size)
                                            : 1;
    const measurement seen = part > 0 ? measure(id, device) : measurement{};
    if (seen.error > tuning::forecast::useless_error) return 0;
    return passes(id) * part * std::max(std::abs(seen.whole - of(id, device).whole) - seen.error * seen.whole, 0.0);
  }

  void read_models(std::size_t id) {
    std::size_t new_timings = 0;
    for (std::size_t device = 0; device < devices_; ++device) {
      cell& own = cells_[id * devices_ + device];
      const std::size_t timings = context_->model(id).on[device].timings;
      const bool is_new = std::exchange(own.timings, timings) != timings;
      own.seen = measure(id, device);
      own.weight = is_new && own.seen.error <= tuning::forecast::useless_error ? weight_of(own.seen.error) : 0;
      new_timings += own.weight > 0 ? 1 : 0;
    }
    tasks_[id].was_sized = tasks_[id].size_weight >= weight_of(tuning::forecast::sizing_error);
    tasks_[id].compares = tasks_[id].was_sized || new_timings > 1;
  }

  /// Devices whose speeds are known count for more.
  void fit_size(std::size_t id) {
    double sum = 0;
    double timed = 0;
    double weights = 0;
    for (std::size_t device = 0; device < devices_; ++device) {
      const cell& own = cell_of(id, device);
      if (own.weight == 0) continue;
      const double trust = context_->device(device).speed_weight + weight_of(tuning::forecast::rated_speed_error);
      const double weight = 1 / (1 / own.weight + 1 / trust);
      sum += weight * std::log(own.seen.whole * speed(device));
      weights += weight;
      timed += own.weight;
    }
    if (weights == 0) return;
    tasks_[id].size = std::exp(sum / weights);
    tasks_[id].size_weight = std::max(tasks_[id].size_weight, timed);
  }

  void fit_speed(device_state& state, std::size_t device, bool is_final) const {
    double sum = 0;
    double weights = 0;
    for (const std::size_t id : context_->split_tasks) {
      const cell& own = cell_of(id, device);
      if (own.weight == 0 || !tasks_[id].compares) continue;
      sum += own.weight * std::log(tasks_[id].size / own.seen.whole / state.speed);
      weights += own.weight;
    }
    // New timings that are as good as the old replace them, since the speed may have changed.
    const double prior = std::max(state.speed_weight - weights, 0.0) + weight_of(tuning::forecast::rated_speed_error);
    state.speed *= std::exp(sum / (weights + prior));
    if (is_final)
      state.speed_weight = std::min(state.speed_weight + weights, weight_of(tuning::forecast::reliable_error));
  }

  /// Timings give only ratios. The ratings of the other devices are taken to err as those of the timed ones do on
  /// average.
  static void scale_rated_speeds(device_table& table) {
    double sum = 0;
    double count = 0;
    for (const device_state& each : table.devices) {
      if (each.speed_weight == 0) continue;
      sum += std::log(each.speed / each.traits.speed_hint);
      ++count;
    }
    for (device_state& each : table.devices) {
      if (each.speed_weight == 0) each.speed = each.traits.speed_hint * std::exp(sum / count);
    }
  }

  /// For a speed of 1.
  [[nodiscard]] double least_seconds_per_byte() const {
    double least = forever;
    for (const std::size_t id : context_->split_tasks) {
      if (tasks_[id].size > 0 && tasks_[id].bytes > 0) least = std::min(least, tasks_[id].size / tasks_[id].bytes);
    }
    const double best = std::ranges::max_element(context_->table().devices, {}, &device_state::speed)->speed;
    return is_forever(least) ? best / tuning::forecast::guessed_bytes_per_second : least;
  }

  void fill_gaps() {
    for (kind& each : kinds_) each = {each.indices};
    for (const std::size_t id : context_->split_tasks) {
      if (tasks_[id].size == 0) continue;
      kinds_[kind_of(id)].timed_indices += static_cast<double>(context_->job(id).size);
      kinds_[kind_of(id)].timed_size += tasks_[id].size;
    }
    const double per_byte = least_seconds_per_byte();
    for (const std::size_t id : context_->split_tasks) {
      const kind& alike = kinds_[kind_of(id)];
      double size = tasks_[id].size;
      if (size == 0 && is_timed(id))
        size = alike.timed_size * static_cast<double>(context_->job(id).size) / alike.timed_indices;
      if (size == 0) size = std::min(tasks_[id].bytes * per_byte, largest_unseen_size(id));
      for (std::size_t device = 0; device < devices_; ++device) {
        cell& own = cells_[id * devices_ + device];
        const double fitted = std::max(size / speed(device), least_seconds);
        own.believed = {own.seen.fixed, contradicts(id, own.seen, fitted) ? own.seen.whole : fitted};
      }
      pool_equals(id);
    }
  }

  /// Otherwise noise would seem to suit each task to another device, and all their rows would move.
  [[nodiscard]] bool contradicts(std::size_t id, const measurement& seen, double fitted) const {
    const double error = seen.error / std::sqrt(1 + static_cast<double>(context_->model(id).epochs));
    return seen.error <= tuning::forecast::reliable_error &&
           std::abs(std::log(seen.whole / fitted)) >= tuning::forecast::errors_to_contradict * error;
  }

  /// Devices with one rating are taken to be alike until their timings differ by more than their errors. Otherwise
  /// equal cards would trade rows over noise.
  void pool_equals(std::size_t id) {
    const double epochs = std::sqrt(1 + static_cast<double>(context_->model(id).epochs));
    // Captures are named, since nvcc and the host compiler order implicit ones differently.
    const auto error = [this, id, epochs](std::size_t device) {
      const measurement& seen = cell_of(id, device).seen;
      return std::min(seen.error + seen.step, tuning::forecast::most_pooled_error) / epochs;
    };
    for (const std::vector<std::size_t>& equals : equally_rated_) {
      double sum = 0;
      double weights = 0;
      for (const std::size_t device : equals) {
        sum += weight_of(error(device)) * of(id, device).whole;
        weights += weight_of(error(device));
      }
      const double mean = sum / weights;
      const auto agrees = [this, id, mean, &error](std::size_t device) {
        return std::abs(std::log(of(id, device).whole / mean)) <= tuning::planner::uncertainty_margin * error(device);
      };
      if (!std::ranges::all_of(equals, agrees)) continue;
      for (const std::size_t device : equals) cells_[id * devices_ + device].believed.whole = mean;
    }
  }

  /// An item that was too short to show a rate still bounds it.
  [[nodiscard]] double largest_unseen_size(std::size_t id) const {
    const task_model& model = context_->model(id);
    double largest = forever;
    for (std::size_t device = 0; device < devices_; ++device) {
      const cost_line& line = model.on[device].recent;
      if (!line.known()) continue;
      const double hidden =
          line.mean_seconds() - line.fixed() + 2 * context_->table().timing_error * line.mean_seconds();
      largest = std::min(largest, hidden / line.mean_work() * static_cast<double>(model.size()) * speed(device));
    }
    return largest;
  }

  static constexpr double least_seconds = 1e-12;

  const schedule_context* context_;
  std::size_t devices_;
  std::vector<task_facts> tasks_;
  std::vector<cell> cells_;  // By task, then device.
  exploration exploration_;
  std::vector<kind> kinds_;
  std::vector<std::vector<std::size_t>> equally_rated_;
};

}  // namespace yoke::detail
