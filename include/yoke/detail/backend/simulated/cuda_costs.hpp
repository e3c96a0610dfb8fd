#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/instruction.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>

// The calls that the CUDA back end makes for an instruction, and what a simulated host pays for them.
namespace yoke::detail {

/// In seconds. The first is published, and the rest are estimates: `yoke-bench gpu` measures them on a real GPU.
namespace cuda_costs {
inline constexpr double call = 2.5e-6;           ///< To the thread that makes a launch, a copy or a fill.
inline constexpr double event = 0.7e-6;          ///< The same to record an event, or have a stream wait for one.
inline constexpr double until_start = 5e-6;      ///< From submission to the earliest start.
inline constexpr double on_device = 3e-6;        ///< To the GPU or its copy engine, at the start of each.
inline constexpr double between_streams = 2e-6;  ///< From an event to the start of what waits for it.
inline constexpr double until_known = 10e-6;     ///< From an end until a host thread knows.
inline constexpr double spin = 0.5e-6;           ///< To hand over to a thread that is still spinning.
inline constexpr double wake = 5e-6;             ///< To hand over to a thread that sleeps.
}  // namespace cuda_costs

struct cuda_calls {
  std::size_t work = 1;    ///< Launches, copies or fills.
  std::size_t staged = 0;  ///< The copies among them that go through a bounce buffer. Each records an event.
};

/// The CUDA calls that a simulated host has paid for.
struct cuda_call_counts {
  std::size_t launches = 0;
  std::size_t graph_launches = 0;
  std::size_t copies = 0;
  std::size_t fills = 0;
  std::size_t event_records = 0;
  std::size_t event_waits = 0;

  void add(action what, const cuda_calls& made) {
    std::size_t& others = what == action::zero ? fills : copies;
    (what == action::run || what == action::pack || what == action::unpack ? launches : others) += made.work;
    event_records += made.staged;
  }
};

/// For a copy of the bytes at `offsets` in a host block, whose pages are pinned a window at a time. A block that does
/// not own its pages is taken to begin and end inside one, as those from an allocator do.
inline cuda_calls calls_for_copy(range offsets, const host_block& block) {
  if (!block.is_worth_pinning()) return {1, 1};
  constexpr std::size_t window = tuning::cuda::pinned_window_bytes;
  const std::size_t edges =
      block.owns_pages ? 0 : (offsets.begin == 0 ? 1U : 0U) + (offsets.end == block.bytes ? 1U : 0U);
  return {divide_up(offsets.end, window) - offsets.begin / window + edges, edges};
}

inline cuda_calls calls_for(const instruction& step) {
  if (step.what == action::run) return {std::max<std::size_t>(step.job->members.size(), 1)};
  if (step.what != action::upload && step.what != action::download) return {};
  const std::size_t first = step.buffer != nullptr ? step.rows.begin * step.buffer->row_bytes() : 0;
  return calls_for_copy({first, first + step.bytes}, *step.host);
}

/// What a thread waits for a download between epochs, which a GPU's own thread makes for it.
inline double seconds_to_read(range offsets, const host_block& block, double link_bytes_per_second) {
  const cuda_calls calls = calls_for_copy(offsets, block);
  const double round_trip = cuda_costs::event + cuda_costs::until_start + cuda_costs::until_known;
  return 2 * cuda_costs::wake + static_cast<double>(calls.work) * (cuda_costs::call + cuda_costs::on_device) +
         static_cast<double>(calls.staged + 1) * round_trip +
         static_cast<double>(offsets.size()) / link_bytes_per_second;
}

}  // namespace yoke::detail
