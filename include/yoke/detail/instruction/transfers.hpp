#pragma once

#include <yoke/detail/instruction/command_pool.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/memory/storage.hpp>

#include <array>
#include <cstddef>
#include <set>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Calls `visit(holder, rows)` for the rows of `wanted` that the extents of `at` hold, and removes them from `wanted`.
template <class Visit>
void take_from(const replica& at, range_set& wanted, Visit visit) {
  for (const auto& holder : at.extents) {
    if (wanted.empty()) return;
    if (holder->valid.empty()) continue;
    range_set found;
    for (const range rows : wanted) holder->valid.for_each_in(rows, [&](range part) { found.insert(part); });
    for (const range rows : found) visit(*holder, rows);
    wanted.erase(found);
  }
}

inline range_set rows_only_in(const storage& buffer, const extent& place) {
  range_set rows = place.valid;
  for (const auto& at : buffer.replicas()) {
    for (const auto& other : at->extents) {
      if (other.get() != &place) rows.erase(other->valid);
    }
  }
  return rows;
}

/// Issues the copies that bring rows to where they are needed, each from the nearest holder.
class transfers {
 public:
  explicit transfers(command_pool& commands) : commands_(&commands) {}

  void allow_peer_copies(std::size_t from, std::size_t to) { peers_.emplace(from, to); }
  [[nodiscard]] bool are_peers(std::size_t from, std::size_t to) const { return peers_.contains({from, to}); }

  [[nodiscard]] bool has_peers(std::size_t from) const {
    const auto next = peers_.lower_bound({from, 0});
    return next != peers_.end() && next->first == from;
  }

  /// While this is not null, copies are written down there and not issued.
  void record_into(std::vector<recorded_step>* steps) { recorded_ = steps; }

  /// Makes the rows of `window` current in `into`. Returns those that no memory holds, since a device has failed.
  [[nodiscard]] range_set fetch(storage& buffer, extent& into, range window) {
    range_set lost;
    for (const range rows : unwrap(window, buffer.rows())) {
      if (into.valid.covers(rows)) continue;
      range_set missing = into.valid.gaps(rows);
      if (into.at->memory) fetch_nearby(buffer, into, missing);
      for (const auto& at : buffer.replicas()) {
        if (at.get() == into.at) continue;
        take_from(*at, missing, [&](extent& holder, range part) { carry(buffer, holder, into, part); });
      }
      for (const range gone : missing) lost.insert(gone);
    }
    return lost;
  }

  /// Saves to the host the rows that only `place` holds.
  void write_back(storage& buffer, extent& place) {
    for (const range rows : rows_only_in(buffer, place))
      copy(action::download, buffer, &place, buffer.host_extent(), rows);
  }

 private:
  void fetch_nearby(storage& buffer, extent& into, range_set& missing) {
    for (const range rows : missing) {
      buffer.zero().for_each_in(rows, [&](range part) { copy(action::zero, buffer, nullptr, into, part); });
    }
    missing.erase(into.valid);
    take_from(*into.at, missing, [&](extent& holder, range rows) { copy(action::move, buffer, &holder, into, rows); });
  }

  void carry(storage& buffer, extent& from, extent& to, range rows) {
    if (!from.at->memory) {
      copy(action::upload, buffer, &from, to, rows);
    } else if (to.at->memory && are_peers(from.at->device, to.at->device)) {
      copy(action::peer, buffer, &from, to, rows);
    } else {
      copy(action::download, buffer, &from, buffer.host_extent(), rows);
      if (to.at->memory) copy(action::upload, buffer, &buffer.host_extent(), to, rows);
    }
  }

  /// If noting the new rows throws, the copy still runs, and does no harm.
  void copy(action what, storage& buffer, extent* from, extent& to, range rows) {
    const bool crosses_link = what == action::upload || what == action::download;
    const instruction step{.what = what,
                           .device = what == action::download ? from->at->device : to.at->device,
                           .buffer = &buffer,
                           .rows = rows,
                           .from = from != nullptr ? buffer.address(*from, rows.begin) : nullptr,
                           .to = buffer.address(to, rows.begin),
                           .bytes = buffer.bytes_of(rows),
                           .host = crosses_link ? &buffer.host() : nullptr,
                           .source_device = from != nullptr ? from->at->device : 0};
    const std::array<operand, 2> ends{{{&buffer, rows, use_kind::read, from}, {&buffer, rows, use_kind::write, &to}}};
    const std::span<const operand> touched = std::span(ends).subspan(from != nullptr ? 0 : 1);
    if (recorded_ != nullptr) {
      recorded_->push_back({step, {touched.begin(), touched.end()}});
    } else {
      commands_->issue(step, touched);
    }
    to.valid.insert(rows);
  }

  command_pool* commands_;
  std::vector<recorded_step>* recorded_ = nullptr;
  std::set<std::pair<std::size_t, std::size_t>> peers_;
};

}  // namespace yoke::detail
