#pragma once

#include <yoke/detail/schedule/feedback_loop.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>

namespace yoke::detail {

/// What a trial commits to a device, and how much it may, in seconds of copying.
class trial_costs {
 public:
  trial_costs(const schedule_context& context, const feedback_loop& feedback)
      : context_(&context), feedback_(&feedback) {}

  [[nodiscard]] double budget() const {
    const auto bytes = static_cast<double>(context_->graph.bytes);
    const double epoch = std::max(context_->epoch_seconds, bytes / tuning::forecast::guessed_bytes_per_second);
    const double run = least_upload_seconds(bytes) + context_->learnt().future.sure_seconds(epoch);
    const double part =
        context_->learnt().future.is_known() ? tuning::trials::part_of_run : tuning::trials::part_of_guessed_run;
    return std::max(part * run, tuning::trials::least_seconds);
  }

  /// What the graph's inputs will take in any case.
  [[nodiscard]] double input_seconds() const {
    double bytes = 0;
    for (const planned_buffer& each : context_->graph.buffers) {
      if (each.live_in && each.data->zero().empty())
        bytes += static_cast<double>(each.data->bytes_of(each.data->all()));
    }
    return least_upload_seconds(bytes);
  }

  /// Of the fewest indices at the front of `within` that make a trial.
  [[nodiscard]] double least(std::size_t id, std::size_t device, range within) const {
    return of(id, device, least_indices(id, within));
  }

  /// How many of `within` fit the budget, in whole grains, and no fewer than make a trial. When devices are compared,
  /// the rows of so many `others` have to be gathered in one share later.
  [[nodiscard]] std::size_t affordable_count(std::size_t id, std::size_t device, range within, double budget,
                                             std::size_t others = 0) const {
    const std::size_t grain = context_->group(id).grain;
    const auto cost = [this, id, device, others](range indices) {
      const auto gathered = static_cast<double>(others * footprint_bytes(context_->job(id), indices));
      return of(id, device, indices) + least_upload_seconds(gathered);
    };
    const double divisible = cost(within) - cost(least_indices(id, within));
    const double part = divisible > budget ? budget / divisible : 1;
    return round_up(
        std::max(least_indices(id, within).size(), static_cast<std::size_t>(part * static_cast<double>(within.size()))),
        grain);
  }

 private:
  [[nodiscard]] range least_indices(std::size_t id, range within) const {
    return context_->with_remainder(id, within, tuning::trials::fewest_grains * context_->group(id).grain);
  }

  /// Over the widest link.
  [[nodiscard]] double least_upload_seconds(double bytes) const {
    double least = forever;
    for (const device_state& each : context_->table().devices)
      least = each.has_memory() ? std::min(least, each.upload_seconds(bytes)) : least;
    return least;
  }

  /// To fetch the inputs of some indices, and to send on their results if the device turns out to be the wrong one.
  [[nodiscard]] double of(std::size_t id, std::size_t device, range indices) const {
    const double fetch = context_->fetch_seconds(id, device, indices);
    if (feedback_->plans().has_plan() && feedback_->estimates().knows_speed(device)) return fetch;
    const task& job = context_->job(id);
    double written = 0;
    for (const access& through : job.accesses)
      written += through.writes() ? static_cast<double>(job.window_bytes(through, indices)) : 0;
    return fetch + std::max(context_->device(device).download_seconds(written), least_upload_seconds(written));
  }

  const schedule_context* context_;
  const feedback_loop* feedback_;
};

}  // namespace yoke::detail
