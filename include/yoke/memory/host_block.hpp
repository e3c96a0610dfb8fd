#pragma once

#include <yoke/error.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

namespace yoke::detail {

/// Every allocation, on the host or a device, starts on a multiple of this.
inline constexpr std::size_t allocation_alignment = 256;

/// A buffer's bytes in host memory.
struct host_block {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  /// Keeps `data` alive. Empty when the user lent the memory.
  std::shared_ptr<void> owner;
  /// A back end's page locks on the block. Declared last, so that they go before the memory does.
  std::shared_ptr<void> pins;

  /// From calloc, whose pages cost nothing until they are touched.
  static host_block zeroed(std::size_t bytes) {
    std::size_t room = bytes + allocation_alignment;
    void* start = room > bytes && room <= PTRDIFF_MAX ? std::calloc(room, 1) : nullptr;
    if (start == nullptr) throw error("cannot allocate " + std::to_string(bytes) + " bytes of host memory");
    std::shared_ptr<void> owner(start, [](void* block) { std::free(block); });
    std::align(allocation_alignment, bytes, start, room);
    return {static_cast<std::byte*>(start), bytes, std::move(owner), nullptr};
  }
};

}  // namespace yoke::detail
