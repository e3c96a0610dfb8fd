#pragma once

#include <yoke/detail/tuning/balancing.hpp>

#include <algorithm>
#include <cmath>

namespace yoke::detail {

/// A PID controller in velocity form: each step changes the output, so clamping it cannot wind anything up.
class pid {
 public:
  struct settings {
    double proportional = tuning::pid::proportional;
    double integral = tuning::pid::integral;
    double derivative = tuning::pid::derivative;
    double dead_band = tuning::pid::dead_band;
    double largest_step = tuning::pid::largest_step;
    double largest_output = tuning::pid::largest_output;
  };

  pid() = default;
  explicit pid(const settings& gains) : gains_(gains) {}

  [[nodiscard]] double output() const { return output_; }

  double step(double error) {
    if (std::abs(error) < gains_.dead_band) error = 0;
    const double change = gains_.proportional * (error - last_) + gains_.integral * error +
                          gains_.derivative * (error - 2 * last_ + before_last_);
    before_last_ = last_;
    last_ = error;
    output_ += std::clamp(change, -gains_.largest_step, gains_.largest_step);
    output_ = std::clamp(output_, -gains_.largest_output, gains_.largest_output);
    return output_;
  }

  void reset() { output_ = last_ = before_last_ = 0; }

 private:
  settings gains_;
  double output_ = 0;
  double last_ = 0;
  double before_last_ = 0;
};

}  // namespace yoke::detail
