#pragma once

#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Cuts sorted runs where their stable merge would be cut, so that each side can be merged alone. Whatever `less`
/// answers, the cuts lie inside the runs and have the wanted number of keys before them.
template <class Key, class Less>
class run_cutter {
 public:
  /// The runs are positions in `keys`.
  run_cutter(const Key* keys, std::vector<range> runs, const Less& less)
      : keys_(keys), less_(less), runs_(std::move(runs)), before_pivot_(runs_.size()) {}

  /// Removes the least `count` keys, and returns them as a head of each run. Among equals, earlier runs go first.
  std::vector<range> take_least(std::size_t count) {
    std::vector<range> uncertain;  // Each head ends somewhere in here, counted from the start of its run.
    uncertain.reserve(runs_.size());
    for (const range run : runs_) uncertain.push_back({0, std::min(run.size(), count)});
    while (narrow(uncertain, count)) {
    }
    std::vector<range> heads = runs_;
    for (std::size_t i = 0; i < runs_.size(); ++i) heads[i].end = runs_[i].begin += uncertain[i].begin;
    return heads;
  }

 private:
  /// Finds out whether the middle of the widest doubt is among the least `count`, which settles all on one side of it.
  bool narrow(std::vector<range>& uncertain, std::size_t count) {
    const auto widest =
        static_cast<std::size_t>(std::ranges::max_element(uncertain, {}, &range::size) - uncertain.begin());
    if (uncertain[widest].empty()) return false;
    const std::size_t middle = uncertain[widest].begin + uncertain[widest].size() / 2;
    const Key& pivot = keys_[runs_[widest].begin + middle];

    std::size_t rank = 0;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      before_pivot_[i] = i == widest ? middle : count_before(pivot, keys_ + runs_[i].begin, uncertain[i], i < widest);
      rank += before_pivot_[i];
    }
    const bool taken = rank < count;
    if (taken) ++before_pivot_[widest];
    for (std::size_t i = 0; i < runs_.size(); ++i) (taken ? uncertain[i].begin : uncertain[i].end) = before_pivot_[i];
    return true;
  }

  /// Not std::partition_point, which may assume that `less` is consistent.
  std::size_t count_before(const Key& pivot, const Key* run, range uncertainty, bool equals_go_first) const {
    while (!uncertainty.empty()) {
      const std::size_t middle = uncertainty.begin + uncertainty.size() / 2;
      const bool goes_first = equals_go_first ? !less_(pivot, run[middle]) : less_(run[middle], pivot);
      uncertainty = goes_first ? range{middle + 1, uncertainty.end} : range{uncertainty.begin, middle};
    }
    return uncertainty.begin;
  }

  const Key* keys_;
  Less less_;
  std::vector<range> runs_;
  std::vector<std::size_t> before_pivot_;
};

}  // namespace yoke::detail
