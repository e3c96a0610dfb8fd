#pragma once

#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/region/window.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Which rows of each buffer each device holds, for a forecast. It keeps one range where the memories keep sets, which
/// is exact for shares, and cheap enough to be copied for each candidate.
class row_ledger {
 public:
  struct holding {
    range valid;
    range unsaved;           ///< Those that others have to get from here.
    range held_before;       ///< Those of the valid ones that a peer may choose to get from here.
    double ready = 0;        ///< When they were written.
    double edges_ready = 0;  ///< The same for the rows at their ends, which may be computed first.
    range sent;              ///< The last to have gone to the host, which they reached at `sent_at`.
    double sent_at = 0;
  };

  struct buffer_state {
    bool is_zero = false;          ///< Then a device fills the rows that it lacks.
    std::size_t writer = no_task;  ///< The last.
  };

  /// As the memories are now.
  void read_memories(const schedule_context& context) {
    context_ = &context;
    devices_ = context.devices();
    holdings_.assign(context.graph.buffers.size() * devices_, {});
    buffers_.assign(context.graph.buffers.size(), {});
    for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
      const storage& data = *context.graph.buffers[buffer].data;
      buffers_[buffer].is_zero = 2 * data.zero().count(data.all()) > data.rows();
      for (std::size_t device = 0; device < devices_; ++device) {
        const replica* held = data.find_replica(context.device(device).traits.memory.get());
        if (held == nullptr || !held->memory) continue;
        holding& own = at(buffer, device);
        own.valid = own.held_before = main_range(*held);
        if (2 * data.host_extent().valid.count(own.valid) < own.valid.size()) own.unsaved = own.valid;
      }
    }
  }

  [[nodiscard]] holding& at(std::size_t buffer, std::size_t device) { return holdings_[buffer * devices_ + device]; }
  [[nodiscard]] const holding& at(std::size_t buffer, std::size_t device) const {
    return holdings_[buffer * devices_ + device];
  }
  [[nodiscard]] const buffer_state& of(std::size_t buffer) const { return buffers_[buffer]; }

  /// Times start again from zero, which on each device is `ends` by its old clock. Without those, nothing is ready
  /// sooner. `fresh` buffers are on the host alone.
  void begin_epoch(const std::vector<bool>& fresh, std::span<const double> ends) {
    for (std::size_t i = 0; i < holdings_.size(); ++i) {
      holding& each = holdings_[i];
      for (double* time : {&each.ready, &each.edges_ready, &each.sent_at})
        *time = ends.empty() ? 0 : std::min(*time - ends[i % devices_], 0.0);
    }
    for (std::size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
      if (fresh[buffer]) std::fill_n(&at(buffer, 0), devices_, holding{});
    }
  }

  /// Makes the rows valid on `device`. Calls `copy(source, rows)` for those that have to travel. No source is the host.
  template <class Copy>
  void read(std::size_t buffer, std::size_t device, range rows, Copy copy) {
    holding& own = at(buffer, device);
    if (contains(own.valid, rows)) return;
    const transfers& copies = context_->table().copies;
    const bool prefers_peers = buffers_[buffer].writer == no_task && copies.prefers_peers(device) &&
                               !copies.has_uploaded(*context_->graph.buffers[buffer].data);
    for (const range missing : without(rows, own.valid)) {
      std::size_t from_host = missing.size();
      for (std::size_t source = 0; source < devices_ && from_host > 0; ++source) {
        const holding& other = at(buffer, source);
        const bool is_chosen =
            prefers_peers && copies.are_peers(source, device) && !contains(other.unsaved, other.held_before);
        range part = intersection(missing, is_chosen ? other.held_before : other.unsaved);
        if (part.empty()) continue;
        part.end = std::min(part.end, part.begin + from_host);  // Several peers may have the same rows.
        copy(source, part);
        from_host -= part.size();
      }
      if (from_host > 0 && !buffers_[buffer].is_zero) copy(std::nullopt, range{0, from_host});
    }
    own.valid = touches(own.valid, rows) || own.valid.empty() ? hull(own.valid, rows) : rows;
  }

  /// Each device writes its window, which may be empty.
  void write(std::size_t buffer, std::size_t writer, std::span<const range> windows) {
    buffers_[buffer] = {false, writer};
    range all;
    for (const range each : windows) all = hull(all, each);
    for (std::size_t device = 0; device < devices_; ++device) {
      holding& own = at(buffer, device);
      own.valid = replaced(own.valid, all, windows[device]);
      own.unsaved = replaced(own.unsaved, all, windows[device]);
      own.sent = own.held_before = {};
    }
  }

 private:
  static bool touches(range a, range b) { return a.begin <= b.end && b.begin <= a.end; }

  static std::array<range, 2> without(range rows, range taken) {
    if (!overlap(rows, taken)) return {rows, {}};
    return {range{rows.begin, std::max(rows.begin, taken.begin)}, range{std::min(rows.end, taken.end), rows.end}};
  }

  /// What a device has after `all` was written, `own` of it there.
  static range replaced(range before, range all, range own) {
    if (contains(all, before)) return own;
    const std::array<range, 2> left = without(before, all);
    if (own.empty()) return std::ranges::max(left, {}, &range::size);
    for (const range part : left) own = touches(part, own) ? hull(part, own) : own;
    return own;
  }

  /// The most that it has in its home, or else anywhere. Trials and steals leave crumbs elsewhere, and holes that are
  /// soon filled. Extents count together, since a copy between them needs no link.
  static range main_range(const replica& held) {
    range_set valid;
    for (const auto& place : held.extents) {
      for (const range rows : place->valid) valid.insert(rows);
    }
    range best;
    std::pair<std::size_t, std::size_t> most;
    range span;
    std::size_t count = 0;
    for (const range rows : valid) {
      const bool is_near = rows.begin - span.end <= std::min(count, rows.size());
      count = rows.size() + (is_near ? count : 0);
      span = is_near ? hull(span, rows) : rows;
      const std::pair size(std::min(count, intersection(span, held.home).size()), count);
      if (size > most) std::tie(best, most) = std::pair(span, size);
    }
    return best;
  }

  const schedule_context* context_ = nullptr;
  std::size_t devices_ = 0;
  std::vector<holding> holdings_;  // By buffer, then device.
  std::vector<buffer_state> buffers_;
};

}  // namespace yoke::detail
