#pragma once

#include <yoke/detail/backend/cuda/discovery.hpp>
#include <yoke/detail/backend/cuda/memory.hpp>
#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

// Storage over device memory that belongs to the user.
namespace yoke::detail {

/// Its thread checks the user's pointer, and makes the copies for read() and write() until the first run.
inline std::shared_ptr<cuda_memory> any_memory_on(int ordinal) {
  if (auto open = cuda_memory::latest_on(ordinal)) return open;
  gpu_settings settings{find_gpu(ordinal), {}, nullptr};
  settings.gpu.has_pools = false;  // It allocates nothing.
  return cuda_memory::open(settings);
}

/// Empty if the byte is in the memory's GPU.
inline std::string why_not_on_gpu(const std::byte* address, cuda_memory& memory) {
  cudaPointerAttributes found{};
  memory.call([&found, address, &memory](cuda_memory::tools& /*unused*/) {
    memory.health().check(cudaPointerGetAttributes(&found, address), "looking up a pointer");
  });
  if (found.type == cudaMemoryTypeManaged) return "is managed memory; use yoke::borrow or copy_from_gpu";
  if (found.type != cudaMemoryTypeDevice) return "is not in GPU memory; for host memory use yoke::borrow";
  if (found.device == memory.ordinal()) return {};
  return "is on gpu " + std::to_string(found.device) + ", not gpu " + std::to_string(memory.ordinal());
}

inline std::shared_ptr<shared_storage> storage_on_gpu(int ordinal, std::byte* data, shape size,
                                                      std::size_t element_bytes, std::size_t alignment) {
  const std::size_t bytes = checked_bytes(size, element_bytes);
  if (bytes == 0) return zeroed_storage(size, element_bytes);
  const std::string subject = "borrow_from_gpu: the span ";
  if (data == nullptr) throw error(subject + "is null");
  if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0)
    throw error(subject + "is not aligned to " + std::to_string(alignment) + " bytes, as its elements must be");
  const std::shared_ptr<cuda_memory> memory = any_memory_on(ordinal);
  if (const std::string why = why_not_on_gpu(data, *memory); !why.empty()) throw error(subject + why);
  if (!why_not_on_gpu(data + (bytes - 1), *memory).empty()) throw error(subject + "runs past the end of its memory");
  return storage_over(size, element_bytes, memory, data);
}

}  // namespace yoke::detail
