#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/detail/mpi/row_directory.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

// Some rows of a buffer in host memory, between epochs. The caller holds the buffer's lock.
namespace yoke::detail {

/// Between runs the directory would not know what the owner's kernels have changed.
inline void refuse_lent_extent(const storage& buffer) {
  if (buffer.lent_extent() != nullptr)
    throw error("a buffer that borrows GPU memory does not work across ranks; use copy_from_gpu and copy_to_gpu");
}

inline std::span<std::byte> host_bytes(shared_storage& buffer, range rows) {
  return {buffer.host().data + rows.begin * buffer.row_bytes(), buffer.bytes_of(rows)};
}

/// Brings them from this rank's devices.
inline std::span<std::byte> fetch_rows(shared_storage& buffer, range rows) {
  const auto steady = buffer.hold_still();
  buffer.fetch_to_host(rows);
  return host_bytes(buffer, rows);
}

/// Drops the devices' copies, since the host's is about to change.
inline std::span<std::byte> claim_rows(shared_storage& buffer, range rows) {
  const auto steady = buffer.hold_still();
  buffer.mark_written(buffer.host_extent(), rows);
  return host_bytes(buffer, rows);
}

inline void mark_lost(shared_storage& buffer, range rows) {
  const auto steady = buffer.hold_still();
  buffer.host_extent().valid.erase(rows);
}

/// A buffer takes address space for all its rows on every rank, but pages only for those that are there.
inline void release_rows_held_elsewhere(shared_storage& buffer) {
  constexpr std::size_t worthwhile_bytes = 256 << 10;
  if (!buffer.directory || buffer.borrowed()) return;
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  for (const range rows : buffer.directory->elsewhere(buffer.all())) {
    const std::span<std::byte> bytes = claim_rows(buffer, rows);
    if (bytes.size() < worthwhile_bytes + 2 * page) continue;
    const auto steady = buffer.hold_still();
    buffer.host().pins.reset();  // A GPU would go on using the old pages.
    const std::size_t lead = page - reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
    ::madvise(bytes.data() + lead, round_down(bytes.size() - lead, page), MADV_DONTNEED);
  }
}

}  // namespace yoke::detail
