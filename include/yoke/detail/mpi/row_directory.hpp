#pragma once

#include <yoke/detail/mpi/fingerprint.hpp>
#include <yoke/detail/region/range_set.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <vector>

namespace yoke::detail {

inline constexpr std::size_t every_rank = SIZE_MAX;

struct owned_rows {
  range rows;
  std::size_t rank = 0;

  friend bool operator==(const owned_rows&, const owned_rows&) = default;
};

/// The rank that each row belongs to, if any. Neighbouring rows of one rank are always one entry.
class owner_map {
 public:
  [[nodiscard]] bool empty() const { return by_end_.empty(); }

  /// Calls `visit(owned_rows)` for the stretches within `rows`, in order.
  template <class Visit>
  void for_each_in(range rows, Visit visit) const {
    if (rows.empty()) return;
    for (auto it = by_end_.upper_bound(rows.begin); it != by_end_.end() && it->second.rows.begin < rows.end; ++it)
      visit(owned_rows{intersection(it->second.rows, rows), it->second.rank});
  }

  [[nodiscard]] std::vector<owned_rows> within(range rows) const {
    std::vector<owned_rows> found;
    for_each_in(rows, [&](const owned_rows& part) { found.push_back(part); });
    return found;
  }

  void assign(range rows, std::size_t rank) {
    if (rows.empty()) return;
    const auto holder = by_end_.upper_bound(rows.begin);
    if (holder != by_end_.end() && holder->second.rank == rank && contains(holder->second.rows, rows)) return;
    erase(rows);
    for (auto it = by_end_.lower_bound(rows.begin); it != by_end_.end() && it->second.rows.begin <= rows.end;) {
      const bool joins = it->second.rank == rank;
      if (joins) rows = hull(rows, it->second.rows);
      it = joins ? by_end_.erase(it) : std::next(it);
    }
    by_end_[rows.end] = {rows, rank};
  }

  void erase(range rows) {
    if (rows.empty()) return;
    for (auto it = by_end_.upper_bound(rows.begin); it != by_end_.end() && it->second.rows.begin < rows.end;) {
      const owned_rows old = it->second;
      it = by_end_.erase(it);
      if (old.rows.begin < rows.begin) by_end_[rows.begin] = {{old.rows.begin, rows.begin}, old.rank};
      if (old.rows.end > rows.end) by_end_[old.rows.end] = {{rows.end, old.rows.end}, old.rank};
    }
  }

 private:
  std::map<std::size_t, owned_rows> by_end_;
};

/// Where a buffer's rows are current. A row belongs to the rank that last wrote it, and one that belongs to nobody is
/// current everywhere. Every rank records every rank's accesses, so both ends of a message know of it unasked.
class row_directory {
 public:
  row_directory(std::size_t rank, std::size_t ranks) : rank_(rank), ranks_(ranks) {}

  [[nodiscard]] bool is_for(std::size_t rank, std::size_t ranks) const { return rank == rank_ && ranks == ranks_; }
  [[nodiscard]] const owner_map& owners() const { return owners_; }
  /// The same on ranks that have recorded the same.
  [[nodiscard]] std::uint64_t history() const { return history_; }

  /// `reader` is to have the rows. Calls `move(rows, from, to)` for each message that this rank has a part in.
  template <class Move>
  void bring(range rows, std::size_t reader, Move move) {
    remember(rows, ~reader);
    owners_.for_each_in(rows, [&](const owned_rows& part) {
      if (part.rank == reader || (part.rank != rank_ && reader != rank_)) return;
      range_set& copied = copies_[reader];
      for (const range lacking : copied.gaps(part.rows)) move(lacking, part.rank, reader);
      copied.insert(part.rows);
    });
  }

  /// The rows are current on `writer` alone, which may be every_rank.
  void written(range rows, std::size_t writer) {
    remember(rows, writer);
    for (auto it = copies_.begin(); it != copies_.end();) {
      it->second.erase(rows);
      it = it->second.empty() ? copies_.erase(it) : std::next(it);
    }
    if (writer == every_rank) {
      owners_.erase(rows);
    } else {
      owners_.assign(rows, writer);
    }
  }

  /// The part of `rows` that is not current here.
  [[nodiscard]] range_set elsewhere(range rows) const {
    range_set absent;
    owners_.for_each_in(rows, [&](const owned_rows& part) {
      if (part.rank != rank_) absent.insert(part.rows);
    });
    if (const auto own = copies_.find(rank_); own != copies_.end()) absent.erase(own->second);
    return absent;
  }

 private:
  void remember(range rows, std::size_t rank) {
    history_ = mix_in(mix_in(mix_in(history_, rows.begin), rows.end), rank);
  }

  std::size_t rank_;
  std::size_t ranks_;
  owner_map owners_;
  std::map<std::size_t, range_set> copies_;  // By rank: what this one has of others' rows, and what they have of its.
  std::uint64_t history_ = 0;
};

}  // namespace yoke::detail
