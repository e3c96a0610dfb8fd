#pragma once

#include <yoke/detail/control/ewma.hpp>
#include <yoke/detail/train/record.hpp>
#include <yoke/detail/tuning/training.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

// The gradient noise scale of McCandlish et al., "An Empirical Model of Large-Batch Training" (2018).
namespace yoke::detail {

/// Unbiased, and so at times negative.
struct noise_estimate {
  double variance = 0;  ///< Of one sample's gradient, summed over the parameters.
  double signal = 0;    ///< The squared norm of the true gradient.
};

/// From the squared norms of the mean gradient of each part of a batch, and of the whole. This is a one-way analysis of
/// variance, which stays unbiased when the parts are unequal. Nothing without two parts that have samples.
inline std::optional<noise_estimate> estimate_noise(std::span<const std::size_t> samples,
                                                    std::span<const double> part_squares, double whole_square) {
  double parts = 0;
  double batch = 0;
  double weighted = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (samples[i] == 0) continue;
    ++parts;
    batch += static_cast<double>(samples[i]);
    weighted += static_cast<double>(samples[i]) * part_squares[i];
  }
  if (parts < 2) return std::nullopt;
  const double variance = (weighted - batch * whole_square) / (parts - 1);
  return noise_estimate{variance, whole_square - variance / batch};
}

/// The batch at which a gradient's noise is as large as its signal. The two are smoothed apart, since the ratio of one
/// step's estimates has no mean.
class noise_scale {
 public:
  [[nodiscard]] bool known() const { return variance_.count() >= tuning::noise_scale::fewest_steps; }

  /// Zero until it is known. A signal too weak to measure counts as the weakest that could have been.
  [[nodiscard]] double value() const {
    if (!known() || variance_.mean() <= 0) return 0;
    return variance_.mean() / std::max({signal_.mean(), signal_.standard_error(), variance_.mean() / largest});
  }

  void observe(const noise_estimate& step) {
    variance_.observe(step.variance);
    signal_.observe(step.signal);
  }

  void save(record_writer& out) const {
    for (const ewma* each : {&variance_, &signal_}) {
      out.real(each->mean());
      out.real(each->deviation());
      out.count(each->count());
    }
  }

  void load(record_reader& in) {
    for (ewma* each : {&variance_, &signal_}) {
      const double mean = in.real();
      const double deviation = in.amount();
      each->resume(mean, deviation, in.count());
    }
  }

 private:
  static constexpr double largest = 1e12;

  ewma variance_{tuning::noise_scale::gain};
  ewma signal_{tuning::noise_scale::gain};
};

}  // namespace yoke::detail
