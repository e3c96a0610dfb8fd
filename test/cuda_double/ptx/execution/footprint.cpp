#include "footprint.hpp"

#include <algorithm>

namespace cuda_double::ptx {

const std::vector<interval>& interval_set::merged() {
  std::ranges::sort(intervals_, {}, &interval::begin);
  merged_size_ = 0;
  for (const interval& next : intervals_) {
    if (merged_size_ > 0 && next.begin <= intervals_[merged_size_ - 1].end) {
      intervals_[merged_size_ - 1].end = std::max(intervals_[merged_size_ - 1].end, next.end);
    } else {
      intervals_[merged_size_++] = next;
    }
  }
  intervals_.resize(merged_size_);
  return intervals_;
}

void interval_set::add_apart(address begin, address end) {
  constexpr std::size_t least_worth_merging = 1024;
  // Merging only once the size has doubled keeps both the memory and the cost of an addition small.
  if (intervals_.size() > 2 * merged_size_ + least_worth_merging) merged();
  intervals_.push_back({begin, end});
}

}  // namespace cuda_double::ptx
