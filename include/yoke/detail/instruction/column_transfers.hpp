#pragma once

#include <yoke/detail/instruction/scratch_buffers.hpp>
#include <yoke/detail/instruction/transfers.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Keeps some columns of a buffer in a *block*: scratch with the same rows, and only those columns. Each holder of rows
/// packs their part of it by a strided copy, and that travels like any rows.
class column_transfers {
 public:
  struct block {
    storage* buffer = nullptr;
    range columns;
    storage* packed = nullptr;
    bool lasts = false;  ///< It is read again in every epoch.
  };

  column_transfers(transfers& copies, scratch_buffers& scratch) : copies_(&copies), scratch_(&scratch) {}

  [[nodiscard]] block block_for(storage& buffer, range columns, std::size_t device, bool lasts) {
    return {&buffer, columns,
            &scratch_->at({reinterpret_cast<std::uintptr_t>(&buffer), columns.begin, columns.end, device + 1},
                          {{buffer.rows(), columns.size()}, buffer.element_bytes(), lasts}),
            lasts};
  }

  /// Makes all of a block current in `into`. Returns the rows that no memory holds, since a device has failed.
  [[nodiscard]] range_set fetch(const block& wanted, extent& into) {
    storage& buffer = *wanted.buffer;
    range_set missing = buffer.host_extent().packed_for(wanted.packed->scratch_serial, wanted.lasts).gaps(buffer.all());
    for (const range gap : into.valid.gaps(buffer.all())) missing.insert(gap);
    for (const auto& [holder, rows] : find_holders(buffer, into, missing)) {
      const auto [whole, packed] = ends_for(wanted, into, *holder, rows);
      move(action::pack, wanted, *whole, *packed, rows);
      wanted.packed->mark_written(*packed, rows);
      static_cast<void>(copies_->fetch(*wanted.packed, into, rows));  // They have just been written.
      buffer.host_extent().packed_for(wanted.packed->scratch_serial, wanted.lasts).insert(rows);
    }
    return missing;
  }

  /// Puts a block that an item has written into one holder of each row, which becomes the only one.
  void store(const block& written, extent& from) {
    storage& buffer = *written.buffer;
    range_set left(buffer.all());
    for (const auto& [holder, rows] : find_holders(buffer, from, left)) {
      const auto [whole, packed] = ends_for(written, from, *holder, rows);
      static_cast<void>(copies_->fetch(*written.packed, *packed, rows));
      move(action::unpack, written, *whole, *packed, rows);
      buffer.mark_written(*whole, rows);
    }
  }

 private:
  /// Those in the memory of `own` come first. Their rows leave `wanted`.
  static std::vector<std::pair<extent*, range>> find_holders(const storage& buffer, const extent& own,
                                                             range_set& wanted) {
    std::vector<std::pair<extent*, range>> found;
    const replica* const nearest = buffer.find_replica(own.at->memory.get());
    take_from_any(buffer, nearest != nullptr ? *nearest : *buffer.host_extent().at, wanted,
                  [&](extent& holder, range rows) { found.emplace_back(&holder, rows); });
    return found;
  }

  /// Extents of the buffer and of the block in one memory. The host stands in for a holder that has no room.
  std::pair<extent*, extent*> ends_for(const block& part, extent& own, extent& holder, range rows) {
    if (holder.at->memory == own.at->memory) return {&holder, &own};
    if (extent* const beside = scratch_->place(*part.packed, rows, *holder.at)) return {&holder, beside};
    static_cast<void>(copies_->fetch(*part.buffer, part.buffer->host_extent(), rows));
    return {&part.buffer->host_extent(), &part.packed->host_extent()};
  }

  void move(action what, const block& part, extent& whole, extent& packed, range rows) {
    const bool packs = what == action::pack;
    copies_->move_pieces(
        what, scratch_->device_of(*whole.at), {part.buffer, rows, packs ? use_kind::read : use_kind::write, &whole},
        {part.packed, rows, packs ? use_kind::write : use_kind::read, &packed},
        {part.packed->row_bytes(), part.buffer->row_bytes()}, part.columns.begin * part.buffer->element_bytes());
  }

  transfers* copies_;
  scratch_buffers* scratch_;
};

}  // namespace yoke::detail
