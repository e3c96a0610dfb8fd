#pragma once

#include <yoke/detail/instruction/command_pool.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/memory/storage.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

namespace yoke::detail {

/// Calls `visit(holder, rows)` for the rows of `wanted` that the extents of `at` hold, and removes them from `wanted`.
template <class Visit>
void take_from(const storage& buffer, const replica& at, range_set& wanted, Visit visit,
               const extent* except = nullptr) {
  at.extents.for_each_holding(wanted.span(), buffer.rows(), [&](extent& holder) {
    if (&holder == except) return;
    range_set found;
    holder.valid.for_each_in(wanted.span(),
                             [&](range held) { wanted.for_each_in(held, [&](range part) { found.insert(part); }); });
    for (const range rows : found) visit(holder, rows);
    wanted.erase(found);
  });
}

/// The same for all of a buffer's replicas, beginning with `nearest`.
template <class Visit>
void take_from_any(const storage& buffer, const replica& nearest, range_set& wanted, Visit visit) {
  take_from(buffer, nearest, wanted, [&](extent& holder, range rows) { visit(holder, rows); });
  for (const auto& at : buffer.replicas()) {
    if (at.get() != &nearest) take_from(buffer, *at, wanted, [&](extent& holder, range rows) { visit(holder, rows); });
  }
}

inline range_set rows_only_in(const storage& buffer, const extent& place) {
  range_set rows = place.valid;
  for (const auto& at : buffer.replicas()) {
    take_from(buffer, *at, rows, [](const extent& /*holder*/, range /*rows*/) {}, &place);
  }
  return rows;
}

/// Issues the copies that bring rows to where they are needed, each from the nearest holder.
class transfers {
 public:
  explicit transfers(command_pool& commands) : commands_(&commands) {}

  void allow_peer_copies(std::size_t from, std::size_t to) {
    peers_.resize(std::max(peers_.size(), from + 1));
    peers_[from].resize(std::max(peers_[from].size(), to + 1));
    peers_[from][to] = true;
  }

  [[nodiscard]] bool are_peers(std::size_t from, std::size_t to) const {
    return from < peers_.size() && to < peers_[from].size() && peers_[from][to];
  }
  [[nodiscard]] bool has_peers(std::size_t from) const { return from < peers_.size() && !peers_[from].empty(); }

  /// Whether a device takes rows from a peer that has them, even if the host has them too.
  void set_prefers_peers(std::size_t device, bool prefers) {
    if (prefers) {
      prefer_peers_.insert(device);
    } else {
      prefer_peers_.erase(device);
    }
  }

  [[nodiscard]] bool prefers_peers(std::size_t device) const { return prefer_peers_.contains(device); }

  void begin_epoch() { uploaded_.clear(); }
  /// In this epoch.
  [[nodiscard]] bool has_uploaded(const storage& buffer) const { return uploaded_.contains(&buffer); }

  /// Calls `visit(holder, rows)` for those of `missing` that a device would get from other memories than `own`, which
  /// may be null, and removes them.
  template <class Visit>
  void take_from_others(const storage& buffer, std::size_t device, const replica* own, range_set& missing,
                        Visit visit) const {
    if (prefers_peers(device)) {
      for (const auto& at : buffer.replicas()) {
        if (!at->memory || at.get() == own || !are_peers(at->device, device)) continue;
        range_set settled = without_recent(missing, buffer, at->device);
        take_from(buffer, *at, settled, [&missing, &visit](extent& holder, range rows) {
          visit(holder, rows);
          missing.erase(rows);
        });
      }
    }
    for (const auto& at : buffer.replicas()) {
      if (at.get() != own) take_from(buffer, *at, missing, visit);
    }
  }

  /// While this is not null, copies are written down there and not issued.
  void record_into(std::vector<recorded_step>* steps) {
    recorded_ = steps;
    begin_epoch();
  }

  /// Makes the rows of `window` current in `into`. Returns those that no memory holds, since a device has failed.
  [[nodiscard]] range_set fetch(storage& buffer, extent& into, range window) {
    range_set lost;
    for (const range rows : unwrap(window, buffer.rows())) {
      if (into.valid.covers(rows)) continue;
      if (into.at->memory) fetch_nearby(buffer, into, rows);
      range_set missing = into.valid.gaps(rows);
      const std::size_t device = into.at->memory ? into.at->device : SIZE_MAX;
      take_from_others(buffer, device, into.at, missing,
                       [this, &buffer, &into](extent& holder, range part) { carry(buffer, holder, into, part); });
      for (const range gone : missing) lost.insert(gone);
    }
    return lost;
  }

  /// The same for those that need no link: zeros, and rows that are elsewhere in the device's memory.
  void fetch_nearby(storage& buffer, extent& into, range rows) {
    range_set missing = into.valid.gaps(rows);
    for (const range gap : missing) {
      if (!buffer.starts_from_zero) break;
      buffer.zero().for_each_in(gap, [&](range part) { copy(action::zero, buffer, nullptr, into, part); });
    }
    missing.erase(into.valid);
    take_from(buffer, *into.at, missing,
              [&](extent& holder, range part) { copy(action::move, buffer, &holder, into, part); });
  }

  /// Uploads rows that the host has, ahead of their use. A peer would give up its own link for them.
  void prefetch(storage& buffer, extent& into, range rows) {
    note_upload(buffer, into, rows);
    copy(action::upload, buffer, &buffer.host_extent(), into, rows, /*is_prefetch=*/true);
  }

  /// Saves to the host the rows that only `place` holds.
  void write_back(storage& buffer, extent& place) {
    if (buffer.scratch_serial != 0) return;
    for (const range rows : rows_only_in(buffer, place))
      copy(action::download, buffer, &place, buffer.host_extent(), rows);
  }

  /// Packs or unpacks within the memory of a device. The pieces lie `offset` bytes into the rows of `apart`.
  void move_pieces(action what, std::size_t device, const operand& apart, const operand& together,
                   const scattered_pieces& pieces, std::size_t offset, const operand* positions = nullptr) {
    std::byte* const scattered = apart.buffer->address(*apart.place, apart.window.begin) + offset;
    std::byte* const packed = together.buffer->address(*together.place, together.window.begin);
    const bool packs = what == action::pack;
    const std::array touched{positions != nullptr ? *positions : operand{}, packs ? apart : together,
                             packs ? together : apart};
    put({.what = what,
         .device = device,
         .buffer = apart.buffer,
         .rows = apart.window,
         .from = packs ? scattered : packed,
         .to = packs ? packed : scattered,
         .bytes = together.buffer->bytes_of(together.window),
         .source_device = device,
         .pieces = pieces},
        std::span(touched).subspan(positions != nullptr ? 0 : 1));
  }

 private:
  /// Issues a step, or writes it down. The operand that it writes is the last.
  void put(const instruction& step, std::span<const operand> touched) {
    if (recorded_ != nullptr) {
      recorded_->push_back({step, {touched.begin(), touched.end()}});
    } else {
      commands_->issue(step, touched);
    }
  }

  void note_upload(const storage& buffer, const extent& to, range rows) {
    if (!prefer_peers_.empty()) uploaded_[&buffer][to.at->device].insert(rows);
  }

  /// Rows that were uploaded to the holder in this epoch may still be on its narrow link.
  [[nodiscard]] range_set without_recent(range_set rows, const storage& buffer, std::size_t holder) const {
    const auto recent = uploaded_.find(&buffer);
    if (recent != uploaded_.end() && recent->second.contains(holder)) rows.erase(recent->second.at(holder));
    return rows;
  }

  void carry(storage& buffer, extent& from, extent& to, range rows) {
    if (!from.at->memory) {
      note_upload(buffer, to, rows);
      copy(action::upload, buffer, &from, to, rows);
    } else if (to.at->memory && are_peers(from.at->device, to.at->device)) {
      copy(action::peer, buffer, &from, to, rows);
    } else {
      copy(action::download, buffer, &from, buffer.host_extent(), rows);
      if (to.at->memory) copy(action::upload, buffer, &buffer.host_extent(), to, rows);
    }
  }

  /// If noting the new rows throws, the copy still runs, and does no harm.
  void copy(action what, storage& buffer, extent* from, extent& to, range rows, bool is_prefetch = false) {
    const bool crosses_link = what == action::upload || what == action::download;
    const instruction step{.what = what,
                           .device = what == action::download ? from->at->device : to.at->device,
                           .buffer = &buffer,
                           .rows = rows,
                           .from = from != nullptr ? buffer.address(*from, rows.begin) : nullptr,
                           .to = buffer.address(to, rows.begin),
                           .bytes = buffer.bytes_of(rows),
                           .host = crosses_link ? &buffer.host() : nullptr,
                           .source_device = from != nullptr ? from->at->device : 0,
                           .is_prefetch = is_prefetch};
    const std::array<operand, 2> ends{{{&buffer, rows, use_kind::read, from}, {&buffer, rows, use_kind::write, &to}}};
    put(step, std::span(ends).subspan(from != nullptr ? 0 : 1));
    to.valid.insert(rows);
  }

  command_pool* commands_;
  std::vector<recorded_step>* recorded_ = nullptr;
  std::vector<std::vector<bool>> peers_;  // By source, then destination.
  std::set<std::size_t> prefer_peers_;
  // In this epoch, by buffer and then device, if any device prefers its peers.
  std::map<const storage*, std::map<std::size_t, range_set>> uploaded_;
};

}  // namespace yoke::detail
