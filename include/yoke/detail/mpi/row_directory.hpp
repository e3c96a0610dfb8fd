#pragma once

#include <yoke/detail/mpi/fingerprint.hpp>
#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/region/region_map.hpp>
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
};

/// Where a buffer's rows are current. A row belongs to the rank that last wrote it, and one that belongs to nobody is
/// current everywhere. Every rank records every rank's accesses, so both ends of a message know of it unasked.
class row_directory {
 public:
  row_directory(std::size_t rank, std::size_t ranks) : rank_(rank), ranks_(ranks) {}

  [[nodiscard]] bool is_for(std::size_t rank, std::size_t ranks) const { return rank == rank_ && ranks == ranks_; }
  /// The rank that each row belongs to, if any.
  [[nodiscard]] const region_map<std::size_t>& owners() const { return owners_; }
  [[nodiscard]] std::vector<owned_rows> owners_within(range rows) const {
    std::vector<owned_rows> found;
    owners_.for_each_in(rows, [&](range part, std::size_t owner) { found.push_back({part, owner}); });
    return found;
  }
  /// The same on ranks that have recorded the same.
  [[nodiscard]] std::uint64_t history() const { return history_; }

  /// `reader` is to have the rows. Calls `move(rows, from, to)` for each message that this rank has a part in.
  template <class Move>
  void bring(range rows, std::size_t reader, Move move) {
    remember(rows, ~reader);
    owners_.for_each_in(rows, [&](range part, std::size_t owner) {
      if (owner == reader || (owner != rank_ && reader != rank_)) return;
      range_set& copied = copies_[reader];
      for (const range lacking : copied.gaps(part)) move(lacking, owner, reader);
      copied.insert(part);
    });
  }

  /// The same for a reader that gets only pieces of the rows, and so does not count as having them afterwards.
  template <class Move>
  void lend(range rows, std::size_t reader, Move move) {
    owners_.for_each_in(rows, [&](range part, std::size_t owner) {
      if (owner == reader || (owner != rank_ && reader != rank_)) return;
      for (const range lacking : copies_[reader].gaps(part)) move(lacking, owner, reader);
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
    owners_.for_each_in(rows, [&](range part, std::size_t owner) {
      if (owner != rank_) absent.insert(part);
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
  region_map<std::size_t> owners_;
  std::map<std::size_t, range_set> copies_;  // By rank: what this one has of others' rows, and what they have of its.
  std::uint64_t history_ = 0;
};

}  // namespace yoke::detail
