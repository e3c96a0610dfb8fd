#pragma once

#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numeric>
#include <vector>

namespace yoke::detail {

using cost_matrix = std::vector<std::vector<double>>;

/// Turns the logarithms of a job's costs on each worker into the seconds that it spends there.
inline void spend_where_cheapest(std::vector<double>& parts, const std::vector<double>& seconds, double hardness) {
  const double cheapest = std::ranges::min(parts);
  for (std::size_t worker = 0; worker < parts.size(); ++worker)
    parts[worker] = is_forever(seconds[worker]) ? 0 : std::exp(hardness * (cheapest - parts[worker]));
  const double total = std::accumulate(parts.begin(), parts.end(), 0.0);
  for (std::size_t worker = 0; worker < parts.size(); ++worker)
    parts[worker] = parts[worker] > 0 ? parts[worker] / total * seconds[worker] : 0;
}

/// Shares independent jobs out together, each where its advantage is greatest. `seconds[job][worker]` is the time for
/// the whole job there, or forever. Returns the part of each worker's time that each job should get.
///
/// Workers have prices that rise with their load, and jobs buy where they are cheapest. The choice is a soft minimum,
/// so jobs with no real preference are split alike and do not flip on noise.
inline cost_matrix joint_split(const cost_matrix& seconds) {
  using tuning::joint_split::sharpness;
  const std::size_t workers = seconds.front().size();

  std::ptrdiff_t usable = 0;
  for (std::size_t worker = 0; worker < workers; ++worker)
    usable += std::ranges::any_of(seconds, [worker](const auto& job) { return !is_forever(job[worker]); }) ? 1 : 0;

  cost_matrix log_seconds = seconds;
  for (auto& job : log_seconds) std::ranges::transform(job, job.begin(), [](double time) { return std::log(time); });
  std::vector<double> log_price(workers);
  std::vector<double> load(workers);
  cost_matrix spent(seconds.size(), std::vector<double>(workers));

  for (int round = 1; round <= tuning::joint_split::most_rounds; ++round) {
    const double hardness = std::min(sharpness, 1 + round * tuning::joint_split::sharpening_per_round);
    std::ranges::fill(load, 0.0);
    for (std::size_t job = 0; job < seconds.size(); ++job) {
      std::ranges::transform(log_seconds[job], log_price, spent[job].begin(), std::plus{});
      spend_where_cheapest(spent[job], seconds[job], hardness);
      std::ranges::transform(load, spent[job], load.begin(), std::plus{});
    }
    const double heaviest = std::ranges::max(load);
    const auto is_even = [heaviest](double each) { return each > tuning::joint_split::even_enough * heaviest; };
    if (hardness == sharpness && std::ranges::count_if(load, is_even) == usable) break;
    for (std::size_t worker = 0; worker < workers; ++worker) {
      log_price[worker] += std::log(std::max(load[worker] / heaviest, tuning::joint_split::least_load)) / hardness;
    }
  }

  for (auto& job : spent) {
    for (std::size_t worker = 0; worker < workers; ++worker)
      job[worker] = load[worker] > 0 ? job[worker] / load[worker] : 0;
  }
  return spent;
}

}  // namespace yoke::detail
