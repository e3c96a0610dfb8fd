#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <yoke/config.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/error.hpp>
#include <yoke/range.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

namespace yoke::detail {

/// Every allocation, on the host or a device, starts on a multiple of this.
inline constexpr std::size_t allocation_alignment = 256;

inline std::size_t page_bytes() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

/// Whether a block may be larger than the system would promise.
YOKE_DETAIL_SHARED inline std::atomic<bool> may_overcommit = false;

/// A buffer's bytes in host memory.
struct host_block {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// Keeps `data` alive. Empty when the user lent the memory.
  std::shared_ptr<void> owner;
  /// A back end's page locks on the block. Declared last, so that they go before the memory does.
  std::shared_ptr<void> pins;
  /// It starts a page, and has the rest of its last one to itself. So all of it can be pinned.
  bool owns_pages = false;
  /// A recording copies it in every pass, so pinning pays however small it is.
  bool is_copied_often = false;

  /// From calloc, whose pages cost nothing until they are touched.
  static host_block zeroed(std::size_t bytes) {
    const bool owns_pages = bytes >= tuning::cuda::fewest_own_pages * page_bytes();
    const std::size_t alignment = owns_pages ? page_bytes() : allocation_alignment;
    std::size_t room = round_up(bytes, alignment) + alignment;
    void* start = room > bytes && room <= PTRDIFF_MAX ? std::calloc(room, 1) : nullptr;
    if (start == nullptr && may_overcommit) return unreserved(bytes);
    if (start == nullptr) refuse(bytes);
    std::shared_ptr<void> owner(start, [](void* block) { std::free(block); });
    std::align(alignment, bytes, start, room);
    return {static_cast<std::byte*>(start), bytes, std::move(owner), nullptr, owns_pages};
  }

  /// One that is pinned from its first copy on.
  static host_block on_own_pages(std::size_t bytes) {
    host_block block = unreserved(bytes);
    block.is_copied_often = true;
    return block;
  }

  /// Whether a back end pins its whole pages, given whether it is, or will be, `copied_often`.
  [[nodiscard]] bool is_worth_pinning(bool copied_often) const {
    return bytes >= tuning::cuda::least_pinned_bytes || (owns_pages && copied_often);
  }
  [[nodiscard]] bool is_worth_pinning() const { return is_worth_pinning(is_copied_often); }

 private:
  [[noreturn]] static void refuse(std::size_t bytes) {
    throw error("cannot allocate " + std::to_string(bytes) + " bytes of host memory");
  }

  static host_block unreserved(std::size_t bytes) {
    void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) refuse(bytes);
    return {static_cast<std::byte*>(start),
            bytes,
            {start, [bytes](void* block) { ::munmap(block, bytes); }},
            nullptr,
            true};
  }
};

}  // namespace yoke::detail
