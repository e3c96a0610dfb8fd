#pragma once

#include <yoke/detail/control/change_detector.hpp>
#include <yoke/detail/control/cost_line.hpp>
#include <yoke/detail/control/pid.hpp>
#include <yoke/detail/train/record.hpp>
#include <yoke/detail/tuning/training.hpp>

#include <cmath>
#include <cstddef>

namespace yoke::detail {

/// How long a device takes over its part of a step: unit x (fixed + samples), with the fixed cost counted in samples.
/// Only the unit is watched for stragglers, so a larger part is no surprise.
class device_pace {
 public:
  [[nodiscard]] bool known() const { return usual_unit_ > 0; }
  [[nodiscard]] bool straggling() const { return steps_behind_ > 0; }

  [[nodiscard]] double usual_seconds(std::size_t samples) const { return usual_unit_ * work(samples); }
  /// With a straggler's handicap.
  [[nodiscard]] double seconds(std::size_t samples) const { return handicap_ * usual_seconds(samples); }

  void observe(std::size_t samples, double took) {
    using tuning::straggler::margin;
    const verdict seen = unit_.observe(took / work(samples));
    if (seen == verdict::excursion) return;
    // No line is exact, so a surprise at an unfamiliar size is the line's fault.
    const bool familiar = work(samples) < margin * usual_work_ && usual_work_ < margin * work(samples);
    const bool suspect = straggling() || (seen == verdict::shift && familiar);
    const bool behind = suspect && unit_.level() > margin * usual_unit_;
    if (behind && ++steps_behind_ <= tuning::straggler::longest_steps) {
      handicap_ = std::exp(relief_.step(std::log(took / seconds(samples))));
    } else {
      accept_level();
      usual_work_ = work(samples);
    }
  }

  /// Takes a timing on trust, when the history says little about it.
  void anchor(std::size_t samples, double took) {
    unit_.restart(took / work(samples));
    accept_level();
    usual_work_ = 0;
  }

  void adopt(const cost_line& line, std::size_t samples) {
    if (line.separated()) fixed_samples_ = line.fixed() / line.rate();
    anchor(samples, line(static_cast<double>(samples)));
  }

  void save(record_writer& out) const {
    out.real(fixed_samples_);
    out.real(usual_unit_);
  }

  void load(record_reader& in) {
    fixed_samples_ = in.amount();
    usual_unit_ = in.amount();
    if (fixed_samples_ > 1e30 || usual_unit_ > 1e30 || (known() && usual_unit_ < 1e-30))
      in.fail("damaged: it holds an absurd cost");
    if (known()) unit_.restart(usual_unit_);
  }

 private:
  static constexpr pid::settings gains{.proportional = tuning::straggler::proportional,
                                       .integral = tuning::straggler::integral,
                                       .largest_step = tuning::straggler::largest_step,
                                       .largest_output = tuning::straggler::largest_output};

  [[nodiscard]] double work(std::size_t samples) const { return fixed_samples_ + static_cast<double>(samples); }

  void accept_level() {
    usual_unit_ = unit_.level();
    steps_behind_ = 0;
    handicap_ = 1;
    relief_.reset();
  }

  double fixed_samples_ = 0;
  change_detector unit_;
  double usual_unit_ = 0;  // This and the next are held while the device straggles.
  double usual_work_ = 0;
  std::size_t steps_behind_ = 0;
  pid relief_{gains};  // On the logarithm of the handicap.
  double handicap_ = 1;
};

}  // namespace yoke::detail
