#pragma once

#include <cstddef>
#include <cstdint>

// How device memory is shared out.
namespace yoke::detail::tuning {

/// A share that does not fit is streamed through a part of the budget, and the rest stays resident.
namespace streaming {
inline constexpr double part_of_budget = 0.2;
/// A small memory gives up to this part, to reach these bytes, or its batches would be all overhead.
inline constexpr double part_of_small_budget = 0.75;
inline constexpr double enough_bytes = 32e6;
/// In memory at once: arriving, running, being saved, and waiting to be freed.
inline constexpr std::size_t batches = 6;
/// With less than one in this many of its bytes to spare, a device has to evict for any guest.
inline constexpr std::size_t full_divisor = 64;
}  // namespace streaming

namespace home {
/// A home has this part of its share to spare on each side, so that borders can move without a new extent.
inline constexpr double slack = 1.0 / 16;
/// Both sides together take no more than half of the memory that is left over.
inline constexpr double slack_of_headroom = 0.25;
/// An old home is kept until it takes this part of that memory, since a new one may have to be filled through the host.
inline constexpr double excess_of_headroom = 0.85;
/// For a streamed share, an old home will do if it is no larger than this, and has this part of the right rows.
inline constexpr double largest_resident = 1.05;
inline constexpr double least_useful = 0.9;
}  // namespace home

/// The epochs for which an unused guest is kept, since the same steal may recur.
namespace guest {
inline constexpr std::uint64_t epochs_to_forget = 16;
/// The same for one that a home overlaps, which is only waiting for its rows to move there.
inline constexpr std::uint64_t epochs_when_replaced = 3;
}  // namespace guest

/// Runs that overlap.
namespace arbiter {
/// Memory is plentiful when it holds this many copies: old and new homes, stolen rows, partial sums.
inline constexpr std::size_t copies = 4;
/// Otherwise a run keeps it many times as long as exchanging the data would take, within these seconds.
inline constexpr double seconds_per_byte = 2e-9;
inline constexpr double shortest_turn = 1e-3;
inline constexpr double longest_turn = 1;
}  // namespace arbiter

namespace cuda {
/// Of a GPU's free memory. The rest is for the user's libraries and for kernels' stacks.
inline constexpr std::size_t budget_percent = 85;
/// Long enough for a copy to reach the link's rate, short enough not to pin much that no device wants.
inline constexpr std::size_t pinned_window_bytes = std::size_t{8} << 20U;
/// Below this, staging costs less than a registration could save.
inline constexpr std::size_t least_pinned_bytes = std::size_t{256} << 10U;
/// A block of this many pages is padded to whole ones. For a smaller one that would more than double the memory.
inline constexpr std::size_t fewest_own_pages = 2;
/// Cached blocks may waste one in this many bytes of a block, and of the budget.
inline constexpr std::size_t block_waste_divisor = 4;
inline constexpr std::size_t total_waste_divisor = 16;
/// Items differ in size, so this many sizes of scratch to each doubling let the cache serve the next one.
inline constexpr std::size_t scratch_sizes = 8;
}  // namespace cuda

/// Copies of some rows among others, or of some columns.
namespace packing {
/// Named rows go as they lie, gaps included, when that is at most this many times their bytes, or only so many bytes.
inline constexpr std::size_t most_waste = 2;
inline constexpr std::size_t negligible_bytes = 512;
/// A stretch of them gets a copy of its own when it takes about as long as a copy's latency. Its gaps are this short.
inline constexpr std::size_t run_bytes = std::size_t{64} << 10U;
inline constexpr std::size_t longest_gap = 8;
/// Indices are summed up in this many blocks, for windows, and in this many samples, for forecasts.
inline constexpr std::size_t blocks = 4096;
inline constexpr std::size_t samples = 2048;
/// With fewer samples than this among an item's indices, each is taken to name another row.
inline constexpr std::size_t fewest_samples = 8;
/// A row that this many samples name is a hub, and stands for no others.
inline constexpr std::size_t samples_of_a_hub = 3;
/// The sets of named rows that are kept for an access, and the readers that an extent keeps track of.
inline constexpr std::size_t most_sets = 256;
inline constexpr std::size_t most_readers = 64;
/// Scratch for a share lasts until it has been unused for these dynamic epochs. That of a single item lasts until this
/// many others have been used.
inline constexpr std::size_t epochs_to_forget = 4;
inline constexpr std::size_t recent_scratch = 8;
/// A share's columns are fetched together if they take at most this part of the memory that homes leave.
inline constexpr double columns_of_spare = 0.5;
}  // namespace packing

/// One search of a memory finds this part of its extents to evict, so that evicting all of them takes linear time.
inline constexpr std::size_t victims_divisor = 16;

}  // namespace yoke::detail::tuning
