#pragma once

#include <cstddef>

// What devices are given, within an epoch. Times are in seconds.
namespace yoke::detail::tuning {

/// The dispatcher looks at no more open tasks, which keeps its cost per item independent of the graph's size.
inline constexpr std::size_t lookahead_tasks = 16;

/// Rows that wait for a neighbour's halo go last, if the range is at least this many halos long.
inline constexpr std::size_t halos_to_reorder = 4;

namespace feeding {
/// In flight on one device. What is queued cannot be stolen.
inline constexpr std::size_t most_batches = 8;
/// A batch's copies need a place in the pipeline once they take this part of its time.
inline constexpr double notable_copy = 1.0 / 8;
/// Stolen rows are allocated in blocks, this many to a share, so that the next steal finds the same extent.
inline constexpr std::size_t stolen_blocks = 16;
}  // namespace feeding

namespace batch {
/// The shortest batch: its fixed cost is then 3% of it, the next can be queued before it ends, and the dispatcher's
/// own few microseconds do not show.
inline constexpr double fixed_costs = 30;
inline constexpr double latencies = 1.5;
inline constexpr double least_seconds = 30e-6;

/// While nothing is known, a batch is one in this many of a device's even share, so that the slowest cannot stall.
inline constexpr std::size_t first_divisor = 8192;
/// With fewer grains it could not be told from the one-grain items that show the fixed cost.
inline constexpr std::size_t fewest_first_grains = 3;
/// Each batch may be this many times the largest so far, until the rate is known.
inline constexpr std::size_t growth = 8;
/// Or this many, while it stays within the shortest batch.
inline constexpr std::size_t brief_growth = 64;

/// The part of the time left that a batch may take while its rate is rough: with no thief about, and with some.
inline constexpr double unshared_untimed_part = 1.0 / 4;
inline constexpr double untimed_part = 1.0 / 12;
/// The same while the cost map is new.
inline constexpr double unmapped_part = 1.0 / 24;
/// The same once all is known. A slowdown wastes the work out of reach: two batches on a device that queues ahead.
inline constexpr double queued_part = 0.2;
inline constexpr double calm_queued_part = 0.25;
inline constexpr double unqueued_part = 0.6;
inline constexpr double unqueued_part_of_epoch = 0.38;

/// Each of this many devices in a row takes a slightly smaller part, or all would report at the same instants and
/// queue for the dispatcher.
inline constexpr std::size_t stagger_period = 8;
inline constexpr double stagger = 0.015;

/// A device whose batches vary by less than this needs no fine grain at the end.
inline constexpr double calm_noise = 0.03;
/// Nor may more than this part of the work have been stolen in the last epoch. Among many devices a little always is.
inline constexpr double calm_stolen_part = 0.001;
/// Its batch is no shorter than either of these. Keeping work back for thieves then costs under 1%.
inline constexpr double calm_part_of_epoch = 0.03;
inline constexpr double calm_fixed_costs = 150;

/// A rest under this part of a batch's time goes with it.
inline constexpr double joined_rest = 1.0 / 3;
/// Copies under this part of the shortest batch are not worth a pipeline.
inline constexpr double negligible_copy = 0.25;

/// In a run that may be stopped, and so may be in the background: others get the device between its batches.
inline constexpr double longest_stoppable = 0.05;
/// Where a stop has to wait for the batch's end. It is still hundreds of times the cost of a launch.
inline constexpr double longest_uninterrupted = 0.005;
}  // namespace batch

namespace stealing {
/// Only the devices that finish last are looked at, so a steal's cost does not grow with their number.
inline constexpr std::size_t most_victims = 3;
/// Costs are not proportional to a steal's size, so finding it takes some tries. It ends when this close.
inline constexpr int sizing_tries = 4;
inline constexpr double close_enough = 0.03;
/// A probe takes at most one in this many of the victim's indices.
inline constexpr std::size_t probe_divisor = 8;
}  // namespace stealing

/// Of unsplit tasks.
namespace placement {
/// The schedule is followed while tasks keep within this part of the epoch, and this much jitter, of their times.
inline constexpr double tolerance = 0.02;
inline constexpr double jitter_seconds = 50e-6;
/// An alarm for an overdue task rings no sooner, since each costs a wake-up.
inline constexpr double soonest_alarm = 1e-3;
/// A queued task cannot be stolen, so it queues only behind work that ends within this many of the waits it saves.
inline constexpr double waits_worth_queuing = 50;
/// Copies queue behind one that waits, so a predecessor elsewhere must end within this many latencies.
inline constexpr double latencies_to_go_early = 100;
/// A longer task would keep split work off a CPU's other threads, so it gets a spare lane.
inline constexpr double long_task_seconds = 200e-6;
/// A stolen task's rows come to the thief, and its results go back.
inline constexpr double trips_of_stolen_rows = 2;
/// To wake a host thread.
inline constexpr double wake_seconds = 20e-6;
}  // namespace placement

/// The search for a shorter schedule of unsplit tasks.
namespace search {
/// The parts of the epochs' time that go to the search, and to trying unused devices.
inline constexpr double time_for_planning = 0.005;
inline constexpr double time_for_probes = 0.005;
/// What a try costs the host: at all, for each task, and for each task or edge on each processor. They stand in for
/// the clock, so that the same timings give the same schedules.
inline constexpr double seconds_per_try = 1e-6;
inline constexpr double seconds_per_task = 1e-7;
inline constexpr double seconds_per_choice = 1e-8;
/// Estimating the durations costs about this many tries, so a round waits until it can afford a few more.
inline constexpr double tries_for_estimating = 4;
inline constexpr double fewest_tries = 6;
/// In one round, so that no epoch starts very late.
inline constexpr double most_tries = 400;
/// It rests after this many tries without a gain, until the durations change by `fresh_start`.
inline constexpr std::size_t patience = 2000;
inline constexpr double fresh_start = 0.02;
/// A smaller gain is not worth another order.
inline constexpr double least_gain = 1e-4;
/// How often a mutation changes the load penalty, which it draws from these powers of two.
inline constexpr double penalty_mutations = 0.2;
inline constexpr double least_penalty_exponent = -4;
inline constexpr double penalty_octaves = 6;
/// Otherwise it changes a part of the weights by some reach, each drawn over these octaves so that all scales occur.
inline constexpr double part_octaves = 6;
inline constexpr double reach_octaves = 5;
/// Beyond these a task is first or last in any case.
inline constexpr float least_weight = 0.1F;
inline constexpr float most_weight = 10;
/// Within epochs, the schedule is revised at most this often in all.
inline constexpr std::size_t revisions_per_device = 2;
/// The most devices in a pipeline.
inline constexpr std::size_t most_stages = 16;
/// Idle gaps kept on each processor, so that the time for a task does not grow with their number.
inline constexpr std::size_t most_gaps = 64;
}  // namespace search

namespace fusion {
/// A few times the cost of dispatching a task.
inline constexpr double tiny_seconds = 8e-6;
/// A task is no longer tiny at this many times that. The gap keeps it from flipping.
inline constexpr double grown_ratio = 4;
/// A cluster's dispatch is then about 1% of it, and it can still be balanced.
inline constexpr double longest_cluster = 100e-6;
/// Finding room for an item takes time with the square of its accesses.
inline constexpr std::size_t most_accesses = 256;
/// A cluster brings all that it touches to one device: at most one in this many of its bytes, and at most these.
inline constexpr std::size_t budget_divisor = 8;
inline constexpr std::size_t most_bytes = std::size_t{16} << 20U;
/// Clustering takes time in proportion to the whole graph, so it waits until one task in this many is newly tiny.
inline constexpr std::size_t news_divisor = 20;
}  // namespace fusion

/// The dispatcher holds its lock for microseconds, and waking from a sleep on it can take hundreds.
inline constexpr double lock_spin_seconds = 50e-6;

/// A device has stalled after this many times its prediction.
namespace stall {
inline constexpr double margin = 20;
/// A busy host, or a GPU that loads a library, may pause for a few.
inline constexpr double least_seconds = 5;
inline constexpr double unpredicted_seconds = 60;
/// Between looks, so that an item costs the watch nothing but a count.
inline constexpr double interval_seconds = 0.5;
}  // namespace stall

/// What a report makes of a run.
namespace report {
/// No shorter task is named as the longest.
inline constexpr double tiny_task_seconds = 10e-6;
/// In a shorter item, a CPU's idle threads count as overhead.
inline constexpr double too_short_to_spread = 200e-6;
/// A device with no larger share was only probed.
inline constexpr double largest_probe = 0.02;
}  // namespace report

}  // namespace yoke::detail::tuning
