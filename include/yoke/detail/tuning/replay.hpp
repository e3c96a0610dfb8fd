#pragma once

#include <cstddef>

namespace yoke::detail::tuning::replay {

/// The dynamic path costs a trip through the host for each task. Where tasks are longer than this on average, that is
/// under 1% of the time, and stealing is worth more.
inline constexpr double longest_gpu_task = 4e-3;
inline constexpr double longest_cpu_task = 1e-3;

/// An unsplit task on a CPU that takes longer is worth placing and stealing, and may be one that sleeps.
inline constexpr double longest_bound_task = 50e-6;

/// Dynamic passes before the first replay: one to probe, one to split, and one to compare replay with.
inline constexpr std::size_t settling_passes = 3;
/// And after one that tried out a device or a number of streams.
inline constexpr std::size_t passes_after_exploring = 2;
/// A graph that is still exploring after this many is tuned for the dynamic path.
inline constexpr std::size_t longest_settling = 16;
/// A loop with fewer passes would not repay its recordings.
inline constexpr std::size_t fewest_loop_passes = 8;

/// The first windows bring rows home and find the split, so they are not judged.
inline constexpr std::size_t unjudged_windows = 4;
/// Replay ends when this many windows running are slower than the dynamic path, by more than the ratio.
inline constexpr std::size_t losing_windows = 3;
inline constexpr double losing_ratio = 1.01;
/// If that comes within this many windows, the wait for the next try grows by the factor, up to the limit.
inline constexpr std::size_t short_stint = 64;
inline constexpr std::size_t wait_growth = 4;
inline constexpr std::size_t longest_wait = 4096;
/// It is also long enough for such tries to lose no more than this part of the time.
inline constexpr double time_for_tries = 0.01;

/// Only a dynamic pass probes idle devices and moves unsplit tasks. One comes after this many times its own length,
/// which doubles up to the limit.
inline constexpr double first_refresh = 400;
inline constexpr double longest_refresh = 6400;

/// What is queued at once. Draining a GPU takes about 25 us, and a stop has to wait for the window.
inline constexpr double window_seconds = 8e-3;
inline constexpr std::size_t most_window_passes = 1024;

/// After a change, this many passes running are timed. Then the gaps double, up to the limit.
inline constexpr std::size_t close_samples = 3;
inline constexpr double longest_sample_gap = 50e-3;
/// Two windows running that differ from the last sample's by this ratio count as a change.
inline constexpr double drift_ratio = 1.25;

/// Of a pass, with its loops unrolled.
inline constexpr std::size_t most_tasks = 1024;
inline constexpr std::size_t most_steps = 8192;
/// Two for swap_contents, each with and without a look by the host, and the passes that lead into them.
inline constexpr std::size_t most_recordings = 8;

/// A copy of this size takes less than the events and the extra launch that would hide it, so it stays on the stream of
/// the kernels.
inline constexpr std::size_t inline_copy_bytes = std::size_t{16} << 10U;
/// That is, beside kernels shorter than this, which is about what the host takes to submit all that.
inline constexpr double shortest_hiding_kernel = 15e-6;
/// Between peers a halo takes one copy and not two, so hiding it gains less for the same calls.
inline constexpr double shortest_hiding_kernel_of_peers = 60e-6;
/// With fewer GPUs, one of them collects the parts of a sum as soon as the host could.
inline constexpr std::size_t fewest_gpus_to_gather = 3;
/// Every GPU gets every other's partial sums, which for more than this costs more than the trip through the host.
inline constexpr std::size_t most_merged_bytes = std::size_t{256} << 10U;
/// One block merges this many sums in about the time that a kernel of their own would take to start.
inline constexpr std::size_t most_fused_sums = 4096;
/// A buffer of this size that the host reads between passes is sent ahead of the read.
inline constexpr std::size_t result_bytes = 4096;

/// Kernels that follow each other on a stream become a CUDA graph if there are this many, if they take less than this
/// on average, which is a few launches, and once their recording has had this many passes.
inline constexpr std::size_t fewest_graph_kernels = 3;
inline constexpr double longest_graph_kernel = 10e-6;
inline constexpr std::size_t passes_before_graphs = 32;
/// A GPU's thread drops its graphs when it has more, since most are then of recordings that have gone.
inline constexpr std::size_t most_graphs = 256;

/// A thread that sleeps until a GPU has finished hears of it about 25 us late, which is 1% of this. For a window that
/// is likely to be shorter, threads wait as plain CUDA does.
inline constexpr double longest_brief_window = 2.5e-3;

/// How long a thread spins for another before it sleeps. A wake-up then costs under 2% of the wait.
inline constexpr double spin_seconds = 300e-6;

}  // namespace yoke::detail::tuning::replay
