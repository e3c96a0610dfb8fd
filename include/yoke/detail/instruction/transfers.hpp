#pragma once

#include <yoke/detail/instruction/command_pool.hpp>
#include <yoke/detail/memory/storage.hpp>

#include <cstddef>
#include <set>
#include <utility>

namespace yoke::detail {

/// Records that a command touches a window of an extent, and orders it after the conflicting commands in flight.
/// Conflicts are judged for the whole replica, so a row has one version at a time in each memory.
inline void touch(command& by, storage& buffer, extent& place, range window, use_kind kind, bool host_reads = false) {
  std::vector<use>& uses = place.at->uses;
  for (const range rows : unwrap(window, buffer.rows())) {
    if (rows.empty()) continue;
    for (const use& other : uses) {
      const bool commute = other.kind == kind && kind != use_kind::write;
      if (other.by != &by && !commute && overlap(other.rows, rows)) command_pool::order(*other.by, by, host_reads);
    }
    uses.push_back({&by, rows, kind});
  }
  ++place.users;
  place.last_used = buffer.epochs();
  by.held.push_back({&buffer, &place, kind == use_kind::read ? range{} : window});
}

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

/// Issues the copies that bring rows to where they are needed, each from the nearest holder.
class transfers {
 public:
  explicit transfers(command_pool& commands) : commands_(&commands) {}

  void allow_peer_copies(std::size_t from, std::size_t to) { peers_.emplace(from, to); }
  [[nodiscard]] bool are_peers(std::size_t from, std::size_t to) const { return peers_.contains({from, to}); }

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
    range_set only_here = std::exchange(place.valid, {});
    for (const auto& at : buffer.replicas()) take_from(*at, only_here, [](extent& /*holder*/, range /*rows*/) {});
    for (const range rows : only_here) copy(action::download, buffer, &place, buffer.host_extent(), rows);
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

  void copy(action what, storage& buffer, extent* from, extent& to, range rows) {
    command& next = commands_->issue(what, what == action::download ? from->at->device : to.at->device);
    next.buffer = &buffer;
    next.rows = rows;
    next.bytes = buffer.bytes_of(rows);
    next.to = buffer.address(to, rows.begin);
    if (what == action::upload || what == action::download) next.host = &buffer.host();
    if (from != nullptr) {
      next.from = buffer.address(*from, rows.begin);
      next.source_device = from->at->device;
      touch(next, buffer, *from, rows, use_kind::read);
    }
    touch(next, buffer, to, rows, use_kind::write);
    to.valid.insert(rows);
  }

  command_pool* commands_;
  std::set<std::pair<std::size_t, std::size_t>> peers_;
};

}  // namespace yoke::detail
