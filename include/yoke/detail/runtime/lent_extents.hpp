#pragma once

#include <yoke/detail/memory/gpu_memory.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <string>

namespace yoke::detail {

/// Makes the GPU memory that a buffer borrows, if any, its home on the first of the devices that is on that GPU.
inline void adopt_lent_extent(storage& buffer, const device_table& table) {
  const extent* const lent = buffer.lent_extent();
  if (lent == nullptr) return;
  const int ordinal = lent->at->memory->as_gpu()->ordinal();
  const char* obstacle = "is not among the executor's devices; list it, or use copy_from_gpu";
  for (std::size_t device = 0; device < table.devices.size(); ++device) {
    const auto& memory = table.devices[device].traits.memory;
    if (!memory || memory->as_gpu() == nullptr || memory->as_gpu()->ordinal() != ordinal) continue;
    if (!memory->lost()) {
      buffer.set_lent_extent(memory, device, lent->data);
      return;
    }
    obstacle = "has failed";
  }
  throw error("a buffer of " + std::to_string(buffer.rows()) + " rows borrows memory of gpu " +
              std::to_string(ordinal) + ", which " + obstacle);
}

}  // namespace yoke::detail
