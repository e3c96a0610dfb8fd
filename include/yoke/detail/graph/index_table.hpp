#pragma once

#include <yoke/detail/graph/integer_buffer.hpp>
#include <yoke/detail/graph/segment_table.hpp>
#include <yoke/detail/region/index_summary.hpp>
#include <yoke/detail/region/mapping.hpp>
#include <yoke/detail/region/named_rows.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What one access knows of the indices that name its rows. Only the run that holds their buffer may use it.
///
/// An *entry* is a row of the indices.
class index_table {
 public:
  piece_kernel on_cuda = nullptr;  ///< Null unless nvcc compiled it.
  /// The indices come in pairs, each the start and the end of some rows.
  bool lists_ranges = false;
  /// The task checks the indices itself, and can do without the table when all the rows are at hand.
  bool is_optional = false;
  bool is_idle = false;  ///< It is doing without.

  /// `entries` maps a task's indices to entries.
  index_table(integer_buffer indices, mapping entries) : indices_(std::move(indices)), entries_(std::move(entries)) {}

  [[nodiscard]] const std::shared_ptr<storage>& source() const { return indices_.data; }
  [[nodiscard]] const mapping& entry_map() const { return entries_; }
  /// Changes with each reading.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  [[nodiscard]] std::uint64_t digest() { return indices_.digest(); }

  /// Reads the indices, unless they are as they were.
  void refresh(const storage& target) {
    storage& data = *indices_.data;
    if (version_ == data.version()) return;
    data.fetch_to_host();
    rows_ = target.rows();
    row_bytes_ = target.row_bytes();
    sets_.clear();
    has_strays_ = false;
    spans_.assign(data.rows(), [&](range entries) { return find_span(entries); });
    sample_.assign(data.rows() * per_entry(), [&](std::size_t i) { return named_by(i); });
    serial_ = next_serial();
    version_ = data.version();
  }

  [[nodiscard]] range entries_of(range indices, bool is_split) const {
    const range all = indices_.data->all();
    if (entries_.kind == mapping::rule::unstated) return is_split ? intersection(indices, all) : all;
    return intersection(entries_.segments ? entries_.segments->rows_of(indices) : entries_(indices, all.end), all);
  }

  /// It holds all the rows that they name, and those of their neighbours in a block.
  [[nodiscard]] range span_of(range entries) const { return spans_.of(entries); }

  /// An estimate.
  [[nodiscard]] double rows_named(range entries, range part) const {
    return sample_.rows_named({entries.begin * per_entry(), entries.end * per_entry()}, part);
  }

  /// The host has the indices.
  [[nodiscard]] std::shared_ptr<const named_rows> set_of(range entries) {
    const auto known = std::ranges::find(sets_, entries, &kept_set::entries);
    if (known != sets_.end()) {
      std::rotate(known, known + 1, sets_.end());
    } else {
      if (sets_.size() == tuning::packing::most_sets) sets_.erase(sets_.begin());
      sets_.push_back({entries, find_set(entries)});
    }
    return sets_.back().rows;
  }

  /// What is wrong with some entries, as rows of `target`. Empty when nothing is.
  template <class Describe>
  [[nodiscard]] std::string fault(range entries, Describe target) const {
    const std::size_t columns = indices_.data->columns();
    for (std::size_t i = entries.begin * columns; has_strays_ && i < entries.end * columns; ++i) {
      if (indices_.at(i) < rows_) continue;
      return "row " + std::to_string(i / columns) + " of the indices names row " + indices_.text_at(i) +
             ", which is outside " + target();
    }
    return {};
  }

 private:
  struct kept_set {
    range entries;
    std::shared_ptr<const named_rows> rows;
  };

  [[nodiscard]] std::size_t per_entry() const { return indices_.data->columns() / (lists_ranges ? 2 : 1); }

  [[nodiscard]] range named_by(std::size_t i) const {
    const range rows =
        lists_ranges ? range{indices_.at(2 * i), indices_.at(2 * i + 1)} : range{indices_.at(i), indices_.at(i) + 1};
    return intersection(rows, {0, rows_});
  }

  range find_span(range entries) {
    range span{SIZE_MAX, 0};
    const std::size_t own = lists_ranges ? 0 : 1;  // An end is past its last row already.
    indices_.for_each(entries, [&](std::size_t row) {
      if (row <= rows_ && row + own <= rows_) {
        span = {std::min(span.begin, row), std::max(span.end, row + own)};
      } else {
        has_strays_ = true;
      }
    });
    return span.empty() ? range{} : span;
  }

  [[nodiscard]] std::shared_ptr<named_rows> find_set(range entries) const {
    constexpr std::size_t word_bits = 64;
    auto found = std::make_shared<named_rows>(next_serial(), row_bytes_);
    const range span = span_of(entries);
    if (lists_ranges) {
      for (std::size_t i = entries.begin * per_entry(); i < entries.end * per_entry(); ++i)
        found->runs.insert(named_by(i));
    } else if (span.size() / word_bits > entries.size() * per_entry()) {
      add_by_sorting(entries, *found);
    } else {
      std::vector<std::uint64_t> words(divide_up(span.size(), word_bits));
      indices_.for_each(entries, [&](std::size_t row) {
        if (row < rows_) words[(row - span.begin) / word_bits] |= std::uint64_t{1} << (row - span.begin) % word_bits;
      });
      for (std::size_t i = 0; i < words.size(); ++i) {
        for (std::uint64_t left = words[i]; left != 0; left &= left - 1)
          found->add(span.begin + i * word_bits + static_cast<std::size_t>(std::countr_zero(left)));
      }
    }
    found->close();
    found->singles.shrink_to_fit();
    return found;
  }

  /// For a few indices into many rows.
  void add_by_sorting(range entries, named_rows& into) const {
    std::vector<std::size_t> rows;
    indices_.for_each(entries, [&](std::size_t row) { rows.push_back(row); });
    std::ranges::sort(rows);
    for (std::size_t i = 0; i < rows.size() && rows[i] < rows_; ++i) {
      if (i == 0 || rows[i] != rows[i - 1]) into.add(rows[i]);
    }
  }

  integer_buffer indices_;
  mapping entries_;
  std::uint64_t version_ = 0;
  std::uint64_t serial_ = 0;
  std::size_t rows_ = 0;  // This and the next are the target's.
  std::size_t row_bytes_ = 0;
  bool has_strays_ = false;  // Indices outside it.
  span_tree spans_;
  index_sample sample_;
  std::vector<kept_set> sets_;  // The latest to be used is last.
};

}  // namespace yoke::detail
