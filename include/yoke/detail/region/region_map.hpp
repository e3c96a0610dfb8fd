#pragma once

#include <yoke/detail/region/range_set.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <map>
#include <utility>

namespace yoke::detail {

/// A value for some of a buffer's rows. An operation costs the logarithm of the map's size, and a step for each entry
/// that it touches. Where values can be compared, neighbouring rows with equal ones are one entry.
///
/// A region is a range or a range_set. For blocks of columns, the value is itself a region_map over the columns.
template <class Value>
class region_map {
 public:
  [[nodiscard]] bool empty() const { return by_end_.empty(); }

  /// Calls `visit(rows, value)` for the parts of the region that have a value, in order.
  template <class Visit>
  void for_each_in(range rows, Visit visit) const {
    if (rows.empty()) return;
    for (auto it = by_end_.upper_bound(rows.begin); it != by_end_.end() && it->second.begin < rows.end; ++it)
      visit(intersection({it->second.begin, it->first}, rows), it->second.value);
  }

  template <class Visit>
  void for_each_in(const range_set& region, Visit visit) const {
    for (const range rows : region) for_each_in(rows, visit);
  }

  /// Calls `change(rows, value)` for all parts of the region, in order. Those without a value start from `Value{}`.
  template <class Change>
  void update(range rows, Change change) {
    if (rows.empty()) return;
    auto it = cut_out(rows).first;
    for (std::size_t row = rows.begin; row < rows.end; row = (it++)->first) {
      const std::size_t next_value = it == by_end_.end() ? rows.end : std::min(it->second.begin, rows.end);
      if (row < next_value) it = by_end_.emplace_hint(it, next_value, entry{row, Value{}});
      change(range{row, it->first}, it->second.value);
    }
    coalesce(rows);
  }

  template <class Change>
  void update(const range_set& region, Change change) {
    for (const range rows : region) update(rows, change);
  }

  void assign(range rows, Value value) {
    if (rows.empty()) return;
    erase(rows);
    by_end_.emplace(rows.end, entry{rows.begin, std::move(value)});
    coalesce(rows);
  }

  void erase(range rows) {
    if (rows.empty()) return;
    const auto [first, last] = cut_out(rows);
    by_end_.erase(first, last);
  }

  friend bool operator==(const region_map& a, const region_map& b)
    requires std::equality_comparable<Value>
  {
    return a.by_end_ == b.by_end_;
  }

 private:
  struct entry {
    std::size_t begin = 0;
    Value value;

    friend bool operator==(const entry&, const entry&) = default;
  };

  using position = typename std::map<std::size_t, entry>::iterator;

  /// Makes `row` the start of an entry, if one holds it. Returns the first entry from there on.
  position cut_at(std::size_t row) {
    const auto holder = by_end_.upper_bound(row);
    if (holder == by_end_.end() || holder->second.begin >= row) return holder;
    by_end_.emplace_hint(holder, row, holder->second);
    holder->second.begin = row;
    return holder;
  }

  /// Returns the entries that lie within `rows`, once none crosses their ends.
  std::pair<position, position> cut_out(range rows) {
    const auto last = cut_at(rows.end);
    return {cut_at(rows.begin), last};
  }

  void coalesce([[maybe_unused]] range rows) {
    if constexpr (std::equality_comparable<Value>) {
      for (auto it = by_end_.lower_bound(rows.begin); it != by_end_.end() && it->first <= rows.end;) {
        const auto next = std::next(it);
        if (next != by_end_.end() && next->second.begin == it->first && next->second.value == it->second.value) {
          next->second.begin = it->second.begin;
          by_end_.erase(it);
        }
        it = next;
      }
    }
  }

  std::map<std::size_t, entry> by_end_;
};

}  // namespace yoke::detail
