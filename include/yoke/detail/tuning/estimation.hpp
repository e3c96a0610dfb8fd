#pragma once

#include <cstddef>
#include <cstdint>

// How timings become models. Times are in seconds.
namespace yoke::detail::tuning {

/// An exponentially weighted variance follows about the last seven samples.
inline constexpr double variance_gain = 0.15;

namespace cost_line {
/// At least this part of a timing is work. None would mean infinite speed.
inline constexpr double least_net_part = 0.02;
/// A sample this many times smaller than the recent ones says little of the rate, if it is also mostly fixed cost.
inline constexpr double small_sample_ratio = 16;
/// A batch is mostly work once it takes this many times its fixed cost.
inline constexpr double mostly_work = 4;
/// Once settled, the fixed cost may grow by no more than this, or work that has become cheaper would pass for it.
inline constexpr double most_fixed_growth = 2;
}  // namespace cost_line

namespace link {
/// A copy shows the link's rate once it takes several times the latency of PCIe.
inline constexpr double rate_showing_seconds = 50e-6;
/// A smaller copy that takes that long has only been waiting.
inline constexpr double rate_showing_bytes = 4096;
/// A copy of this size shows it however fast the link is.
inline constexpr std::size_t enough_bytes = std::size_t{4} << 20U;
/// A copy's time includes its wait for the engine, so it counts for at most this many times its prediction.
inline constexpr double largest_step = 4;
/// About PCIe 3 x16, until the link has been timed.
inline constexpr double guessed_bytes_per_second = 10e9;
}  // namespace link

namespace latency {
/// The first sample includes set-up, so it is held between these.
inline constexpr double least_first = 1e-7;
inline constexpr double most_first = 200e-6;
/// For this many samples, a shorter one replaces the estimate at once.
inline constexpr std::size_t cold_samples = 4;
/// Later ones move it by this part of the error, since a busy host makes single samples far too long.
inline constexpr double gain = 0.25;
/// A batch longer than this many latencies counts for less: its own timing error would drown the latency.
inline constexpr double longest_useful_batch = 4;
/// The most relative error that one sample can show.
inline constexpr double largest_error = 2;
/// Until a device has this many samples, they differ by more than devices do.
inline constexpr std::size_t comparable_samples = 3;
}  // namespace latency

/// A device's speed just now, over what its models say.
namespace pace {
/// One wild timing must not write a device off.
inline constexpr double largest_step = 8;
/// A timing this far off is no noise, so it is mostly believed however short it was.
inline constexpr double marked_ratio = 1.5;
inline constexpr double marked_gain = 0.7;
/// A batch that lasts this part of the work ahead is believed by half.
inline constexpr double half_evidence = 0.1;
}  // namespace pace

/// Telling items that queued for a full GPU from items that ran side by side.
namespace queueing {
/// A batch's span over its items' mean time. Two items that take turns give 4/3, and more give more.
inline constexpr double in_a_batch = 1.2;
/// The same where streams flow on from the batch before, which is the noisier measure.
inline constexpr double in_a_flow = 1.3;
/// A batch flows on when it starts within this part of an item of the last one's end.
inline constexpr double flow_gap = 0.25;
}  // namespace queueing

namespace change_detector {
/// The level and its first noise: steady GPUs vary by 1 to 3% between epochs.
inline constexpr double level_gain = 0.03;
inline constexpr double prior_noise = 0.03;
/// No device is steadier than this, or any wobble would count as a change.
inline constexpr double least_noise = 0.015;
/// Normal noise passes this z-score once in 2,000 samples.
inline constexpr double z_limit = 3.5;
/// A level that is given up sooner was noise, and widens the spread by at most `largest_false_shift`.
inline constexpr std::size_t lasting_samples = 6;
inline constexpr double largest_false_shift = 0.3;
}  // namespace change_detector

/// A timing this many times its prediction waits for a second one. Throttling and co-tenants cause less.
inline constexpr double outlier_ratio = 12;

namespace task_model {
/// An inherited model counts as one sample of this part of the task, so that new timings outweigh it.
inline constexpr double assumed_part = 1.0 / 64;
/// A task with no more grains than this for each device is coarse: a single grain shows its rate.
inline constexpr std::size_t coarse_grains = 64;
/// An item under this part of a share, or of a bin of the cost map, is too small to learn from.
inline constexpr std::size_t small_item_divisor = 16;
/// An item shapes the cost map once it takes this many times the fixed cost.
inline constexpr double map_shaping_fixed_costs = 5;
/// A new map that changes a device's work by more than this part is not trusted for `untrusted_epochs`.
inline constexpr double far_remap = 0.25;
inline constexpr std::size_t untrusted_epochs = 2;
/// A new map that changes it by more than this logarithm makes the rate's history useless.
inline constexpr double history_breaking_remap = 0.05;
}  // namespace task_model

/// Errors here are logarithms.
namespace cost_map {
/// A flat map stays flat for a smaller spread of errors, which noise can cause.
inline constexpr double uneven_enough = 0.6;
/// A map is corrected for more than this.
inline constexpr double worth_correcting = 0.1;
/// No region is free, or a share of it could grow without end.
inline constexpr double least_weight = 1e-4;
/// A first pass is believed without a second if it misplaces this part of the work, beyond some times its jitter.
inline constexpr double plainly_misplaced = 0.1;
inline constexpr double jitter_margin = 2.5;
/// An error recurs when it stands out by this many times the usual difference between two passes.
inline constexpr double recurrence_margin = 3;
/// A device's speed is fitted to this many samples on each side of its border, so that one outlier cannot set it.
inline constexpr std::size_t border_samples = 3;
}  // namespace cost_map

/// Of unsplit tasks.
namespace durations {
/// A sample this far off needs a second one.
inline constexpr float far_ratio = 1.5F;
/// The mean is over about this many samples.
inline constexpr std::uint8_t longest_memory = 4;
/// A device has changed when the median of at least this many tasks is off by `changed_ratio`.
inline constexpr std::size_t fewest_tasks = 3;
inline constexpr double changed_ratio = 1.15;
/// Fewer tasks will do for this gain in speed: if it is false, the next epoch shows that.
inline constexpr double plainly_faster = 0.5;
/// Devices that have run different tasks are compared by the medians of at least this many kinds.
inline constexpr std::size_t fewest_kinds = 3;
/// A device's pace stays within this factor of 1, so that it can come back.
inline constexpr double widest_pace = 1e3;
/// A typical kernel, for a task that no device has run.
inline constexpr float first_guess = 100e-6F;
/// Such a task may be far longer than its guess, and cannot be taken back. So where a device is more than
/// `safe_slowdown` times as slow as the fastest, the excess counts `weight_of_excess` times.
inline constexpr double safe_slowdown = 4;
inline constexpr double weight_of_excess = 32;
/// A device that has run a task's namesake needs no further try, unless the model's squared errors are over this.
inline constexpr double no_error = 0.01;
/// Alternating least squares has converged by then.
inline constexpr int fitting_rounds = 8;
/// A task's size is fitted to its own few timings, which hides about half of their variance, and a guess has that
/// size's error as well as its own.
inline constexpr double variance_over_residuals = 2.5;
/// A try has to beat the task's time, at 0, or its use of a device, at 1. Long paths need the first, and wide graphs
/// the second.
inline constexpr double weight_of_use = 0.7;
/// What a try teaches is taken to pay for this part of the expected epochs, and for no more than these.
inline constexpr double paying_part = 0.5;
inline constexpr double most_paying_epochs = 15;
/// The deviation of a guess's logarithm, until a device shares some tasks with others, or a kind of task shares one.
inline constexpr double untried_deviation = 0.7;
inline constexpr double few_tasks_of_a_device = 4;
}  // namespace durations

/// Gains here are logarithms of throughput.
namespace streams {
/// What consecutive batches are taken to differ by, before they have been compared.
inline constexpr double prior_noise = 0.05;
/// A larger difference is a change in the work, not noise.
inline constexpr double largest_noise = 0.2;
/// A trial is void when the batches on its two sides differ by this, beyond some deviations.
inline constexpr double uneven_sides = 0.05;
inline constexpr double uneven_deviations = 3;
/// A trial is set against the better of two batches, which flatters those by about this many deviations.
inline constexpr double best_of_two_bias = 1.0 / 3;
/// Trials go on until their mean is this many standard errors from the needed gain, or there are `most_trials`.
inline constexpr double decisive_errors = 1.5;
inline constexpr std::size_t most_trials = 6;
/// The part of the ideal gain that each step must show. A stream that is needed adds all of it, and others none.
inline constexpr double needed_for_doubling = 0.6;
inline constexpr double needed_for_one_more = 0.4;
inline constexpr double allowed_for_one_fewer = 0.15;
/// With few streams the ideal is large, so these absolute gains decide.
inline constexpr double enough_for_one_more = 0.12;
inline constexpr double most_loss_for_one_fewer = 0.04;
/// The most that a model is slowed when a stream is dropped.
inline constexpr double largest_loss = 0.05;
/// Batches between searches. The rest grows, so that a steady device loses nothing to trials.
inline constexpr std::size_t first_rest = 16;
inline constexpr std::size_t rest_growth = 4;
inline constexpr std::size_t longest_rest = 16384;
}  // namespace streams

}  // namespace yoke::detail::tuning
