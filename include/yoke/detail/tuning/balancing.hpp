#pragma once

#include <cstddef>

// When splits move, between epochs. Times are in seconds.
namespace yoke::detail::tuning {

/// The epochs that a run of unknown length is expected to have left.
inline constexpr std::size_t unknown_epochs = 16;

/// A device or a rank without a share is tried for at most this part of the time, since it may have recovered.
inline constexpr double time_for_probes = 0.02;

/// The search for the split whose slowest share ends soonest.
namespace split {
/// It starts from this part of the first time that suffices.
inline constexpr double lowest_start = 1e-12;
/// It ends when its bounds are this close, which is well under the least gain that moves a split.
inline constexpr double precision = 1.0001;
/// Guesses at a border before it falls back on bisection. Three find it where times are linear.
inline constexpr int interpolations = 6;
/// The same for the deadline.
inline constexpr int extrapolations = 8;
/// Each of those goes this part of the way, since only a deadline that is too early tells by how much.
inline constexpr double part_of_step = 0.98;
}  // namespace split

/// Sharing out independent groups by prices.
namespace joint_split {
/// Of the soft minimum: a device that costs 2.5% more gets a third as much.
inline constexpr double sharpness = 40;
/// It starts soft, which finds the prices' scale quickly.
inline constexpr double sharpening_per_round = 0.25;
inline constexpr int most_rounds = 400;
/// The lightest load over the heaviest: where it ends, and the least that moves a price.
inline constexpr double even_enough = 0.999;
inline constexpr double least_load = 1e-3;
}  // namespace joint_split

/// On the logarithm of each share. The models do most of the work, so it is mainly integral.
namespace pid {
inline constexpr double proportional = 0.15;
inline constexpr double integral = 0.7;
inline constexpr double derivative = 0.05;
/// Smaller errors count as none.
inline constexpr double dead_band = 0.003;
/// One step changes a share by at most 35%, and all of them by a factor of e.
inline constexpr double largest_step = 0.3;
inline constexpr double largest_output = 1;
}  // namespace pid

/// When the PID wakes.
namespace trim {
/// An imbalance must last this long, and pass the dead band by some standard errors.
inline constexpr std::size_t fewest_epochs = 3;
inline constexpr double dead_band = 0.005;
inline constexpr double chance_margin = 3;
/// Its mean is over about ten epochs, and its noise is taken as 1% at first.
inline constexpr double error_gain = 0.1;
inline constexpr double prior_noise = 0.01;
}  // namespace trim

/// Balancing MPI ranks.
namespace ranks {
/// More than on one host, since rows cross a network and nothing can be stolen.
inline constexpr double least_gain = 0.01;
/// What any move costs: each rank builds its local graphs again.
inline constexpr double replanning_seconds = 500e-6;
/// A graph under this part of the usual cost is a light one beside a heavy one, which should decide.
inline constexpr double light_graph = 0.25;
/// The usual cost fades by this in each epoch, in case the heavy graph has gone.
inline constexpr double usual_cost_decay = 0.8;
/// A move that undoes one of the last few epochs has overshot and is halved. One that agrees grows back.
inline constexpr std::size_t recent_epochs = 4;
inline constexpr double stride_growth = 1.25;
/// A rank keeps this many grains, or it would never be timed again.
inline constexpr double least_grains = 1.5;
/// Inner rows run beside the exchange unless the borders are over 1 in this many. A second local run has its cost.
inline constexpr std::size_t border_divisor = 4;
}  // namespace ranks

}  // namespace yoke::detail::tuning
