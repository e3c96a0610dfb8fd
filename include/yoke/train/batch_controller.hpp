#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/control/change_detector.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/train/cost_survey.hpp>
#include <yoke/detail/train/device_pace.hpp>
#include <yoke/detail/train/goodput.hpp>
#include <yoke/detail/train/idle_watch.hpp>
#include <yoke/detail/train/local_batches.hpp>
#include <yoke/detail/train/noise_scale.hpp>
#include <yoke/detail/train/record.hpp>
#include <yoke/detail/train/size_grid.hpp>
#include <yoke/detail/train/steady_split.hpp>
#include <yoke/detail/tuning/training.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>
#include <yoke/train/batch_options.hpp>
#include <yoke/train/batch_shapes.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {
class batch_queue;
}  // namespace yoke::detail

namespace yoke::train {

/// Chooses the global batch, each device's part of it, and the factor on the learning rate. Numbers go in and numbers
/// come out, so it serves any synchronous training loop.
///
/// Its three regulators do not fight. The global batch goes by the devices' usual costs, so a straggler cannot move it.
/// Stragglers are judged by time per unit of work, and only at a size that the device has just had, so a change of
/// global batch cannot make one.
class batch_controller {
 public:
  explicit batch_controller(std::size_t devices, batch_options options = {},
                            rate_scaling scaling = rate_scaling::linear, batch_shapes shapes = {})
      : shapes_(detail::settled(shapes)),
        grid_{shapes_.multiple, shapes_.least},
        options_(detail::fitted(detail::settled(devices, std::move(options)), shapes_)),
        scaling_(scaling),
        base_(options_.base),
        batch_(std::min(options_.base, most_batch())),
        shares_(shapes_.change_seconds),
        paces_(devices),
        watches_(devices) {
    if (needs_surveys()) survey_.emplace(devices);
    plan_step();
  }

  /// The global batch of the next step.
  [[nodiscard]] std::size_t batch() const { return detail::total_of(next_); }

  /// Each device's part of it. A device may have none, unless the shapes have a least size.
  [[nodiscard]] const std::vector<std::size_t>& local_batches() const { return next_; }

  /// The same for fewer samples, as at the end of a pass.
  [[nodiscard]] std::vector<std::size_t> local_batches(std::size_t samples) const {
    if (samples > batch()) refuse(std::to_string(samples) + " samples exceed the batch, " + std::to_string(batch()));
    return grid_.shrunk(samples, next_);
  }

  /// What to multiply the base batch's learning rate by, in a step of so many samples.
  [[nodiscard]] double rate_factor(std::size_t samples) const {
    if (samples == 0) refuse("a step needs at least one sample");
    if (scaling_ == rate_scaling::none) return 1;
    const detail::own_arithmetic quietly;
    // A survey's large probe must not make the rate leap.
    const double gain =
        detail::step_gain(noise_scale(), base_, survey_ && samples == batch() ? std::min(samples, batch_) : samples);
    return scaling_ == rate_scaling::linear ? gain : std::sqrt(gain);
  }

  /// Zero until a few steps' gradients have been seen.
  [[nodiscard]] double noise_scale() const {
    const detail::own_arithmetic quietly;
    return noise_.value();
  }

  [[nodiscard]] bool straggling(std::size_t device) const {
    if (device >= devices()) refuse("there is no device " + std::to_string(device));
    return paces_[device].straggling();
  }

  /// The squared norms of the mean gradient of each part of a step's batch, and of the whole. The parts may be the
  /// devices' or any others, such as two halves. Fewer than two tell nothing.
  void observe_gradients(std::span<const std::size_t> samples, std::span<const double> squared_norms,
                         double whole_squared_norm) {
    const detail::own_arithmetic quietly;
    check_numbers("squared norm", samples, squared_norms, whole_squared_norm);
    if (const auto step = detail::estimate_noise(samples, squared_norms, whole_squared_norm)) noise_.observe(*step);
  }

  /// Ends a step, and plans the next. `seconds` are the devices' own, without waiting for each other.
  void observe_times(std::span<const std::size_t> samples, std::span<const double> seconds, double step_seconds) {
    if (samples.size() != devices())
      refuse("it needs a local batch for each of " + std::to_string(devices()) + " devices");
    const detail::own_arithmetic quietly;
    check_numbers("time", samples, seconds, step_seconds);
    const bool reshaped = meets_new_size(samples);
    if (std::exchange(cold_, false) || reshaped) return;  // Such a step loads or compiles code.

    std::vector<double> took(seconds.begin(), seconds.end());
    for (double& each : took) each = std::clamp(each, least_seconds, most_seconds);
    const double slowest = detail::slowest_of(samples, [&](std::size_t device, std::size_t) { return took[device]; });
    serial_seconds_.smooth(std::max(step_seconds - slowest, least_seconds));
    if (survey_) {
      continue_survey(samples, took);
    } else {
      follow_devices(samples, took, step_seconds);
      if (++steps_since_survey_ % detail::tuning::training::steps_between_batches == 0) reconsider_batch();
      if (survey_is_due()) survey_.emplace(devices());
    }
    plan_step();
  }

  /// What it has learnt, as bytes for a checkpoint.
  [[nodiscard]] std::string save() const {
    detail::record_writer out;
    out.count(format_version);
    out.count(base_);
    out.count(batch_);
    noise_.save(out);
    out.count(devices());
    for (const detail::device_pace& pace : paces_) pace.save(out);
    return out.bytes();
  }

  /// The options stay this controller's own, but for the base batch. Costs are dropped if the number of devices has
  /// changed, and are measured again in any case. After an error it is as it was.
  void load(std::string_view saved) {
    const detail::own_arithmetic quietly;
    detail::record_reader in(saved, "batch_controller: the saved state");
    if (in.count() != format_version) in.fail("its version is not " + std::to_string(format_version));
    batch_controller loaded(devices(), options_, scaling_, shapes_);
    loaded.base_ = in.count();
    if (loaded.base_ == 0) in.fail("its base batch is 0");
    loaded.batch_ = allowed_batch(in.count());
    loaded.noise_.load(in);
    std::vector<detail::device_pace> paces;
    for (auto left = in.count(); left > 0; --left) paces.emplace_back().load(in);
    in.expect_end();
    if (paces.size() == devices()) loaded.paces_ = std::move(paces);
    loaded.plan_afresh();
    *this = std::move(loaded);
  }

 private:
  friend class detail::batch_queue;

  static constexpr std::size_t format_version = 1;
  static constexpr double least_seconds = 1e-9;
  static constexpr double most_seconds = 1e9;

  [[noreturn]] static void refuse(const std::string& cause) { throw error("batch_controller: " + cause); }

  static void check_numbers(const char* what, std::span<const std::size_t> samples, std::span<const double> parts,
                            double whole) {
    if (parts.size() != samples.size()) refuse(std::string("it needs one ") + what + " for each part of the batch");
    const auto sound = [](double value) { return detail::is_finite(value) && value >= 0; };
    bool all_sound = sound(whole);
    for (std::size_t i = 0; i < parts.size(); ++i) all_sound = all_sound && (samples[i] == 0 || sound(parts[i]));
    if (!all_sound) refuse(std::string("a ") + what + " is negative or not finite");
  }

  [[nodiscard]] std::size_t devices() const { return paces_.size(); }
  [[nodiscard]] std::size_t most_batch() const {
    return std::min(options_.most, detail::total_of(options_.most_local));
  }

  [[nodiscard]] std::size_t allowed_batch(std::size_t batch) const {
    return grid_.above(std::clamp(batch, options_.least, most_batch()));
  }

  // Learning.

  bool meets_new_size(std::span<const std::size_t> samples) {
    if (shapes_.change_seconds == 0) return false;
    const std::size_t known = sizes_met_.size();
    for (std::size_t device = 0; device < devices(); ++device) sizes_met_.emplace(device, samples[device]);
    return sizes_met_.size() > known;
  }

  /// Limits on the grid, as measured. They are ignored if they would not hold the least batch.
  void limit_parts(std::vector<std::size_t> limits) {
    if (limits == options_.most_local || detail::total_of(limits) < options_.least) return;
    options_.most_local = std::move(limits);
    batch_ = allowed_batch(batch_);
    const auto fits = [&](const detail::local_batches& parts) {
      return std::ranges::equal(parts, options_.most_local, std::less_equal{});
    };
    shares_.forget_unless(fits);
    if (!fits(shares_.parts()) || !fits(next_)) plan_afresh();
  }

  void continue_survey(std::span<const std::size_t> samples, std::span<const double> seconds) {
    survey_->observe(samples, seconds);
    for (std::size_t device = 0; device < devices(); ++device) {
      if (samples[device] > 0 && !paces_[device].known()) paces_[device].anchor(samples[device], seconds[device]);
    }
    if (!survey_->over()) return;
    for (std::size_t device = 0; device < devices(); ++device) survey_->conclude(device, paces_[device]);
    survey_.reset();
    surveyed_batch_ = batch_;
    steps_since_survey_ = 0;
  }

  void follow_devices(std::span<const std::size_t> samples, std::span<const double> seconds, double step_seconds) {
    for (std::size_t device = 0; device < devices(); ++device) {
      if (samples[device] == 0) {
        watches_[device].sat_out(step_seconds);
        continue;
      }
      const auto was = watches_[device].worked(seconds[device]);
      if (was == detail::idle_watch::state::warm || !paces_[device].known()) {
        paces_[device].anchor(samples[device], seconds[device]);
      } else if (was == detail::idle_watch::state::working) {
        paces_[device].observe(samples[device], seconds[device]);
      }
    }
  }

  /// Fixed costs say which devices to leave out, and what a larger batch gains. Shares converge without them.
  [[nodiscard]] bool needs_surveys() const { return shapes_.least == 0 || options_.least < options_.most; }

  [[nodiscard]] bool survey_is_due() const {
    const bool old = shapes_.change_seconds == 0 && steps_since_survey_ >= detail::tuning::survey::interval_steps;
    const bool stale = old || batch_ >= detail::tuning::survey::batch_ratio * surveyed_batch_;
    return needs_surveys() && stale && std::ranges::none_of(paces_, &detail::device_pace::straggling);
  }

  // Deciding.

  /// A device that has never had a sample is taken to be like the first that has.
  [[nodiscard]] const detail::device_pace& pace_of(std::size_t device) const {
    if (paces_[device].known()) return paces_[device];
    return *std::ranges::find_if(paces_, &detail::device_pace::known);
  }

  [[nodiscard]] bool timed() const { return std::ranges::any_of(paces_, &detail::device_pace::known); }

  [[nodiscard]] double predicted(const detail::local_batches& parts) const {
    return detail::slowest_of(parts, [&](std::size_t device, std::size_t n) { return pace_of(device).seconds(n); });
  }

  [[nodiscard]] detail::local_batches divide(std::size_t samples, std::span<const std::size_t> limits) const {
    if (!options_.balance || !timed()) return grid_.even(samples, limits);
    return grid_.fastest(samples, limits,
                         [&](std::size_t device, std::size_t n) { return pace_of(device).seconds(n); });
  }

  void reconsider_batch() {
    if (options_.least == options_.most || !noise_.known() || !timed()) return;
    const auto usual = [&](std::size_t device, std::size_t n) { return pace_of(device).usual_seconds(n); };
    const auto step_seconds = [&](std::size_t samples) {
      const auto parts = options_.balance ? grid_.fastest(samples, options_.most_local, usual)
                                          : grid_.even(samples, options_.most_local);
      return serial_seconds_.level() + detail::slowest_of(parts, usual);
    };
    const auto goodput = [&](std::size_t wanted) {
      const std::size_t samples = allowed_batch(wanted);
      return detail::step_gain(noise_scale(), base_, samples) / step_seconds(samples);
    };
    const std::size_t better = allowed_batch(detail::better_batch(batch_, options_.least, most_batch(), goodput));
    // As for the split, a change waits until it would have paid for itself.
    const double since = detail::tuning::training::steps_between_batches * step_seconds(batch_);
    lost_seconds_ = better == batch_ ? 0 : lost_seconds_ + since * std::max(1 - goodput(batch_) / goodput(better), 0.0);
    if (lost_seconds_ < shapes_.change_seconds) return;
    lost_seconds_ = 0;
    batch_ = better;
  }

  void plan_afresh() {
    shares_.restart({});
    plan_step();
  }

  void plan_step() {
    detail::local_batches best = divide(batch_, options_.most_local);
    if (detail::total_of(shares_.parts()) != batch_) {
      shares_.restart(std::move(best));
    } else if (timed()) {
      shares_.consider(std::move(best), [&](const detail::local_batches& parts) { return predicted(parts); });
    }
    next_ = shares_.parts();
    if (!timed()) return;
    if (survey_) {
      if (!probe_by_shares() && (options_.balance || survey_->shrinks(0))) probe_by_batch();
    } else if (options_.balance) {
      revisit_idle_devices();
    }
  }

  /// Some devices get small parts, and the others make up for it. False when they cannot in reasonable time.
  bool probe_by_shares() {
    if (!options_.balance) return false;
    std::vector<std::size_t> limits = options_.most_local;
    for (std::size_t device = 0; device < devices(); ++device) {
      if (!survey_->shrinks(device)) continue;
      limits[device] = grid_.above(detail::divide_up(shares_.parts()[device], detail::tuning::survey::shrink_divisor));
    }
    detail::local_batches probe = divide(batch_, limits);
    if (probe.empty() || predicted(probe) > detail::tuning::survey::slowest_step * predicted(shares_.parts()))
      return false;
    next_ = std::move(probe);
    return true;
  }

  void probe_by_batch() {
    using detail::tuning::survey::batch_ratio;
    const std::size_t other =
        batch_ / batch_ratio >= options_.least ? batch_ / batch_ratio : std::min(batch_ratio * batch_, most_batch());
    next_ = divide(allowed_batch(other), options_.most_local);
  }

  /// A device without a share gets the smallest part now and then, since it may have recovered.
  void revisit_idle_devices() {
    for (std::size_t device = 0; device < devices(); ++device) {
      if (next_[device] > 0 || options_.most_local[device] == 0) continue;
      std::size_t& largest = *std::ranges::max_element(next_);
      const std::size_t trial = grid_.multiple;
      if (largest < 2 * trial || !watches_[device].wants_trial(pace_of(device).seconds(trial))) continue;
      largest -= trial;
      next_[device] = trial;
    }
  }

  batch_shapes shapes_;
  detail::size_grid grid_;
  batch_options options_;
  rate_scaling scaling_;
  std::size_t base_;  // A saved one comes back with the learning rate that was chosen for it.
  std::size_t batch_;
  detail::steady_split shares_;  // Of batch_.
  detail::local_batches next_;   // The same, but for probes.

  detail::noise_scale noise_;
  std::vector<detail::device_pace> paces_;
  std::vector<detail::idle_watch> watches_;
  detail::change_detector serial_seconds_;  // What a step takes beyond its slowest device.
  bool cold_ = true;
  std::set<std::pair<std::size_t, std::size_t>> sizes_met_;  // Each after its device.
  double lost_seconds_ = 0;                                  // By keeping batch_.

  std::optional<detail::cost_survey> survey_;
  std::size_t surveyed_batch_ = 0;
  std::size_t steps_since_survey_ = 0;
};

}  // namespace yoke::train

#include <yoke/detail/util/restore_macros.hpp>
