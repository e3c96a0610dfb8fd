#pragma once

#include <yoke/detail/util/capacity.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// A set of rows, kept as sorted ranges that neither overlap nor touch. A throw leaves it as it was.
class range_set {
 public:
  range_set() = default;
  explicit range_set(range rows) { insert(rows); }

  [[nodiscard]] auto begin() const { return ranges_.begin(); }
  [[nodiscard]] auto end() const { return ranges_.end(); }
  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  /// From its first row to its last.
  [[nodiscard]] range span() const { return empty() ? range{} : range{ranges_.front().begin, ranges_.back().end}; }
  void clear() { ranges_.clear(); }
  friend bool operator==(const range_set&, const range_set&) = default;

  void insert(range rows) {
    if (rows.empty()) return;
    const auto first = std::ranges::lower_bound(ranges_, rows.begin, {}, &range::end);
    const auto last = std::ranges::upper_bound(first, ranges_.end(), rows.end, {}, &range::begin);
    if (first == last) {
      ranges_.insert(first, rows);
      return;
    }
    *first = hull(rows, hull(*first, *(last - 1)));
    ranges_.erase(first + 1, last);
  }

  /// erase(rows) then cannot throw. Only a range that is cut in two needs memory.
  void prepare_to_erase(range rows) {
    if (ranges_.size() < ranges_.capacity() || rows.empty()) return;
    const auto holder = std::ranges::upper_bound(ranges_, rows.end, {}, &range::end);
    if (holder != ranges_.end() && holder->begin < rows.begin) reserve_one_more(ranges_);
  }

  void erase(range rows) {
    if (rows.empty()) return;
    prepare_to_erase(rows);
    const auto first = std::ranges::upper_bound(ranges_, rows.begin, {}, &range::end);
    const auto last = std::ranges::lower_bound(first, ranges_.end(), rows.end, {}, &range::begin);
    if (first == last) return;
    const range below{first->begin, rows.begin};
    const range above{rows.end, (last - 1)->end};
    auto gap = ranges_.erase(first, last);
    if (!above.empty()) gap = ranges_.insert(gap, above);
    if (!below.empty()) ranges_.insert(gap, below);
  }

  void erase(const range_set& other) {
    for (const range rows : other) erase(rows);
  }

  /// Calls `visit` with each stretch of `rows` that is in the set. `visit` must not change the set.
  template <class Visit>
  void for_each_in(range rows, Visit visit) const {
    if (rows.empty()) return;
    auto it = std::ranges::upper_bound(ranges_, rows.begin, {}, &range::end);
    for (; it != ranges_.end() && it->begin < rows.end; ++it) visit(intersection(*it, rows));
  }

  [[nodiscard]] std::size_t count(range rows) const {
    std::size_t total = 0;
    for_each_in(rows, [&](range part) { total += part.size(); });
    return total;
  }

  [[nodiscard]] bool covers(range rows) const { return count(rows) == rows.size(); }

  /// The part of `rows` that is not in the set.
  [[nodiscard]] range_set gaps(range rows) const {
    range_set missing;
    std::size_t next = rows.begin;
    for_each_in(rows, [&](range part) {
      missing.insert({next, part.begin});
      next = part.end;
    });
    missing.insert({next, rows.end});
    return missing;
  }

 private:
  std::vector<range> ranges_;
};

}  // namespace yoke::detail
