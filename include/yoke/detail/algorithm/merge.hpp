#pragma once

#include <yoke/detail/algorithm/blocks.hpp>
#include <yoke/detail/algorithm/records.hpp>
#include <yoke/detail/algorithm/run_cutter.hpp>
#include <yoke/detail/algorithm/run_merger.hpp>
#include <yoke/graph.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

// The second half of a sort, after each chunk has become a sorted run: the host's threads merge the runs. A device
// could do that only by holding them all, since where an element lands depends on the data.
//
// Each thread makes a part of the output, from a stretch of every run. The table `cuts` has a column for each run. Its
// row 0 says where the runs start, and row p + 1 where they end for part p. All parts follow that one table, so every
// element lands once, whatever the comparison answers.
namespace yoke::detail {

/// A run goes on for as long as the next block continues its order. The columns left over get empty runs.
template <class Key, class Less>
struct find_runs {
  std::size_t block;
  Less less;

  void operator()(view<const Key> keys, view<std::size_t> cuts, view<bool> several) const {
    std::size_t runs = 0;
    for (std::size_t first = 0; first < keys.rows(); first += block) {
      if (first == 0 || less(keys[first], keys[first - 1])) cuts(0, runs++) = first;
    }
    several[0] = runs > 1;
    while (runs < cuts.columns()) cuts(0, runs++) = keys.rows();
  }
};

template <class Key, class Less>
struct cut_after_part {
  std::size_t row;
  std::size_t position;
  Less less;

  void operator()(view<const Key> keys, view<const std::size_t> starts, view<std::size_t> cuts) const {
    std::vector<range> runs;
    for (std::size_t run = 0; run < starts.columns() && starts(0, run) < keys.rows(); ++run)
      runs.push_back({starts(0, run), run + 1 < starts.columns() ? starts(0, run + 1) : keys.rows()});
    const std::vector<range> heads = run_cutter(keys.data(), std::move(runs), less).take_least(position);
    for (std::size_t run = 0; run < cuts.columns(); ++run)
      cuts(row, run) = run < heads.size() ? heads[run].end : keys.rows();
  }
};

/// An inconsistent comparison can put a cut before that of the row above. This moves it there, and others back by as
/// much, so that each part keeps its size.
struct uncross_cuts {
  void operator()(view<std::size_t> cuts) const {
    for (std::size_t row = 1; row < cuts.rows(); ++row) {
      std::size_t excess = 0;
      for (std::size_t run = 0; run < cuts.columns(); ++run) {
        const std::size_t uncrossed = std::max(cuts(row, run), cuts(row - 1, run));
        excess += uncrossed - std::exchange(cuts(row, run), uncrossed);
      }
      for (std::size_t run = 0; excess > 0; ++run) {
        const std::size_t back = std::min(excess, cuts(row, run) - cuts(row - 1, run));
        cuts(row, run) -= back;
        excess -= back;
      }
    }
  }
};

template <class Less, class Key, class... Value>
struct merge_part {
  std::size_t row;
  Less less;

  void operator()(view<const std::size_t> cuts, view<record<Key, Value...>> merged, view<const Key> keys,
                  view<const Value>... values) const {
    std::vector<range> runs(cuts.columns());
    for (std::size_t run = 0; run < runs.size(); ++run) runs[run] = {cuts(row - 1, run), cuts(row, run)};
    merge_runs(record_arrays<const Key, const Value...>{keys.data(), values.data()...}, std::move(runs), less,
               std::span(merged.begin(), merged.end()));
  }
};

/// One task, after the last comparison, so that neither an exception nor a stop leaves the keys half replaced.
template <class Key, class... Value>
struct store_merged {
  void operator()(view<const record<Key, Value...>> merged, view<Key> keys, view<Value>... values) const {
    const record_arrays<Key, Value...> to{keys.data(), values.data()...};
    const record<Key, Value...>* const from = merged.data();
    for (std::size_t i = 0, count = merged.rows(); i < count; ++i) to.set(i, from[i]);
  }
};

/// `keys` must be sorted within each block. Runs that already follow each other in order are left alone.
template <class Less, class Key, class... Value>
void add_merge(graph& steps, const std::string& name, blocks cut, const Less& less, const buffer<Key>& keys,
               const buffer<Value>&... values) {
  std::vector<range> parts;
  for_each_host_part(cut, [&](range part) { parts.push_back(part); });
  const buffer<std::size_t> cuts(parts.size() + 1, cut.count());
  const buffer<record<Key, Value...>> merged(keys.rows());
  graph merging;
  for (std::size_t row = 1; row <= parts.size(); ++row) {
    merging.host_task(name + ": cut", read(keys), read(cuts, rows(0, 1)), overwrite(cuts, rows(row, row + 1)),
                      cut_after_part<Key, Less>{row, parts[row - 1].end, less});
  }
  merging.host_task(name + ": uncross", update(cuts), uncross_cuts{});
  for (std::size_t row = 1; row <= parts.size(); ++row) {
    merging.host_task(name + ": merge", read(cuts), overwrite(merged, rows(parts[row - 1].begin, parts[row - 1].end)),
                      read(keys), read(values)..., merge_part<Less, Key, Value...>{row, less});
  }
  merging.host_task(name + ": store", read(merged), update(keys), update(values)..., store_merged<Key, Value...>{});
  const scalar<bool> several_runs;
  steps.host_task(name + ": check", read(keys), overwrite(cuts, rows(0, 1)), overwrite(several_runs),
                  find_runs<Key, Less>{cut.size, less});
  steps.when(name + ": if needed", several_runs, merging);
}

}  // namespace yoke::detail
