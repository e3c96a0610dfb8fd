// Finds a kernel's code, and answers the runtime's calls that ask about a kernel.
#include "kernel_lookup.hpp"

#include <algorithm>
#include <utility>

#include "modules.hpp"

namespace cuda_double {

std::size_t loaded_kernel::blocks_per_multiprocessor(std::size_t threads, std::size_t dynamic_shared_bytes) const {
  if (threads == 0 || threads > most_threads || dynamic_shared_bytes > most_dynamic_shared_bytes) return 0;
  const std::size_t shared_bytes = std::max<std::size_t>(entry->shared_bytes + dynamic_shared_bytes, 1);
  return std::min({std::size_t{most_blocks_per_multiprocessor}, shared_bytes_per_multiprocessor / shared_bytes,
                   threads_per_multiprocessor / ptx::align_up(threads, ptx::warp_size)});
}

loaded_kernel load_kernel(world& w, const void* stub) {
  const gpu& current = w.gpu_at(w.caller().device);
  if (!current.spec.has_kernel_image) throw refusal{cudaErrorNoKernelImageForDevice};
  const auto found = registered().kernels.find(stub);
  if (found == registered().kernels.end())
    w.refuse(rule::foreign_handle, cudaErrorInvalidDeviceFunction, "not a kernel");

  loaded_kernel kernel;
  refusing_what_is_unsupported(w, [&] {
    kernel.code = &found->second.owner->code();
    kernel.entry = &kernel.code->kernel(found->second.name);
  });
  kernel.most_threads = kernel.entry->source->most_threads.value_or(most_threads_per_block);
  const auto raised = current.dynamic_shared_limits.find(stub);
  kernel.most_dynamic_shared_bytes = raised != current.dynamic_shared_limits.end()
                                         ? raised->second
                                         : shared_bytes_per_block - kernel.entry->shared_bytes;
  return kernel;
}

}  // namespace cuda_double

using namespace cuda_double;

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* func) {
  return call(__func__, call_kind::allocate, [&](world& w) {  // Loading a kernel takes device memory.
    const loaded_kernel kernel = load_kernel(w, func);
    *attr = {};
    attr->ptxVersion = attr->binaryVersion = kernel.code->source().architecture;  // CUB picks its tuning by this.
    attr->maxThreadsPerBlock = static_cast<int>(kernel.most_threads);
    attr->sharedSizeBytes = kernel.entry->shared_bytes;
    attr->localSizeBytes = kernel.entry->local_bytes;
    attr->maxDynamicSharedSizeBytes = static_cast<int>(kernel.most_dynamic_shared_bytes);
  });
}

// The other attributes are hints.
cudaError_t cudaFuncSetAttribute(const void* func, cudaFuncAttribute attr, int value) {
  return call(__func__, call_kind::work, [&](world& w) {
    const loaded_kernel kernel = load_kernel(w, func);
    if (attr != cudaFuncAttributeMaxDynamicSharedMemorySize) return;
    const auto bytes = static_cast<std::size_t>(value);
    if (value < 0 || bytes + kernel.entry->shared_bytes > shared_bytes_per_multiprocessor)
      throw refusal{cudaErrorInvalidValue};
    w.gpu_at(w.caller().device).dynamic_shared_limits[func] = bytes;
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* func, cudaFuncCache /*cacheConfig*/) {
  return call(__func__, call_kind::work, [&](world& w) { load_kernel(w, func); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* numBlocks, const void* func, int blockSize,
                                                                   size_t dynamicSMemSize, unsigned /*flags*/) {
  return call(__func__, call_kind::work, [&](world& w) {
    const loaded_kernel kernel = load_kernel(w, func);
    *numBlocks =
        static_cast<int>(kernel.blocks_per_multiprocessor(static_cast<std::size_t>(blockSize), dynamicSMemSize));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* numBlocks, const void* func, int blockSize,
                                                          size_t dynamicSMemSize) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(numBlocks, func, blockSize, dynamicSMemSize, 0);
}
