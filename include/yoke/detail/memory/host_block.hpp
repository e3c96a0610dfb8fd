#pragma once

#include <sys/mman.h>

#include <yoke/config.hpp>
#include <yoke/error.hpp>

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
  /// It has its pages to itself, and is copied so often that it should be pinned however small it is.
  bool owns_pages = false;

  /// From calloc, whose pages cost nothing until they are touched.
  static host_block zeroed(std::size_t bytes) {
    std::size_t room = bytes + allocation_alignment;
    void* start = room > bytes && room <= PTRDIFF_MAX ? std::calloc(room, 1) : nullptr;
    if (start == nullptr && may_overcommit) return unreserved(bytes);
    if (start == nullptr) refuse(bytes);
    std::shared_ptr<void> owner(start, [](void* block) { std::free(block); });
    std::align(allocation_alignment, bytes, start, room);
    return {static_cast<std::byte*>(start), bytes, std::move(owner), nullptr};
  }

  static host_block on_own_pages(std::size_t bytes) {
    host_block block = unreserved(bytes);
    block.owns_pages = true;
    return block;
  }

 private:
  [[noreturn]] static void refuse(std::size_t bytes) {
    throw error("cannot allocate " + std::to_string(bytes) + " bytes of host memory");
  }

  static host_block unreserved(std::size_t bytes) {
    void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) refuse(bytes);
    return {static_cast<std::byte*>(start), bytes, {start, [bytes](void* block) { ::munmap(block, bytes); }}, nullptr};
  }
};

}  // namespace yoke::detail
