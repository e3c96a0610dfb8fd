#pragma once

#include <yoke/detail/train/device_roles.hpp>
#include <yoke/detail/train/gradient_task.hpp>
#include <yoke/detail/train/lane_team.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The parallel part of a step: each device adds up the gradient of its samples, into a row of sums().
/// A part is one unsplit task, so that a device pays its fixed cost once.
class gradient_stage {
 public:
  gradient_stage(gradient_kernel kernel, std::vector<device_role> roles, std::size_t parameters)
      : kernel_(std::move(kernel)),
        roles_(std::move(roles)),
        sums_(gradient_rows(roles_.size()), parameters),
        row_samples_(sums_.rows()) {
    for (const device_role& role : roles_) teams_.push_back(std::make_shared<lane_team>(role.info.threads));
  }

  [[nodiscard]] const buffer<float>& sums() const { return sums_; }
  /// How many samples each row held in the last step.
  [[nodiscard]] std::span<const std::size_t> row_samples() const { return row_samples_; }
  [[nodiscard]] std::size_t device_of(std::size_t row) const {
    return std::ranges::find(parts_, row, &gradient_part::row)->device;
  }

  /// The devices take consecutive samples of `order`, from `first`. With `in_halves`, one that works alone fills two
  /// rows, which the noise scale needs.
  report run(executor& runner, const buffer<std::size_t>& order, std::size_t first,
             std::span<const std::size_t> local_batches, bool in_halves) {
    const std::vector<assignment> wanted = assign(first, local_batches, in_halves);
    if (!std::ranges::equal(parts_, wanted, suits)) rebuild(wanted, order);
    std::ranges::fill(row_samples_, 0);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const range positions = wanted[i].positions;
      row_samples_[parts_[i].row] = positions.size();
      parts_[i].positions.set(parts_[i].gathered ? range{0, positions.size()} : positions);
      if (!parts_[i].gathered) continue;
      const std::span<const std::size_t> own = order.read().subspan(positions.begin, positions.size());
      const std::span<std::size_t> indices = parts_[i].indices.write();
      std::fill(std::ranges::copy(own, indices.begin()).out, indices.end(), own.back());
    }
    return runner.run(tasks_);
  }

 private:
  struct assignment {
    std::size_t device = 0;
    std::size_t row = 0;
    range positions;
  };

  static std::vector<assignment> assign(std::size_t first, std::span<const std::size_t> local_batches, bool in_halves) {
    std::vector<assignment> all;
    for (std::size_t device = 0; device < local_batches.size(); ++device) {
      if (local_batches[device] > 0) all.push_back({device, device, {first, first + local_batches[device]}});
      first += local_batches[device];
    }
    if (!in_halves || all.size() > 1 || all[0].positions.size() < 2) return all;
    const auto [device, row, positions] = all[0];
    const std::size_t middle = positions.begin + positions.size() / 2;
    return {{device, 0, {positions.begin, middle}}, {device, 1, {middle, positions.end}}};
  }

  static bool suits(const gradient_part& part, const assignment& wanted) {
    const std::size_t samples = wanted.positions.size();
    const std::size_t room = part.indices.rows();
    const bool fits = !part.gathered || (samples <= room && room <= samples + 2 * gather_slack(samples) + 1);
    return part.device == wanted.device && part.row == wanted.row && fits;
  }

  void rebuild(const std::vector<assignment>& wanted, const buffer<std::size_t>& order) {
    parts_.clear();
    tasks_ = {};
    std::vector<node> added;
    for (const auto& [device, row, positions] : wanted) {
      const bool gathered = !roles_[device].holds_data;
      const std::size_t room = positions.size() + gather_slack(positions.size());
      parts_.push_back(
          {device, row, gathered, gathered ? buffer<std::size_t>(room) : order, scalar<range>(), teams_[device]});
      added.push_back(kernel_.add_task(tasks_, parts_.back(), sums_));
    }
    const bool halves = wanted.size() == 2 && wanted[0].device == wanted[1].device;
    if (halves) added[0].precede(added[1]);  // They share the device's threads.
  }

  gradient_kernel kernel_;
  std::vector<device_role> roles_;
  std::vector<std::shared_ptr<lane_team>> teams_;
  buffer<float> sums_;
  std::vector<std::size_t> row_samples_;
  std::vector<gradient_part> parts_;
  graph tasks_;
};

}  // namespace yoke::detail
