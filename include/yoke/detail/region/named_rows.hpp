#pragma once

#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace yoke::detail {

/// The rows that some indices name: long stretches, which are copied as they lie, and single rows, which are packed.
class named_rows {
 public:
  std::uint64_t serial = 0;
  range_set runs;
  std::vector<std::size_t> singles;  ///< Rising.

  named_rows(std::uint64_t own_serial, std::size_t row_bytes) : serial(own_serial), row_bytes_(row_bytes) {}

  /// Rows come in rising order, and then close() does.
  void add(std::size_t row) {
    if (singles.size() > closed_ && row - singles.back() > tuning::packing::longest_gap) close();
    singles.push_back(row);
  }

  void close() {
    if (singles.size() == closed_) return;
    const range cluster{singles[closed_], singles.back() + 1};
    if (is_dense(cluster, singles.size() - closed_) && cluster.size() * row_bytes_ >= tuning::packing::run_bytes) {
      runs.insert(cluster);
      singles.resize(closed_);
    }
    closed_ = singles.size();
  }

  /// The positions of the singles that lie in `rows`.
  [[nodiscard]] range singles_in(range rows) const {
    const auto position = [&](std::size_t row) {
      return static_cast<std::size_t>(std::ranges::lower_bound(singles, row) - singles.begin());
    };
    return {position(rows.begin), position(rows.end)};
  }

  /// From the first of those to the last.
  [[nodiscard]] range span_in(range rows) const {
    const range found = singles_in(rows);
    return found.empty() ? range{} : range{singles[found.begin], singles[found.end - 1] + 1};
  }

  /// Whether a span is better copied whole.
  [[nodiscard]] bool is_plain(range span) const {
    return is_dense(span, singles_in(span).size()) || span.size() * row_bytes_ <= tuning::packing::negligible_bytes;
  }

 private:
  static bool is_dense(range span, std::size_t count) { return span.size() <= tuning::packing::most_waste * count; }

  std::size_t row_bytes_;
  std::size_t closed_ = 0;  // The singles that will join no run.
};

}  // namespace yoke::detail
