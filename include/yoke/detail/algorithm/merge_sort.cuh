#pragma once

#include <yoke/detail/algorithm/gpu_calls.cuh>
#include <yoke/detail/algorithm/records.hpp>
#include <yoke/range.hpp>

#include <utility>

// A stable merge sort on a GPU, for the user's own comparison. Thrust's and CUB's read out of bounds and lose elements
// if that is inconsistent. This one notices, and then leaves the input as it was.
//
// A thread makes one tile of each round's output. Where its inputs start is found as in Green, McColl and Bader, "GPU
// merge path" (2012), but once, so that neighbours agree on it.
namespace yoke::detail {

inline constexpr unsigned merge_tile = 8;

YOKE_HD inline unsigned at_most(unsigned value, unsigned limit) { return value < limit ? value : limit; }

template <class Arrays, class Less>
struct sort_tiles {
  Arrays from;
  typename Arrays::element* to;
  unsigned count;
  unsigned* inconsistent;
  by_key<Less> less;

  __device__ void operator()(unsigned tile) const {
    if (tile == 0) *inconsistent = 0;
    const unsigned first = tile * merge_tile;
    for (unsigned i = first; i < at_most(first + merge_tile, count); ++i) {
      const auto next = from.get(i);
      unsigned place = i;
      for (; place > first && less(next, to[place - 1]); --place) to[place] = to[place - 1];
      to[place] = next;
    }
  }
};

/// A round merges neighbouring runs of `width` elements, a power of two.
template <class Record, class Less>
struct merge_round {
  const Record* from;
  unsigned count;
  unsigned width;
  unsigned* left_starts;  ///< For each tile, its first element in the left run.
  by_key<Less> less;

  struct run_pair {
    unsigned begin;
    unsigned middle;
    unsigned end;
  };

  [[nodiscard]] __device__ run_pair pair_at(unsigned position) const {
    const unsigned begin = position & ~(2 * width - 1);
    return {begin, at_most(begin + width, count), at_most(begin + 2 * width, count)};
  }
};

template <class Record, class Less>
struct find_left_starts : merge_round<Record, Less> {
  __device__ void operator()(unsigned tile) const {
    const unsigned first = tile * merge_tile;
    const auto runs = this->pair_at(first);
    unsigned low = first - at_most(first - runs.begin, runs.end - runs.middle);
    unsigned high = at_most(first, runs.middle);
    while (low < high) {
      const unsigned left = low + (high - low) / 2;
      if (this->less(this->from[runs.middle + (first - left) - 1], this->from[left])) {
        high = left;
      } else {
        low = left + 1;
      }
    }
    this->left_starts[tile] = low;
  }
};

template <class Record, class Less>
struct merge_tiles : merge_round<Record, Less> {
  Record* to;
  unsigned* inconsistent;

  __device__ void operator()(unsigned tile) const {
    const Record* const source = this->from;
    const unsigned first = tile * merge_tile;
    const auto runs = this->pair_at(first);
    const unsigned last = at_most(first + merge_tile, runs.end);
    unsigned left = this->left_starts[tile];
    const unsigned left_end = last == runs.end ? runs.middle : this->left_starts[tile + 1];
    if (left_end < left || left_end - left > last - first) {
      atomicOr(inconsistent, 1U);
      for (unsigned i = first; i < last; ++i) to[i] = source[i];  // Later rounds must compare real elements.
      return;
    }
    unsigned right = runs.middle + (first - left);
    const unsigned right_end = runs.middle + (last - left_end);
    for (unsigned i = first; i < last; ++i) {
      const bool take_right = left == left_end || (right < right_end && this->less(source[right], source[left]));
      to[i] = source[take_right ? right++ : left++];
    }
  }
};

template <class Arrays>
struct store_if_consistent {
  const typename Arrays::element* from;
  Arrays to;
  const unsigned* inconsistent;

  __device__ void operator()(unsigned i) const {
    if (*inconsistent == 0) to.set(i, from[i]);
  }
};

template <class Arrays, class Less>
void gpu_merge_sort(const cuda_chunk& chunk, Arrays arrays, unsigned count, const Less& less) {
  using element = typename Arrays::element;
  const auto tiles = static_cast<unsigned>(divide_up(count, merge_tile));
  const scratch_array<element> copies(chunk, std::size_t{2} * count);
  const scratch_array<unsigned> left_starts(chunk, tiles + 1);
  unsigned* const inconsistent = left_starts.data() + tiles;
  element* sorted = copies.data();
  element* spare = sorted + count;
  launch_for_each(chunk, tiles, sort_tiles<Arrays, Less>{arrays, sorted, count, inconsistent, {less}});
  for (unsigned width = merge_tile; width < count; width *= 2, std::swap(sorted, spare)) {
    const merge_round<element, Less> round{sorted, count, width, left_starts.data(), {less}};
    launch_for_each(chunk, tiles, find_left_starts<element, Less>{round});
    launch_for_each(chunk, tiles, merge_tiles<element, Less>{round, spare, inconsistent});
  }
  launch_for_each(chunk, count, store_if_consistent<Arrays>{sorted, arrays, inconsistent});
}

}  // namespace yoke::detail
