#pragma once

#include <yoke/detail/algorithm/passes.hpp>
#include <yoke/detail/algorithm/sort_pass.hpp>
#include <yoke/detail/algorithm/stepwise_pass.hpp>
#include <yoke/sparse.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

// The second half of a sort on several devices, after each block has become a sorted run. Splitters from a sample cut
// the keys into as many buckets as there are blocks. A device then fetches its buckets' pieces of every run, and sorts
// them. Equal keys are told apart by their positions, which keeps the buckets even and the sort stable.
//
// before(b, r) counts the keys of the runs before r that lie in the buckets before b.

inline constexpr std::size_t samples_of_a_block = 32;

/// Each block's samples start a little later than the last one's. Otherwise those of random keys would fall together.
YOKE_HD inline std::size_t sampled_row(blocks cut, std::size_t sample) {
  const std::size_t block = sample / samples_of_a_block;
  const std::size_t count = divide_up(cut.rows, cut.size);
  const std::size_t first = block * cut.size;
  const std::size_t length = cut.rows - first < cut.size ? cut.rows - first : cut.size;
  return first + (sample % samples_of_a_block * count + block) * length / (samples_of_a_block * count);
}

template <class Key, class... Value>
struct copy_to_runs {
  [[nodiscard]] static range steps(range rows) { return rows; }

  YOKE_HD static void step(std::size_t i, view<record<Key, Value...>> runs, view<const Key> keys,
                           view<const Value>... values) {
    runs[i] = {keys[i], values[i]...};
  }
};

template <class Key>
struct take_samples {
  blocks cut;

  [[nodiscard]] range steps(range rows) const {
    return {cut(rows).begin * samples_of_a_block, cut(rows).end * samples_of_a_block};
  }
  YOKE_HD void step(std::size_t i, view<const Key> keys, view<Key> samples) const {
    samples[i] = keys[sampled_row(cut, i)];
  }
};

/// Row b of the splitters is the first key of bucket b, with its position.
template <class Less, class Key>
struct choose_splitters {
  blocks cut;
  Less less;

  void operator()(view<const Key> samples, view<record<Key, std::size_t>> splitters) const {
    std::vector<record<Key, std::size_t>> sorted;
    sorted.reserve(cut.count() * samples_of_a_block);
    for (std::size_t i = 0; i < cut.count() * samples_of_a_block; ++i)
      sorted.push_back({samples[i], sampled_row(cut, i)});
    merge_sort(sorted, by_key<Less>{less});
    // The last block may be short, and its samples then stand for fewer rows.
    std::size_t bucket = 0;
    std::size_t weight = 0;
    for (const auto& each : sorted) {
      if (bucket < cut.count() && weight >= bucket * cut.size * samples_of_a_block) splitters[bucket++] = each;
      weight += std::min(cut.size, cut.rows - round_down(each.value, cut.size));
    }
    while (bucket < cut.count()) splitters[bucket++] = sorted.back();
  }
};

/// cuts(r, b) counts the keys of run r that come before splitter b.
template <class Less, class Key>
struct cut_runs {
  blocks cut;
  Less less;

  [[nodiscard]] range steps(range rows) const { return {cut(rows).begin * cut.count(), cut(rows).end * cut.count()}; }

  YOKE_HD void step(std::size_t i, view<const Key> keys, view<const record<Key, std::size_t>> splitters,
                    view<unsigned> cuts) const {
    const std::size_t first = i / cuts.columns() * cut.size;
    const record<Key, std::size_t>& splitter = splitters[i % cuts.columns()];
    range doubt{first, cut.rows - first < cut.size ? cut.rows : first + cut.size};
    while (!doubt.empty()) {
      const std::size_t middle = doubt.begin + doubt.size() / 2;
      const bool is_before =
          middle < splitter.value ? !less(splitter.key, keys[middle]) : less(keys[middle], splitter.key);
      doubt = is_before ? range{middle + 1, doubt.end} : range{doubt.begin, middle};
    }
    cuts[i] = static_cast<unsigned>(doubt.begin - first);
  }
};

/// A run's cuts never go back, so each key lands once whatever the comparison has answered.
struct list_pieces {
  blocks cut;

  void operator()(view<const unsigned> cuts, view<unsigned> before, view<std::size_t> pieces,
                  view<std::size_t> offsets) const {
    const std::size_t count = cut.count();
    for (std::size_t bucket = 0; bucket <= count; ++bucket) before(bucket, 0) = 0;
    for (std::size_t run = 0; run < count; ++run) {
      const range rows{run * cut.size, std::min((run + 1) * cut.size, cut.rows)};
      std::size_t begin = rows.begin;
      before(0, run + 1) = 0;
      for (std::size_t bucket = 0; bucket < count; ++bucket) {
        const std::size_t end = bucket + 1 < count ? std::max(begin, rows.begin + cuts(run, bucket + 1)) : rows.end;
        pieces(bucket, 2 * run) = std::exchange(begin, end);
        pieces(bucket, 2 * run + 1) = end;
        before(bucket + 1, run + 1) = before(bucket + 1, run) + static_cast<unsigned>(end - rows.begin);
      }
    }
    for (std::size_t bucket = 0; bucket <= count; ++bucket) offsets[bucket] = before(bucket, count);
  }
};

/// Lays some buckets' pieces end to end, in the order of their runs.
template <class Key, class... Value>
struct collect_pieces {
  std::size_t block;
  range buckets;
  view<const record<Key, Value...>> runs;
  view<const unsigned> before;
  record_arrays<Key, Value...> to;

  YOKE_HD void operator()(unsigned i) const {
    range doubt{0, before.columns() - 1};
    while (doubt.size() > 1) {
      const std::size_t middle = doubt.begin + doubt.size() / 2;
      doubt = pieces_before(middle) <= i ? range{middle, doubt.end} : range{doubt.begin, middle};
    }
    const std::size_t run = doubt.begin;
    const std::size_t skipped = before(buckets.begin, run + 1) - before(buckets.begin, run);
    to.set(i, runs[run * block + skipped + (i - pieces_before(run))]);
  }

  [[nodiscard]] YOKE_HD unsigned pieces_before(std::size_t run) const {
    return before(buckets.end, run) - before(buckets.begin, run);
  }
};

template <class Less, class Key, class... Value>
struct sort_buckets {
  blocks cut;
  sort_pass<Less, Key, Value...> sort;

  void operator()(host_chunk chunk, view<const record<Key, Value...>> runs, view<const unsigned> before, view<Key> keys,
                  view<Value>... values) const {
    const collect_pieces<Key, Value...> collect{
        cut.size, cut({chunk.begin(), chunk.end()}), runs, before, {keys.data(), values.data()...}};
    for (unsigned i = 0; i < keys.end() - keys.begin(); ++i) collect(i);
    sort(chunk, keys, values...);
  }
};

/// `keys` must be sorted within each block, and have fewer than 2^31 rows.
template <class Compiler, class Less, class Key, class... Value>
void add_exchange(graph& steps, const std::string& name, blocks cut, const Less& less, const buffer<Key>& keys,
                  const buffer<Value>&... values) {
  const std::size_t count = cut.count();
  const buffer<record<Key, Value...>> runs(cut.rows);
  const buffer<Key> samples(count, samples_of_a_block);
  const buffer<record<Key, std::size_t>> splitters(count);
  const buffer<unsigned> cuts(count, count);
  const buffer<unsigned> before(count + 1, count + 1);
  const buffer<std::size_t> pieces(count, 2 * count);
  const buffer<std::size_t> offsets(count + 1);
  add_pass<Compiler>(steps, name + ": sample", cut, read(keys), overwrite(samples, cut),
                     stepwise_pass<take_samples<Key>>{{cut}});
  add_pass<Compiler>(steps, name + ": set aside", cut, overwrite(runs), read(keys), read(values)...,
                     stepwise_pass<copy_to_runs<Key, Value...>>{});
  steps.host_task(name + ": splitters", read(samples), overwrite(splitters), choose_splitters<Less, Key>{cut, less});
  add_pass<Compiler>(steps, name + ": search", cut, read(keys), read(splitters, whole), overwrite(cuts, cut),
                     stepwise_pass<cut_runs<Less, Key>>{{cut, less}});
  steps.host_task(name + ": list", read(cuts), overwrite(before), overwrite(pieces), overwrite(offsets),
                  list_pieces{cut});
  indexed_mapper own_pieces = indexed_by<std::size_t, blocks, host_compiler>(pieces, cut);
  own_pieces.unread.lists_ranges = true;
  const segments_mapper own_rows = segments_of(offsets, cut.size);
  add_pass<Compiler>(steps, name + ": buckets", cut, read(runs, std::move(own_pieces)),
                     read(before, blocks_and_next{cut}), overwrite(keys, own_rows), overwrite(values, own_rows)...,
                     sort_buckets<Less, Key, Value...>{cut, {0, less}});
}

}  // namespace yoke::detail
