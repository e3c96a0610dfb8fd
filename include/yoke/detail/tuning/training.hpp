#pragma once

#include <cstddef>

// How the trainer sizes its batches.
namespace yoke::detail::tuning {

namespace training {
/// The local batches move when the step would then take less than this part of its time.
inline constexpr double worthwhile_split = 0.99;
/// Where new sizes are costly, so many earlier splits are kept to go back to. PyTorch keeps as many compiled shapes.
inline constexpr std::size_t remembered_splits = 8;
/// A measured peak may grow to this part of a device's memory. The rest is for fragmentation.
inline constexpr double usable_memory = 0.85;
/// Between changes of the global batch, so that the noise scale has seen the last one.
inline constexpr std::size_t steps_between_batches = 16;
/// The global batch moves for this much more goodput. Less may be noise.
inline constexpr double worthwhile_goodput = 1.05;
/// The batches that it compares are one in this many apart, where goodput differs by less than that.
inline constexpr std::size_t batch_step_divisor = 6;
/// The optimiser's state moves to a device that is this much faster than the one that has it.
inline constexpr double worthwhile_lead = 1.5;
/// One in this many gathered samples is spare, so that a small change of the split needs no new graph.
inline constexpr std::size_t gather_slack_divisor = 16;
/// One in this many of a device's bytes is left for small buffers and alignment.
inline constexpr std::size_t reserve_divisor = 16;
}  // namespace training

/// Steps with parts of very different sizes, which tell fixed costs from rates.
namespace survey {
/// An ordinary one, then two with a small part for each half of the devices.
inline constexpr std::size_t steps = 5;
/// A survey is stale after this many steps, or when the batch has grown by `batch_ratio`.
inline constexpr std::size_t interval_steps = 1024;
/// Where parts cannot shrink, it also changes the global batch by this ratio.
inline constexpr std::size_t batch_ratio = 4;
/// A small part is one in this many of the usual, unless the step would then take `slowest_step` times as long.
inline constexpr std::size_t shrink_divisor = 8;
inline constexpr double slowest_step = 6;
/// Two timings give a line when their sizes differ by this ratio.
inline constexpr std::size_t separating_ratio = 3;
}  // namespace survey

namespace straggler {
/// A device that is this much slower than usual is straggling.
inline constexpr double margin = 1.2;
/// After this many steps it is simply a slower device.
inline constexpr std::size_t longest_steps = 200;
/// Of the PID on the logarithm of its handicap. No model helps it, so it takes larger steps than a split's.
inline constexpr double proportional = 0.2;
inline constexpr double integral = 0.55;
inline constexpr double largest_step = 1.5;
inline constexpr double largest_output = 7;
}  // namespace straggler

/// Single steps give very noisy estimates, so it is a mean of about fifty, and unknown for the first few.
namespace noise_scale {
inline constexpr double gain = 0.02;
inline constexpr std::size_t fewest_steps = 8;
}  // namespace noise_scale

}  // namespace yoke::detail::tuning
