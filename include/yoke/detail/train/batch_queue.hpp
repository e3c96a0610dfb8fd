#pragma once

#include <yoke/detail/train/local_batches.hpp>
#include <yoke/detail/train/size_grid.hpp>
#include <yoke/detail/tuning/training.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>
#include <yoke/train/batch_controller.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

struct pass_position {
  std::size_t passes = 0;
  std::size_t samples = 0;  ///< Used in the current pass.
};

struct planned_batch {
  pass_position start;
  pass_position end;
  local_batches parts;
  double rate_factor = 1;
  bool is_probe = false;  ///< A survey is waiting for its times.
};

/// What one device measured of one batch. Zero means that it did not.
struct batch_measurement {
  double own_seconds = 0;
  double wait_seconds = 0;  ///< For the gradients to be combined.
  double own_squared_norm = 0;
  double whole_squared_norm = 0;
  double resting_bytes = 0;  ///< In use before the batch.
  double peak_bytes = 0;
  double capacity_bytes = 0;
};

/// The batches of pass after pass over a data set, for a loader that asks for them before the earlier ones have run.
/// Every device gets a part of every batch. Queues that get the same calls make the same plans.
class batch_queue {
 public:
  batch_queue(std::size_t devices, std::size_t samples, bool drops_last, const train::batch_options& options,
              train::rate_scaling scaling, train::batch_shapes shapes)
      : controller_(devices, options, scaling, with_a_sample(shapes)),
        samples_(samples),
        drops_last_(drops_last),
        fewest_(devices * controller_.grid_.least),
        stated_limits_(controller_.options_.most_local) {
    if (const std::size_t needed = drops_last ? controller_.options_.most : fewest_; samples < needed)
      refuse(std::to_string(samples) + " samples are too few for a batch of " + std::to_string(needed));
    // The last batch of a pass may have to take in a rest that is too small to divide.
    std::size_t held = 0;
    for (const std::size_t limit : options.most_local)
      held += round_down(std::min(limit, largest_batch), controller_.grid_.multiple);
    if (!drops_last && !options.most_local.empty() && held < 2 * fewest_ - 1)
      refuse("unless the last batch is dropped, the devices must hold twice their least sizes");
    room_ = options.most_local.empty() ? local_batches(devices, largest_batch) : options.most_local;
    for (std::size_t& limit : room_) limit = round_down(std::min(limit, largest_batch), controller_.grid_.multiple);
  }

  [[nodiscard]] const train::batch_controller& controller() const { return controller_; }

  /// Of the next batch to be planned, but for probes and the end of a pass.
  [[nodiscard]] const local_batches& shares() const { return controller_.shares_.parts(); }

  /// Batches are numbered from 0. Plans any that are missing up to this one, from what has been observed so far.
  const planned_batch& at(std::size_t number) {
    if (number < observed_) refuse("batch " + std::to_string(number) + " is over");
    while (observed_ + planned_.size() <= number) plan_next();
    return planned_[number - observed_];
  }

  /// In a whole pass, if the global batch stays as it is.
  [[nodiscard]] std::size_t batches_in_a_pass() const {
    const std::size_t batch = total_of(shares());
    if (drops_last_ || samples_ % batch == 0) return samples_ / batch;
    if (samples_ < batch) return 1;
    const std::size_t last_two = batch + samples_ % batch;
    return samples_ / batch + (size_for(last_two, batch) == last_two ? 0 : 1);
  }

  /// Of the oldest batch that has not been observed. Gradients that are not finite, as in a skipped step, are ignored.
  void observe(std::span<const batch_measurement> devices) {
    if (planned_.empty() || devices.size() != stated_limits_.size())
      refuse("it needs a planned batch, and a measurement from each device");
    const planned_batch batch = std::move(planned_.front());
    planned_.pop_front();
    ++observed_;
    observe_memory(batch.parts, devices);
    observe_gradients(batch.parts, devices);
    if (controller_.survey_ && !batch.is_probe) return;
    const std::vector<double> seconds = each(devices, &batch_measurement::own_seconds);
    // The device that came last has waited only for the combining itself.
    const double combining = std::ranges::min(each(devices, &batch_measurement::wait_seconds));
    controller_.observe_times(batch.parts, seconds, std::ranges::max(seconds) + combining);
  }

  /// Forgets its plans, and numbers the batches from 0 again. After an error it is as it was.
  void resume(pass_position from, std::string_view saved_controller) {
    if (from.samples >= samples_) refuse("the saved position is past the end of the data set");
    controller_.load(saved_controller);
    // More devices than before may need a few samples twice.
    next_ = {from.passes, std::min(from.samples, samples_ - fewest_)};
    if (is_spent(next_.samples)) next_ = {from.passes + 1, 0};
    planned_.clear();
    observed_ = 0;
  }

 private:
  [[noreturn]] static void refuse(const std::string& cause) { throw error("batches: " + cause); }

  static train::batch_shapes with_a_sample(train::batch_shapes shapes) {
    shapes.least = std::max<std::size_t>(shapes.least, 1);
    return shapes;
  }

  static std::vector<double> each(std::span<const batch_measurement> devices, double batch_measurement::* field) {
    std::vector<double> values(devices.size());
    std::ranges::transform(devices, values.begin(), [field](const batch_measurement& one) { return one.*field; });
    return values;
  }

  [[nodiscard]] bool is_spent(std::size_t used) const {
    return used == samples_ || (drops_last_ && samples_ - used < total_of(shares()));
  }

  /// Batches stay whole for as long as they can, since each other size is another shape.
  [[nodiscard]] std::size_t size_for(std::size_t left, std::size_t batch) const {
    if (left <= batch) return left;
    if (drops_last_ || left - batch >= fewest_) return batch;
    return left >= 2 * fewest_ ? round_down(left - fewest_, controller_.grid_.multiple) : left;
  }

  void plan_next() {
    const std::size_t left = samples_ - next_.samples;
    // A survey goes on only when it has a probe's times, so one probe at a time is enough.
    const bool probes = controller_.survey_ && std::ranges::none_of(planned_, &planned_batch::is_probe);
    local_batches parts = probes ? controller_.local_batches() : shares();
    const std::size_t size = size_for(left, total_of(parts));
    const size_grid& grid = controller_.grid_;
    if (size > total_of(parts)) parts = grid.even(grid.above(size), room_);
    if (size < total_of(parts)) parts = grid.shrunk(size, parts);

    const pass_position start = next_;
    next_.samples += size;
    if (is_spent(next_.samples)) next_ = {start.passes + 1, 0};
    planned_.push_back({start, next_, std::move(parts), controller_.rate_factor(size), probes});
  }

  void observe_gradients(const local_batches& parts, std::span<const batch_measurement> devices) {
    const std::vector<double> squares = each(devices, &batch_measurement::own_squared_norm);
    const double whole = devices.front().whole_squared_norm;
    const auto finite = [](double square) { return is_finite(square); };
    if (finite(whole) && whole > 0 && std::ranges::all_of(squares, finite))
      controller_.observe_gradients(parts, squares, whole);
  }

  /// All that a batch adds is put down to its samples, which errs on the safe side.
  void observe_memory(const local_batches& parts, std::span<const batch_measurement> devices) {
    local_batches limits = controller_.options_.most_local;
    for (std::size_t device = 0; device < devices.size(); ++device) {
      const batch_measurement& seen = devices[device];
      if (seen.capacity_bytes <= 0 || seen.peak_bytes <= seen.resting_bytes) continue;
      const auto samples = static_cast<double>(parts[device]);
      const double spare_bytes = std::max(tuning::training::usable_memory * seen.capacity_bytes - seen.peak_bytes, 0.0);
      const double most = samples + spare_bytes * samples / (seen.peak_bytes - seen.resting_bytes);
      const auto fitting = static_cast<std::size_t>(std::min(most, static_cast<double>(stated_limits_[device])));
      limits[device] = std::max(round_down(fitting, controller_.grid_.multiple), controller_.grid_.least);
    }
    controller_.limit_parts(std::move(limits));
  }

  train::batch_controller controller_;
  std::size_t samples_;
  bool drops_last_;
  std::size_t fewest_;  // In a batch.
  local_batches stated_limits_;
  local_batches room_;  // The same, but not cut to the largest batch.

  std::deque<planned_batch> planned_;
  std::size_t observed_ = 0;
  pass_position next_;
};

}  // namespace yoke::detail
