#pragma once

#include <yoke/detail/algorithm/gpu_calls.cuh>
#include <yoke/detail/algorithm/merge_sort.cuh>
#include <yoke/detail/algorithm/sort.hpp>

#include <cub/device/device_radix_sort.cuh>

#include <algorithm>
#include <bit>
#include <cstddef>

// The pass of sort.hpp on a GPU.
namespace yoke::detail {

template <class Arrays, class Order, class Rank>
struct rank_records {
  Arrays from;
  typename Arrays::element* records;
  Rank* ranks;
  unsigned* origins;

  __device__ void operator()(unsigned i) const {
    records[i] = from.get(i);
    ranks[i] = Order::rank(from.keys[i]);
    origins[i] = i;
  }
};

template <class Arrays>
struct store_by_origin {
  const typename Arrays::element* records;
  const unsigned* origins;
  Arrays to;

  __device__ void operator()(unsigned i) const { to.set(i, records[origins[i]]); }
};

/// Sorts the keys' ranks: given the keys themselves, CUB would order NaNs by their bits, the negative ones
/// first. CUB and not Thrust, whose releases differ in which comparisons they know.
template <class Order, class Arrays>
void gpu_radix_sort(const cuda_chunk& chunk, Arrays arrays, unsigned count) {
  using rank = decltype(Order::rank(*arrays.keys));
  const scratch_array<typename Arrays::element> records(chunk, count);
  const scratch_array<rank> both_ranks(chunk, std::size_t{2} * count);
  const scratch_array<unsigned> both_origins(chunk, std::size_t{2} * count);
  cub::DoubleBuffer<rank> ranks(both_ranks.data(), both_ranks.data() + count);
  cub::DoubleBuffer<unsigned> origins(both_origins.data(), both_origins.data() + count);
  launch_for_each(chunk, count,
                  rank_records<Arrays, Order, rank>{arrays, records.data(), ranks.Current(), origins.Current()});
  call_cub(chunk, "a radix sort", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, ranks, origins, static_cast<int>(count), 0,
                                           static_cast<int>(8 * sizeof(rank)), chunk.stream());
  });
  launch_for_each(chunk, count, store_by_origin<Arrays>{records.data(), origins.Current(), arrays});
}

/// Scratch lies outside the budget, so a long chunk becomes several runs where it may.
template <class Less, class Key, class... Value>
void run_on_gpu(const sort_pass<Less, Key, Value...>& pass, cuda_chunk chunk, view<Key> keys, view<Value>... values) {
  constexpr std::size_t most_scratch_bytes = std::size_t{512} << 20;
  const auto count = static_cast<std::size_t>(keys.end() - keys.begin());
  const std::size_t longest_run =
      pass.block == 0 ? count
                      : std::max(pass.block, std::bit_floor(most_scratch_bytes / sort_scratch_per_row<Key, Value...>));
  for_each_piece({0, count}, longest_run, [&](range run) {
    const record_arrays<Key, Value...> arrays{keys.data() + run.begin, (values.data() + run.begin)...};
    if constexpr (is_radix_order<Less>) {
      gpu_radix_sort<Less>(chunk, arrays, static_cast<unsigned>(run.size()));
    } else {
      gpu_merge_sort(chunk, arrays, static_cast<unsigned>(run.size()), pass.less);
    }
  });
}

template <class Less, class Key, class... Value>
void run_on_gpu(const sort_buckets<Less, Key, Value...>& pass, cuda_chunk chunk, view<const record<Key, Value...>> runs,
                view<const unsigned> before, view<Key> keys, view<Value>... values) {
  if (keys.begin() == keys.end()) return;
  const collect_pieces<Key, Value...> collect{
      pass.cut.size, pass.cut({chunk.begin(), chunk.end()}), runs, before, {keys.data(), values.data()...}};
  launch_for_each(chunk, static_cast<unsigned>(keys.end() - keys.begin()), collect);
  run_on_gpu(pass.sort, chunk, keys, values...);
}

}  // namespace yoke::detail
