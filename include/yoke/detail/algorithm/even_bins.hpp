#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/util/fixed_divisor.hpp>
#include <yoke/detail/util/float_order.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

// Equal bins from `lower` up to `upper`. A value outside them gets the number of bins.
namespace yoke::detail {

/// Holds every element, and also the number after the largest 64-bit integer.
using bin_bound = long double;

template <class Real>
void require_bounds(bin_bound lower, bin_bound upper) {
  const bool are_numbers = !is_unordered(lower) && !is_unordered(upper);
  if (are_numbers && std::max(std::fabs(lower), std::fabs(upper)) > std::numeric_limits<Real>::max())
    fail_algorithm("histogram", "the distance between the bounds must be finite");
  if (!are_numbers || lower >= upper) fail_algorithm("histogram", "the lower bound must be less than the upper");
}

/// The bin of a value that is known to lie between the bounds.
template <class Real>
class real_bins {
 public:
  real_bins(bin_bound lower, bin_bound upper, std::size_t bins)
      : scale_(std::max(std::fabs(lower), std::fabs(upper)) > std::numeric_limits<Real>::max() * shrink ? shrink : 1),
        origin_(static_cast<Real>(lower * scale_)),
        width_(static_cast<Real>(upper * scale_) - origin_),
        bins_(bins) {}

  YOKE_HD std::size_t operator()(Real value) const {
    const Real stretched = (value * scale_ - origin_) * static_cast<Real>(bins_);
    if (stretched < width_) return 0;  // The quotient could underflow, which the caller may have set to trap.
    const Real position = stretched / width_;
    // Rounding can lift a value just under the upper bound.
    return position < static_cast<Real>(bins_) ? static_cast<std::size_t>(position) : bins_ - 1;
  }

 private:
  /// Keeps any width times any number of bins finite, and rounds nothing.
  static constexpr Real shrink = 0x1p-66;

  Real scale_;
  Real origin_;
  Real width_;
  std::size_t bins_;
};

template <class T>
class even_bins {
  static_assert(std::is_floating_point_v<T>,
                "even bins need floating-point numbers or integers of up to 64 bits; pass a function for the bin");

 public:
  using real = std::common_type_t<T, double>;

  even_bins(bin_bound lower, bin_bound upper, std::size_t bins)
      : lower_(static_cast<real>(lower)), upper_(static_cast<real>(upper)), bins_(bins), inside_(lower, upper, bins) {}

  YOKE_HD std::size_t operator()(T value) const {
    return !is_unordered(value) && lower_ <= value && value < upper_ ? inside_(value) : bins_;
  }

 private:
  real lower_;
  real upper_;
  std::size_t bins_;
  real_bins<real> inside_;
};

/// Which integers lie between the bounds is always exact, and so are their bins if the bounds are whole.
template <class T>
  requires(std::is_integral_v<T> && sizeof(T) <= sizeof(std::uint64_t))
class even_bins<T> {
 public:
  using real = double;

  even_bins(bin_bound lower, bin_bound upper, std::size_t bins)
      : first_(nearest(std::ceil(lower))),
        last_(nearest(std::ceil(upper) - 1)),
        is_empty_(first_ < lower || first_ >= upper),
        is_exact_(is_whole(lower) && is_whole(upper)),
        bins_(bins),
        inexact_(lower - first_, upper - first_, bins) {
    if (!is_exact_) return;
    lead_ = static_cast<__uint128_t>(first_ - static_cast<__int128_t>(lower));
    width_ = static_cast<__uint128_t>(static_cast<__int128_t>(upper) - static_cast<__int128_t>(lower));
    constexpr __uint128_t quick_limit = __uint128_t{1} << 63U;
    is_quick_ = width_ > 0 && width_ < quick_limit / std::max<std::size_t>(bins, 1);
    if (is_quick_) by_width_ = fixed_divisor(static_cast<std::uint64_t>(width_));
  }

  YOKE_HD std::size_t operator()(T value) const {
    if (is_empty_ || value < first_ || value > last_) return bins_;
    const std::uint64_t offset = static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(first_);
    if (!is_exact_) return inexact_(static_cast<double>(offset));
    if (is_quick_) return by_width_.quotient((static_cast<std::uint64_t>(lead_) + offset) * bins_);
    return static_cast<std::size_t>((lead_ + offset) * bins_ / width_);
  }

 private:
  static T nearest(bin_bound whole) {
    return static_cast<T>(std::clamp<bin_bound>(whole, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  }

  static bool is_whole(bin_bound bound) { return std::fabs(bound) <= 0x1p64L && std::ceil(bound) == bound; }

  T first_;
  T last_;
  bool is_empty_;
  bool is_exact_;
  std::size_t bins_;
  real_bins<double> inexact_;
  __uint128_t lead_ = 0;  // From the lower bound to first_.
  __uint128_t width_ = 1;
  bool is_quick_ = false;  // The width times the bins fits in 63 bits.
  fixed_divisor<std::uint64_t> by_width_;
};

}  // namespace yoke::detail
