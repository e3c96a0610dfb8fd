#pragma once

#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Consecutive ranges, one for each worker, that cover a task's indices. Any may be empty.
using split = std::vector<range>;

/// Shares in proportion to the weights, with borders on multiples of `grain`. Some weight is positive.
inline split split_by_weight(std::size_t size, std::size_t grain, std::span<const double> weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const std::size_t grains = std::max<std::size_t>(size / grain, 1);  // A partial last one joins the one before.
  split shares;
  double so_far = 0;
  for (const double weight : weights) {
    so_far += weight;
    const auto nearest = static_cast<std::size_t>(std::round(so_far / total * static_cast<double>(grains)));
    const std::size_t end = so_far >= total || nearest >= grains ? size : nearest * grain;
    shares.push_back({shares.empty() ? 0 : shares.back().end, end});
  }
  return shares;
}

/// The longest front part of `within`, in whole grains or all of it, that `fits`. Shorter parts of a part that fits do.
template <class Fits>
range longest_prefix(range within, std::size_t grain, Fits fits) {
  if (within.empty() || fits(within)) return within;
  std::size_t good = 0;
  std::size_t bad = std::max<std::size_t>(within.size() / grain, 1);  // A partial last grain joins the one before.
  while (bad - good > 1) {
    const std::size_t middle = good + (bad - good) / 2;
    (fits(range{within.begin, within.begin + middle * grain}) ? good : bad) = middle;
  }
  return {within.begin, within.begin + good * grain};
}

/// The same as longest_prefix() for the parts whose `time` meets a deadline. Times are mostly linear, so the first few
/// guesses interpolate.
template <class Time>
range longest_by_deadline(range within, std::size_t grain, double deadline, Time time) {
  double bad_time = within.empty() ? deadline : time(within);
  if (bad_time <= deadline) return within;
  const auto front = [&](std::size_t grains) { return range{within.begin, within.begin + grains * grain}; };
  std::size_t good = 0;
  std::size_t bad = std::max<std::size_t>(within.size() / grain, 1);
  double good_time = 0;
  for (int guess = 0; bad - good > 1; ++guess) {
    double part = 0.5;
    if (guess < tuning::split::interpolations && !is_forever(bad_time))
      part = good == 0 ? 0 : (deadline - good_time) / (bad_time - good_time);
    const std::size_t middle =
        std::clamp(good + static_cast<std::size_t>(part * static_cast<double>(bad - good)), good + 1, bad - 1);
    const double seconds = time(front(middle));
    (seconds <= deadline ? good : bad) = middle;
    (seconds <= deadline ? good_time : bad_time) = seconds;
  }
  return front(good);
}

/// The earliest deadline, up to one that is `enough`, by which `covered(deadline)` reaches `size`. `covered` is mostly
/// linear, so a few guesses extrapolate from the last two deadlines that were too early.
template <class Covered>
double earliest_deadline(std::size_t size, double enough, Covered covered) {
  struct attempt {
    double deadline = 0;
    double missing = 0;
  };
  attempt last{std::max(enough * tuning::split::lowest_start, std::numeric_limits<double>::min()),
               static_cast<double>(size)};
  attempt before = last;
  int extrapolations = 0;
  while (enough > last.deadline * tuning::split::precision) {
    double next = std::sqrt(enough) * std::sqrt(last.deadline);
    if (last.missing < before.missing && extrapolations < tuning::split::extrapolations) {
      const double step = last.missing * (last.deadline - before.deadline) / (before.missing - last.missing);
      const double guess =
          std::max(last.deadline + tuning::split::part_of_step * step, last.deadline * tuning::split::precision);
      extrapolations += guess < enough ? 1 : 0;
      next = guess < enough ? guess : next;
    }
    if (const std::size_t missing = size - covered(next); missing > 0) {
      before = std::exchange(last, {next, static_cast<double>(missing)});
    } else {
      enough = next;
    }
  }
  return enough;
}

/// The shares whose slowest finishes soonest. `time(worker, range)` grows with the range, is forever for what a
/// worker cannot take, and is never asked about an empty one. Empty when there is no way to cover the indices.
template <class Time>
split fastest_split(std::size_t size, std::size_t grain, std::size_t workers, Time time) {
  split shares(workers);
  const auto fill = [&](double deadline) {
    std::size_t next = 0;
    for (std::size_t worker = 0; worker < workers; ++worker) {
      shares[worker] =
          longest_by_deadline({next, size}, grain, deadline, [&](range part) { return time(worker, part); });
      next = shares[worker].end;
    }
    return next;
  };
  if (fill(longest_time) < size) return {};

  double enough = 0;
  for (std::size_t worker = 0; worker < workers; ++worker) {
    if (!shares[worker].empty()) enough = std::max(enough, time(worker, shares[worker]));
  }
  fill(earliest_deadline(size, enough, fill));
  return shares;
}

}  // namespace yoke::detail
