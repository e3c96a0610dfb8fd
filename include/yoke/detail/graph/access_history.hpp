#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <iterator>
#include <map>
#include <vector>

namespace yoke::detail {

/// One access of one task.
struct access_ref {
  std::size_t task = 0;
  const access* through = nullptr;
};

/// For each stretch of a buffer's rows, the accesses that a later one may still conflict with.
class access_history {
 public:
  /// Whether so many writers have left gaps that their edges are piling up.
  [[nodiscard]] bool is_long() const { return with_gaps_ >= 8; }

  /// Calls `conflict(earlier, rows)` for the writers of `rows`. Returns whether every row had one.
  template <class Conflict>
  bool read(access_ref own, range rows, Conflict conflict) {
    bool all_written = true;
    for_each_stretch(rows, [&](stretch& past, range part) {
      for (const access_ref& earlier : past.writers) conflict(earlier, part);
      all_written = all_written && !past.writers.empty();
      past.readers.push_back(own);
    });
    return all_written;
  }

  /// Calls `conflict(earlier)` for their writers and readers. Later accesses reach those through this one, if it
  /// `leaves_no_gaps`.
  template <class Conflict>
  void write(access_ref own, range rows, bool leaves_no_gaps, Conflict conflict) {
    for_each_stretch(rows, [&](stretch& past, range /*part*/) {
      for (const access_ref& earlier : past.writers) conflict(earlier);
      for (const access_ref& earlier : past.readers) conflict(earlier);
      if (leaves_no_gaps) {
        past.writers.clear();
        past.readers.clear();
      }
      past.writers.push_back(own);
    });
    with_gaps_ = leaves_no_gaps ? 0 : with_gaps_ + 1;
    if (leaves_no_gaps) by_first_row_.erase(by_first_row_.upper_bound(rows.begin), by_first_row_.find(rows.end));
  }

 private:
  struct stretch {
    std::vector<access_ref> writers;
    std::vector<access_ref> readers;
  };

  auto cut_at(std::size_t row) {
    const auto next = by_first_row_.upper_bound(row);
    if (next == by_first_row_.begin()) return by_first_row_.emplace_hint(next, row, stretch{});
    const auto holder = std::prev(next);
    return holder->first == row ? holder : by_first_row_.emplace_hint(next, row, holder->second);
  }

  template <class Visit>
  void for_each_stretch(range rows, Visit visit) {
    const auto last = cut_at(rows.end);
    for (auto it = cut_at(rows.begin); it != last; ++it) visit(it->second, range{it->first, std::next(it)->first});
  }

  std::map<std::size_t, stretch> by_first_row_;
  std::size_t with_gaps_ = 0;
};

}  // namespace yoke::detail
