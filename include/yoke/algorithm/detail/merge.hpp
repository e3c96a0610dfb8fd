#pragma once

#include <yoke/algorithm/detail/blocks.hpp>
#include <yoke/algorithm/detail/run_merger.hpp>
#include <yoke/graph.hpp>

#include <cstddef>
#include <span>
#include <string>

// The second half of a sort, after each chunk has become a sorted run: the host's threads merge the runs. A device
// could do that only by holding them all, since where an element lands depends on the data.
namespace yoke::detail {

/// A key, with its value if it has one.
template <class Key, class... Value>
struct record {
  Key key;
};

template <class Key, class Value>
struct record<Key, Value> {
  Key key;
  Value value;
};

template <class Less>
struct by_key {
  Less less;

  template <class Record>
  bool operator()(const Record& a, const Record& b) const {
    return less(a.key, b.key);
  }
};

template <class Records, class Key, class... Value>
void store_records(const Records& records, Key* keys, Value*... values) {
  for (std::size_t i = 0; i < records.size(); ++i) {
    keys[i] = records[i].key;
    ((values[i] = records[i].value), ...);
  }
}

template <class Key, class Less>
struct look_for_descent {
  std::size_t block;
  Less less;

  void operator()(view<const Key> keys, view<bool> found) const {
    std::size_t border = block;
    while (border < keys.rows() && !less(keys[border], keys[border - 1])) border += block;
    found[0] = border < keys.rows();
  }
};

template <class Key, class... Value>
struct set_runs_aside {
  range part;

  void operator()(view<record<Key, Value...>> runs, view<const Key> keys, view<const Value>... values) const {
    for (std::size_t i = part.begin, end = part.end; i < end; ++i) runs[i] = {keys[i], values[i]...};
  }
};

template <class Less, class Key, class... Value>
struct merge_runs {
  using element = record<Key, Value...>;

  range part;
  std::size_t block;
  by_key<Less> order;

  void operator()(view<const element> runs, view<Key> keys, view<Value>... values) const {
    run_merger<element, by_key<Less>> merger({runs.begin(), runs.end()}, block, order);
    merger.merge(
        part, [&](std::size_t at, std::span<const element> slice) { store_records(slice, &keys[at], &values[at]...); });
  }
};

/// `keys` must be sorted within each block. Runs that already follow each other in order are left alone.
template <class Less, class Key, class... Value>
void add_merge(graph& steps, const std::string& name, blocks cut, const Less& less, const buffer<Key>& keys,
               const buffer<Value>&... values) {
  const buffer<record<Key, Value...>> runs(keys.rows());
  graph merging;
  for_each_host_part(cut, [&](range part) {
    const auto own = rows(part.begin, part.end);
    merging.host_task(name + ": set aside", overwrite(runs, own), read(keys, own), read(values, own)...,
                      set_runs_aside<Key, Value...>{part});
  });
  for_each_host_part(cut, [&](range part) {
    const auto own = rows(part.begin, part.end);
    merging.host_task(name + ": merge", read(runs), overwrite(keys, own), overwrite(values, own)...,
                      merge_runs<Less, Key, Value...>{part, cut.size, {less}});
  });
  const scalar<bool> descends;
  steps.host_task(name + ": check", read(keys), overwrite(descends), look_for_descent<Key, Less>{cut.size, less});
  steps.when(name + ": if needed", descends, merging);
}

}  // namespace yoke::detail
