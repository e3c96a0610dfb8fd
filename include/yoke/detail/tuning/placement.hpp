#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace yoke::detail::tuning {

// Choosing a placement. Times are in seconds.

/// How long a graph is taken to go on when its caller has not said.
namespace horizon {
/// A loop of unknown length is counted on for this long in all, and then for this part of what it has run.
inline constexpr double sure_seconds = 0.2;
inline constexpr double sure_part_of_past = 0.5;
/// It is expected, but not counted on, to last this long, and this many times as long as it has.
inline constexpr double expected_seconds = 0.6;
inline constexpr double fewest_expected_epochs = 16;
inline constexpr double expected_times_past = 2;
/// A run of known length is expected to be followed by this many more.
inline constexpr double later_runs = 4;
/// The best device alone is chosen for at most this many times the sure epochs, and so are the places of unsplit tasks
/// in a run of unknown length.
inline constexpr double most_times_sure = 1.5;
}  // namespace horizon

namespace planner {
/// A placement changes for no smaller part of the epoch, nor for less than some standard errors of the rates.
inline constexpr double least_gain = 0.004;
inline constexpr double uncertainty_margin = 2;
/// After the first epoch, that is this part of a single timing's error.
inline constexpr double doubt_after_one_epoch = 0.25;
/// An imbalance that appears later is expected to last this many times as long as it already has.
inline constexpr double persistence = 4;
/// But a confirmed change that lengthens a device's epoch by this part is followed at once.
inline constexpr double lasting_shift = 0.5;
/// The part of the time that may go to moves which only expected epochs repay.
inline constexpr double time_at_risk = 0.015;
/// Devices whose speeds are in doubt are tried while that takes at most this part of the run.
inline constexpr double time_for_exploring = 0.015;
/// The same for all the devices on which no unsplit task has been timed. Split tasks have trials instead.
inline constexpr double time_for_untimed = 0.04;
/// Such a device may be this many times as fast as its rating says. It is tried only if it would then save this many
/// times the cost of the try, since it seldom is.
inline constexpr double widest_misrating = 4;
inline constexpr double gain_over_probe = 4;
/// A probe costs its time less what the task would take elsewhere. That is a guess, so at least this part counts.
inline constexpr double least_part_of_probe = 0.25;
/// The models change for this many epochs, and an imbalance that they then show is no passing one.
inline constexpr std::size_t learning_epochs = 8;
/// Later plans take at most this part of the time. After one that changes nothing the pause doubles, up to the limit.
inline constexpr double time_for_planning = 0.005;
inline constexpr double longest_pause = 8;
/// They may take this part while the timings keep being a surprise.
inline constexpr double time_for_surprises = 0.01;
/// The arrangements are searched again at once when the epoch has changed by this logarithm.
inline constexpr double change_to_search = 0.15;
/// What a plan costs the host, for each item that it forecasts. It stands in for the clock, so that the same timings
/// give the same plans.
inline constexpr double seconds_per_item = 1.5e-7;
/// Timings are a surprise when they change a device's load by this part. The first epoch is planned only so often.
inline constexpr double surprise = 0.02;
inline constexpr std::size_t most_plans_in_an_epoch = 8;
}  // namespace planner

namespace search_for_placement {
/// Of two placements that are this close, the one with more devices leaves more room to steal.
inline constexpr double tie = 0.002;
/// Groups are kept on one device when their exchanges, times one of these, cost more than sharing saves.
inline constexpr std::array keeping_factors{1.0 / 16, 0.25, 1.0, 4.0};
/// Devices are dropped one in this many at a time, so that the forecasts do not grow with their number.
inline constexpr std::size_t dropping_divisor = 8;
/// A move that is too costly is cut down by this ratio, up to so many times.
inline constexpr double step_ratio = 2;
inline constexpr int most_steps = 8;
/// Borders fall on this many points for each device.
inline constexpr std::size_t points_per_device = 2048;
/// Of the fixed cost of one more edge item. The rest passes while the neighbours wait for their own halos.
inline constexpr double exposed_part_of_edge = 0.5;
/// Groups whose devices' speeds agree within this ratio, and so many of the timer's errors, are split alike.
inline constexpr double alike_speeds = 1.1;
inline constexpr double alike_errors = 4;
/// A group's least part of a device's time, so that its cost there stays finite.
inline constexpr double least_allowance = 1e-6;
/// Shares that are meant to fit a memory leave the rest of it for halos, trials and rounding.
inline constexpr double fill = 0.97;
/// The parts of a budget that a first split tries to stay within. The first leaves room to steal.
inline constexpr std::array first_fills{0.8, 1.0};
}  // namespace search_for_placement

namespace forecast {
/// From the end of a command until one on another stream or thread starts, when no dispatcher is between them.
inline constexpr double handover_seconds = 2e-6;
/// The most that an item is taken to cost apart from its work, until items of two sizes have told.
inline constexpr double usual_fixed_seconds = 5e-6;
/// The same for a GPU's round trip, until one has been timed.
inline constexpr double usual_latency = 20e-6;
/// What a GPU's thread takes to submit the item at a share's edge, its two copies and their events.
inline constexpr double edge_submission_seconds = 12e-6;
/// The same for a launch, and for an event.
inline constexpr double launch_seconds = 2.5e-6;
inline constexpr double event_seconds = 0.7e-6;
/// A timing errs by the first part until equal copies have shown by how much, and by no less than the second.
inline constexpr double guessed_timing_error = 0.05;
inline constexpr double least_timing_error = 5e-4;
/// Devices with one rating are told apart when they are twice this logarithm from their mean, however poor their
/// timings.
inline constexpr double most_pooled_error = 0.15;
/// A rate with a relative error over the first says nothing, and one under the second needs no other device's.
inline constexpr double useless_error = 0.7;
inline constexpr double reliable_error = 0.1;
/// A task's size has to be this sure before a timing that disagrees with it is put down to the device.
inline constexpr double sizing_error = 0.15;
/// Indices differ, so however exact the timer is, a rate is no surer than this.
inline constexpr double least_rate_error = 0.01;
/// A task's own timing replaces its size over the device's speed when they differ by this many errors.
inline constexpr double errors_to_contradict = 3;
/// A rated speed counts as a timing with this relative error.
inline constexpr double rated_speed_error = 2;
/// A device that has only had poor timings is taken to be faster by this many of their errors, up to the factor.
inline constexpr double hoped_errors = 2;
inline constexpr double largest_exploration_bonus = 3;
/// Trying it is taken to lose this many epochs.
inline constexpr double epochs_of_a_try = 2;
/// Before anything is timed, kernels are taken to stream their rows at this rate on the best device.
inline constexpr double guessed_bytes_per_second = 1e12;
/// However much work there is to hide a move behind, this part of it shows.
inline constexpr double exposed_part_of_move = 0.25;
/// Passes of a loop with a flag, until it has run.
inline constexpr std::size_t guessed_passes = 8;
}  // namespace forecast

/// Uploads for a later placement, beside the epochs of the present one.
namespace prefetch {
/// They take this part of the time that is forecast, less what it takes to start one and to hear of its end.
inline constexpr double part_of_epoch = 0.95;
inline constexpr double round_trip = 30e-6;
/// The dynamic path queues this part of that at once.
inline constexpr double part_queued = 0.5;
/// A device gives up when this many epochs running were too short for one row. The first windows after a move are
/// short.
inline constexpr std::size_t most_fruitless_epochs = 16;
/// It also gives up when this many prefetches have found no room.
inline constexpr std::size_t most_shortages = 2;
/// A device whose peers are this many times as fast as its link does not wait for a prefetch, which uses that link.
inline constexpr double much_faster_peers = 2;
/// A deferred schedule prices rows that can be prefetched at this part of their time. They still put off its gain.
inline constexpr double price_over_a_stall = 0.25;
/// One device runs the first epochs of unsplit tasks alone if that saves this part of the run.
inline constexpr double least_gain_alone = 0.02;

inline double time_beside(double seconds) { return std::max(part_of_epoch * seconds - round_trip, 0.0); }
}  // namespace prefetch

/// What the forecast misses.
namespace forecast_errors {
/// It goes by the best of this many epochs or windows, because noise only ever adds time. A replay's first are slow.
inline constexpr std::size_t dynamic_samples = 3;
inline constexpr std::size_t replayed_samples = 6;
/// Fewer windows will do when they hold this many passes.
inline constexpr std::size_t enough_passes = 32;
/// What is taken off a window for its drain. Too much would make the one with fewest passes seem the fastest.
inline constexpr double drain_seconds = forecast::usual_latency / 2;
/// Epochs say nothing while a move of more than this part of one is under way.
inline constexpr double negligible_move = 0.1;
/// A placement that has not run inherits this part of the error of each wait, so that the like of it still gets tried.
inline constexpr double inherited_part = 0.5;
/// An error is forgotten when another try would take this part of the time since, and no sooner than these epochs.
inline constexpr double time_for_tries = 0.005;
inline constexpr double fewest_epochs = 192;
}  // namespace forecast_errors

/// The small items that time a task before its data is committed to any device.
namespace trials {
/// Their copies may take this part of the time that the graph is sure to run, and this long in any case.
inline constexpr double part_of_run = 0.003;
inline constexpr double part_of_guessed_run = 0.0018;  // When the caller has not said how long that is.
inline constexpr double least_seconds = 100e-6;
/// Devices are compared on these parts of a task's indices together, each only if the last left a speed in doubt.
inline constexpr std::array compared_parts{1.0 / 64, 1.0 / 4};
/// A second comparison may take this many times as long, since a plan from doubtful speeds would cost more.
inline constexpr double budget_in_doubt = 2.5;
/// The alarm for late trials is set this part of their budget after the deadline.
inline constexpr double late_alarm = 1e-3;
/// In all, since each costs round trips.
inline constexpr std::size_t most_comparisons = 5;
/// One loads the code, one shows the fixed cost, and three the rate.
inline constexpr std::size_t fewest_grains = 5;
/// A device's least trial may take this many times the usual limit.
inline constexpr double least_trial_overrun = 8;
}  // namespace trials

namespace link_survey {
/// A graph with less data learns its links from its own copies.
inline constexpr std::size_t least_graph_bytes = std::size_t{64} << 10U;
/// The first copy shows the latency, and the second the rate of the narrowest links.
inline constexpr std::size_t first_bytes = 1024;
inline constexpr std::size_t second_bytes = std::size_t{32} << 10U;
/// Each further one is at least this many times larger, and aims at this many times the length that shows a rate.
inline constexpr std::size_t least_growth = 2;
inline constexpr double aim = 1.25;
/// It takes at most one in this many of a device's free bytes.
inline constexpr std::size_t memory_divisor = 8;
}  // namespace link_survey

}  // namespace yoke::detail::tuning
