#pragma once

#include <yoke/algorithm/detail/merge_sort.hpp>
#include <yoke/memory/host_block.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Yields any stretch of the stable merge of sorted runs, so that threads can merge their own parts side by side.
template <class T, class Less>
class run_merger {
 public:
  using run = std::span<const T>;

  /// `all` is sorted within each block. A run goes on for as long as the next block continues its order.
  run_merger(run all, std::size_t block, const Less& less) : less_(less) {
    std::size_t first = 0;
    for (std::size_t border = block; border < all.size(); border += block) {
      if (!less(all[border], all[border - 1])) continue;
      runs_.push_back(all.subspan(first, border - first));
      first = border;
    }
    runs_.push_back(all.subspan(first));
  }

  /// Calls emit(position, elements) with consecutive slices of the merged sequence. Use it once.
  template <class Emit>
  void merge(range positions, Emit emit) {
    take_least(positions.begin);
    // Short slices keep the rounds of merging in the cache, and long ones pay for the search among many runs.
    const std::size_t slice = std::max<std::size_t>((std::size_t{256} << 10) / sizeof(T), 1024 * runs_.size());
    for (std::size_t at = positions.begin; at < positions.end; at += slice)
      emit(at, merge_all(take_least(std::min(slice, positions.end - at))));
  }

 private:
  /// Removes the least `count` elements, which are a head of each run. Among equals, earlier runs go first.
  std::vector<run> take_least(std::size_t count) {
    std::vector<range> doubts;  // Each head ends somewhere in here.
    doubts.reserve(runs_.size());
    for (const run each : runs_) doubts.push_back({0, std::min(each.size(), count)});
    while (narrow(doubts, count)) {
    }
    std::vector<run> heads;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (doubts[i].begin > 0) heads.push_back(runs_[i].first(doubts[i].begin));
      runs_[i] = runs_[i].subspan(doubts[i].begin);
    }
    return heads;
  }

  /// Finds out whether the middle of the widest doubt is among the least `count`, which settles all on one side of it.
  bool narrow(std::vector<range>& doubts, std::size_t count) {
    const auto widest = static_cast<std::size_t>(std::ranges::max_element(doubts, {}, &range::size) - doubts.begin());
    if (doubts[widest].empty()) return false;
    const std::size_t middle = doubts[widest].begin + doubts[widest].size() / 2;
    const T& pivot = runs_[widest][middle];

    before_pivot_.resize(runs_.size());
    std::size_t rank = 0;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      const auto goes_first = [&](const T& other) { return i < widest ? !less_(pivot, other) : less_(other, pivot); };
      const T* const start = runs_[i].data();
      const T* const found =
          i == widest ? &pivot : std::partition_point(start + doubts[i].begin, start + doubts[i].end, goes_first);
      before_pivot_[i] = static_cast<std::size_t>(found - start);
      rank += before_pivot_[i];
    }
    const bool taken = rank < count;
    if (taken) ++before_pivot_[widest];
    for (std::size_t i = 0; i < runs_.size(); ++i) (taken ? doubts[i].begin : doubts[i].end) = before_pivot_[i];
    return true;
  }

  /// Merges neighbours in rounds, back and forth between two arrays. The result is good until the next call.
  run merge_all(std::vector<run> heads) {
    std::size_t size = 0;
    for (const run head : heads) size += head.size();
    for (; heads.size() > 1; std::swap(spare_, merged_)) {
      if (spare_.bytes < size * sizeof(T)) spare_ = host_block::zeroed(size * sizeof(T));
      T* to = reinterpret_cast<T*>(spare_.data);
      for (std::size_t i = 0; i < heads.size(); i += 2) {
        const run left = heads[i];
        const run right = i + 1 < heads.size() ? heads[i + 1] : run{};
        merge_two(left, right, to, less_);
        heads[i / 2] = run(to, left.size() + right.size());
        to += heads[i / 2].size();
      }
      heads.resize(divide_up(heads.size(), 2));
    }
    return heads.front();
  }

  Less less_;
  std::vector<run> runs_;
  std::vector<std::size_t> before_pivot_;
  host_block merged_;  // Not vectors, since T may have no default constructor.
  host_block spare_;
};

}  // namespace yoke::detail
