#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/region/region_map.hpp>
#include <yoke/range.hpp>

#include <cstddef>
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
  [[nodiscard]] bool is_long() const { return with_gaps_ >= most_with_gaps; }

  /// Calls `conflict(earlier, rows)` for the writers of `rows`. Returns whether every row had one.
  template <class Conflict>
  bool read(access_ref own, range rows, Conflict conflict) {
    bool all_written = true;
    stretches_.update(rows, [&](range part, stretch& past) {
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
    stretches_.update(rows, [&](range /*part*/, stretch& past) {
      for (const access_ref& earlier : past.writers) conflict(earlier);
      for (const access_ref& earlier : past.readers) conflict(earlier);
      if (!leaves_no_gaps) past.writers.push_back(own);
    });
    with_gaps_ = leaves_no_gaps ? 0 : with_gaps_ + 1;
    if (leaves_no_gaps) stretches_.assign(rows, {{own}, {}});
  }

 private:
  struct stretch {
    std::vector<access_ref> writers;
    std::vector<access_ref> readers;
  };

  static constexpr std::size_t most_with_gaps = 8;

  region_map<stretch> stretches_;
  std::size_t with_gaps_ = 0;
};

}  // namespace yoke::detail
