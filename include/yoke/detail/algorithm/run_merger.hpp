#pragma once

#include <yoke/detail/algorithm/merge_sort.hpp>
#include <yoke/detail/algorithm/records.hpp>
#include <yoke/detail/algorithm/run_cutter.hpp>
#include <yoke/detail/memory/host_block.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

// The stable merge of many runs on one thread.
namespace yoke::detail {

/// Merges neighbours in rounds, back and forth between `to` and `spare`, so that the last round ends in `to`.
template <class Arrays, class Less, class Record>
void merge_in_rounds(Arrays from, std::vector<range> runs, const by_key<Less>& order, Record* to, Record* spare) {
  std::erase_if(runs, [](range run) { return run.empty(); });
  if (std::bit_width(runs.size() - 1) % 2 != 0) std::swap(to, spare);
  std::size_t filled = 0;
  for (range& run : runs) {
    for (std::size_t i = 0; i < run.size(); ++i) to[filled + i] = from.get(run.begin + i);
    run = {filled, filled + run.size()};
    filled = run.end;
  }
  for (; runs.size() > 1; std::swap(to, spare)) {
    for (std::size_t i = 0; i < runs.size(); i += 2) {
      const range left = runs[i];
      const range right = i + 1 < runs.size() ? runs[i + 1] : range{left.end, left.end};
      merge_two<Record>({to + left.begin, left.size()}, {to + right.begin, right.size()}, spare + left.begin, order);
      runs[i / 2] = {left.begin, right.end};
    }
    runs.resize(divide_up(runs.size(), 2));
  }
}

/// The runs are positions in `from`, and together as long as `to`.
template <class Arrays, class Less, class Record>
void merge_runs(Arrays from, std::vector<range> runs, const Less& less, std::span<Record> to) {
  // Short slices keep the rounds of merging in the cache, and long ones pay for the search among many runs.
  constexpr std::size_t cached_bytes = std::size_t{256} << 10;
  constexpr std::size_t least_per_run = 1024;
  std::erase_if(runs, [](range run) { return run.empty(); });
  const std::size_t slice = std::min(to.size(), std::max(cached_bytes / sizeof(Record), least_per_run * runs.size()));
  const host_block spare = host_block::zeroed(slice * sizeof(Record));  // A record may have no default constructor.
  const by_key<Less> order{less};
  run_cutter cutter(from.keys, std::move(runs), less);
  for_each_piece({0, to.size()}, slice, [&](range part) {
    merge_in_rounds(from, cutter.take_least(part.size()), order, &to[part.begin],
                    reinterpret_cast<Record*>(spare.data));
  });
}

}  // namespace yoke::detail
