#pragma once

#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <vector>

namespace yoke::detail {

/// Short trials on a noisy timer can make a good device look poor, and only a share would ever show that. So devices
/// that have had none count at an upper confidence bound on their speeds, one at a time, as long as tries are cheap.
class exploration {
 public:
  struct bonus {
    std::size_t device = 0;
    double factor = 1;  ///< On its speed.
  };

  explicit exploration(const schedule_context& context) : context_(&context), has_had_share_(context.devices()) {}

  /// Before a plan. `spare_seconds` is what the run can afford to lose on all its tries.
  std::optional<bonus> choose(double spare_seconds) {
    if (context_->learnt().epochs == 0) return std::nullopt;
    note_shares();
    const auto hoped_speed = [this](const bonus& each) { return each.factor * context_->device(each.device).speed; };
    favoured_.reset();
    for (std::size_t device = 0; device < context_->table().listed(); ++device) {
      const double error = error_of_speed(device);
      if (has_had_share_[device] || error <= tuning::forecast::reliable_error) continue;
      if (!may_share(device) || spent_ + try_seconds(device) > spare_seconds) continue;
      const bonus own{device, std::min(std::exp(tuning::forecast::hoped_errors * error),
                                       tuning::forecast::largest_exploration_bonus)};
      if (!favoured_ || hoped_speed(own) > hoped_speed(*favoured_)) favoured_ = own;
    }
    return favoured_;
  }

 private:
  /// Relative. Its rating counts as one poor timing.
  [[nodiscard]] double error_of_speed(std::size_t device) const {
    return 1 / std::sqrt(context_->device(device).speed_weight + std::pow(tuning::forecast::rated_speed_error, -2));
  }

  [[nodiscard]] bool may_share(std::size_t device) const {
    return std::ranges::any_of(context_->layout.groups, [&](const task_group& group) {
      return group.pinned.empty() && context_->layout.allowed_for(group)[device];
    });
  }

  void note_shares() {
    for (std::size_t device = 0; device < has_had_share_.size(); ++device) {
      const auto has_share = [device](const task_group& group) { return !group.shares[device].empty(); };
      if (std::ranges::none_of(context_->layout.groups, has_share)) continue;
      has_had_share_[device] = true;
      if (favoured_ && favoured_->device == device) spent_ += try_seconds(device);
    }
  }

  /// For the rows that an epoch reads from before it. Those that it changes have to come back too.
  [[nodiscard]] double try_seconds(std::size_t device) const {
    double bytes = 0;
    for (const planned_buffer& each : context_->graph.buffers) {
      if (each.live_in) bytes += (each.written ? 2 : 1) * static_cast<double>(each.data->bytes_of(each.data->all()));
    }
    return context_->device(device).upload_seconds(bytes) + tuning::forecast::epochs_of_a_try * context_->epoch_seconds;
  }

  const schedule_context* context_;
  std::vector<bool> has_had_share_;  // By device, for a whole epoch.
  std::optional<bonus> favoured_;
  double spent_ = 0;  // In seconds.
};

}  // namespace yoke::detail
