#pragma once

#include <yoke/detail/memory/gpu_memory.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/region/range_set.hpp>
#include <yoke/error.hpp>

#include <cstddef>

// How a buffer and the owner of its memory hand the rows to each other. That memory is the buffer's lent extent if it
// has one, and otherwise its host block. No command is in flight.
namespace yoke::detail {

/// The owner may have changed the lent extent, so no copy of its rows can be believed.
inline void drop_copies_of_lent_rows(storage& buffer) {
  extent& lent = *buffer.lent_extent();
  for (const range rows : range_set(lent.valid)) buffer.mark_written(lent, rows);
}

/// The owner's memory, as it stands, becomes the only copy. Rows from write() that have yet to reach it are newer.
inline void take_from_owner(storage& buffer) {
  extent* const lent = buffer.lent_extent();
  if (lent == nullptr) {
    buffer.mark_host_written();
    return;
  }
  for (const range rows : buffer.host_extent().valid.gaps(buffer.all())) lent->valid.insert(rows);
  drop_copies_of_lent_rows(buffer);
}

inline void copy_to_lent_extent(storage& buffer, const extent& holder, range rows) {
  extent& lent = *buffer.lent_extent();
  gpu_memory& target = *lent.at->memory->as_gpu();
  const gpu_memory* const source = holder.at->memory ? holder.at->memory->as_gpu() : nullptr;
  std::byte* const to = buffer.address(lent, rows.begin);
  if (source == nullptr || !target.copy_from(*source, to, buffer.address(holder, rows.begin), buffer.bytes_of(rows))) {
    buffer.fetch_to_host(rows);
    target.upload(buffer.host(), to, buffer.address(buffer.host_extent(), rows.begin), buffer.bytes_of(rows));
  }
  lent.valid.insert(rows);
}

inline void fill_lent_extent(storage& buffer) {
  const extent& lent = *buffer.lent_extent();
  for (const auto& at : buffer.replicas()) {
    if (lent.at->memory->lost() || (at->memory && at->memory->lost())) continue;
    for (const auto& holder : at->extents) {
      for (const range missing : lent.valid.gaps(buffer.all())) {
        holder->valid.for_each_in(missing,
                                  [&buffer, &holder](range rows) { copy_to_lent_extent(buffer, *holder, rows); });
      }
    }
  }
  const range_set lost = lent.valid.gaps(buffer.all());
  if (!lost.empty()) throw error(storage::loss_message(*lost.begin()));
}

/// Makes the owner's memory current.
inline void return_to_owner(storage& buffer) {
  if (buffer.lent_extent() == nullptr) {
    buffer.fetch_to_host();
    return;
  }
  try {
    fill_lent_extent(buffer);
  } catch (...) {
    // Rows that did not arrive are lost. Otherwise the next run could take them for a write(), and put them over what
    // the owner has stored since.
    for (const auto& at : buffer.replicas()) {
      for (const auto& place : at->extents) {
        if (place.get() != at->lent) place->valid.clear();
      }
    }
    throw;
  }
}

}  // namespace yoke::detail
