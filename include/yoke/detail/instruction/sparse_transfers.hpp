#pragma once

#include <yoke/detail/instruction/scratch_buffers.hpp>
#include <yoke/detail/instruction/transfers.hpp>
#include <yoke/detail/region/named_rows.hpp>

#include <array>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// Brings an extent only the rows that some indices name. Single rows are packed where they are, sent in one copy, and
/// unpacked where they belong.
class sparse_transfers {
 public:
  struct request {
    storage* buffer = nullptr;
    extent* into = nullptr;
    range window;
    const named_rows* named = nullptr;
    piece_kernel on_cuda = nullptr;
    bool lasts = false;  ///< The same will be asked in every epoch.
  };

  sparse_transfers(transfers& copies, scratch_buffers& scratch) : copies_(&copies), scratch_(&scratch) {}

  /// Returns the named rows that no memory holds, since a device has failed.
  [[nodiscard]] range_set fetch(const request& asked) {
    range_set lost;
    const auto fetch_plainly = [&](range rows) {
      for (const range gone : copies_->fetch(*asked.buffer, *asked.into, rows)) lost.insert(gone);
    };
    asked.named->runs.for_each_in(asked.window, fetch_plainly);
    if (asked.named->singles.empty()) return lost;
    range_set gaps = asked.into->valid.gaps(asked.window);
    gaps.erase(asked.into->packed_for(asked.named->serial, asked.lasts));
    range_set wanted;
    for (const range gap : gaps) wanted.insert(asked.named->span_in(gap));
    take_from_any(*asked.buffer, *asked.into->at, wanted, [&](extent& holder, range part) {
      const range span = asked.named->span_in(part);
      const bool is_near = holder.at == asked.into->at || asked.buffer->zero().covers(span);
      if (is_near || asked.named->is_plain(span) || !send_packed(asked, holder, span)) fetch_plainly(span);
    });
    for (const range gone : wanted) lost.insert(asked.named->span_in(gone));
    if (lost.empty()) asked.into->packed_for(asked.named->serial, asked.lasts).insert(asked.window);
    return lost;
  }

 private:
  /// One end of a packed copy.
  struct end {
    extent* rows = nullptr;
    extent* packed = nullptr;
    extent* positions = nullptr;
  };

  /// False when either end lacks the kernel, or the room.
  bool send_packed(const request& asked, extent& holder, range span) {
    const std::vector<std::size_t>& singles = asked.named->singles;
    const range own = asked.named->singles_in(span);
    std::array<end, 2> ends{{{&holder}, {asked.into}}};
    for (const end& each : ends) {
      if (asked.on_cuda == nullptr && each.rows->at->memory && each.rows->at->memory->needs_kernels()) return false;
    }
    storage& packed =
        scratch_->at({asked.named->serial, 0, 0, 0},
                     {{singles.size(), asked.buffer->columns()}, asked.buffer->element_bytes(), asked.lasts});
    storage& positions = scratch_->at({asked.named->serial, 1, 0, 0},
                                      {{singles.size(), 1}, sizeof(std::size_t), asked.lasts}, singles.data());
    for (end& each : ends) {
      each.packed = scratch_->place(packed, own, *each.rows->at);
      each.positions = scratch_->place(positions, own, *each.rows->at);
      if (each.packed == nullptr || each.positions == nullptr ||
          !copies_->fetch(positions, *each.positions, own).empty())
        return false;
    }
    const auto put = [&](action what, const end& at) {
      const operand rows{asked.buffer, span, what == action::pack ? use_kind::read : use_kind::write, at.rows};
      const operand together{&packed, own, what == action::pack ? use_kind::write : use_kind::read, at.packed};
      const auto* const listed = reinterpret_cast<const std::size_t*>(positions.address(*at.positions, own.begin));
      const std::size_t row_bytes = asked.buffer->row_bytes();
      const operand list{&positions, own, use_kind::read, at.positions};
      copies_->move_pieces(what, scratch_->device_of(*at.rows->at), rows, together,
                           {row_bytes, row_bytes, listed, asked.on_cuda}, 0, &list);
    };
    put(action::pack, ends[0]);
    packed.mark_written(*ends[0].packed, own);
    static_cast<void>(copies_->fetch(packed, *ends[1].packed, own));  // They have just been written.
    put(action::unpack, ends[1]);
    return true;
  }

  transfers* copies_;
  scratch_buffers* scratch_;
};

}  // namespace yoke::detail
