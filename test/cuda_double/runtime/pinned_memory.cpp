// The runtime's calls that pin host memory, or allocate managed memory.
#include <algorithm>
#include <cstring>
#include <map>
#include <new>

#include "modules.hpp"
#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr std::align_val_t pinned_alignment{256};

/// Freed blocks by size. They stay poisoned until reused, and reuse spares the page faults that tests mostly wait for.
std::multimap<std::size_t, void*>& spare_blocks() {
  static auto* const blocks = new std::multimap<std::size_t, void*>;
  return *blocks;
}

void require_room(const world& w, std::size_t bytes) {
  if (bytes > w.spec.pinnable_bytes - w.pinned_bytes) throw refusal{cudaErrorMemoryAllocation};
}

void pin(world& w, const void* start, const pinned_block& block) {
  w.pinned_blocks.emplace(address_of(start), block);
  w.pinned_bytes += block.bytes;
  w.stats.peak_pinned_bytes = std::max(w.stats.peak_pinned_bytes, w.pinned_bytes);
  ++w.stats.driver_allocations;
}

pinned_block& pinned_at(world& w, const void* start, bool registered) {
  const auto found = w.pinned_blocks.find(address_of(start));
  if (found == w.pinned_blocks.end() || found->second.registered != registered) {
    w.refuse(rule::foreign_pointer, registered ? cudaErrorHostMemoryNotRegistered : cudaErrorInvalidValue,
             "not the start of a block that was pinned this way");
  }
  return found->second;
}

void recycle(void* start, std::size_t bytes) {
  if (has_sanitizer()) {  // It has to see the block's life end.
    ::operator delete(start, pinned_alignment);
    return;
  }
  std::memset(start, std::to_integer<int>(poison), bytes);
  spare_blocks().emplace(bytes, start);
}

void* allocate_pinned(world& w, const pinned_block& block) {
  require_room(w, block.bytes);
  const auto spare = spare_blocks().extract(block.bytes);
  void* const start = spare ? spare.mapped() : ::operator new(block.bytes, pinned_alignment);
  std::memset(start, std::to_integer<int>(poison), block.bytes);
  pin(w, start, block);
  return start;
}

void unpin(world& w, void* start, bool registered) {
  const pinned_block block = pinned_at(w, start, registered);
  w.synchronize_before_free(block.gpu, address_of(start), block.bytes);
  w.require_idle(address_of(start), block.bytes);
  if (registered && w.call_is_failing) {
    pinned_at(w, start, registered).given_up = true;
    return;
  }
  w.pinned_blocks.erase(address_of(start));
  w.pinned_bytes -= block.bytes;
  if (!registered) recycle(start, block.bytes);
}

cudaError_t take_hint(const char* name, const void* about) {
  return call(name, call_kind::work, [&](world& w) {
    if (!is_managed(w, address_of(about))) w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "not managed memory");
  });
}

}  // namespace

void cuda_double::unpin_host_memory_of(world& w, int ordinal) {
  for (const auto& [start, block] : std::map(w.pinned_blocks)) {
    if (block.gpu == ordinal) unpin(w, pointer_to(start), block.registered);
  }
}

bool cuda_double::is_managed(const world& w, address at) {
  const auto found = block_holding(w.pinned_blocks, at);
  return found != w.pinned_blocks.end() ? found->second.managed : registered().managed_variable_at(at).has_value();
}

void cuda_double::free_managed_memory(world& w, void* start) { unpin(w, start, false); }

cudaError_t cudaMallocManaged(void** devPtr, size_t size, unsigned /*flags*/) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    if (size == 0) throw refusal{cudaErrorInvalidValue};
    *devPtr = allocate_pinned(w, {.bytes = size, .gpu = w.caller().device, .portable = true, .managed = true});
  });
}

// Managed memory never moves here.
#if CUDART_VERSION >= 13000
using managed_location = cudaMemLocation;
cudaError_t cudaMemPrefetchAsync(const void* devPtr, size_t /*count*/, cudaMemLocation /*location*/, unsigned /*flags*/,
                                 cudaStream_t /*stream*/) {
#else
using managed_location = int;
cudaError_t cudaMemPrefetchAsync(const void* devPtr, size_t /*count*/, int /*dstDevice*/, cudaStream_t /*stream*/) {
#endif
  return take_hint(__func__, devPtr);
}

cudaError_t cudaMemAdvise(const void* devPtr, size_t /*count*/, cudaMemoryAdvise /*advice*/,
                          managed_location /*location*/) {
  return take_hint(__func__, devPtr);
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t /*stream*/, void* devPtr, size_t /*length*/, unsigned /*flags*/) {
  return take_hint(__func__, devPtr);
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned flags) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    // With unified addressing every such block is portable, whatever the flags.
    const bool portable = !w.spec.strict || (flags & cudaHostAllocPortable) != 0;
    *pHost = allocate_pinned(w, {size, w.caller().device, portable, false});
  });
}

cudaError_t cudaMallocHost(void** ptr, size_t size) { return cudaHostAlloc(ptr, size, cudaHostAllocDefault); }

cudaError_t cudaFreeHost(void* ptr) {
  return call(__func__, call_kind::release, [&](world& w) {
    if (ptr != nullptr) unpin(w, ptr, false);
  });
}

cudaError_t cudaHostGetDevicePointer(void** pDevice, void* pHost, unsigned flags) {
  return call(__func__, call_kind::work, [&](world& w) {
    if (flags != 0 || !w.pins_any_of(address_of(pHost), 1)) throw refusal{cudaErrorInvalidValue};
    *pDevice = pHost;
  });
}

cudaError_t cudaHostRegister(void* ptr, size_t size, unsigned flags) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    const address start = address_of(ptr);
    if (size == 0 || start == 0 || gpu_of(start)) {
      w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "not a range of host memory");
    }
    const gpu_spec& spec = w.gpu_at(w.caller().device).spec;
    if (!spec.registers_host_memory || (flags & cudaHostRegisterReadOnly) != 0) throw refusal{cudaErrorNotSupported};
    if (spec.host_register_error != cudaSuccess) throw refusal{spec.host_register_error};
    if (w.pins_any_of(start, size)) throw refusal{cudaErrorHostMemoryAlreadyRegistered};
    require_room(w, size);
    pin(w, ptr, {size, w.caller().device, (flags & cudaHostRegisterPortable) != 0, true});
  });
}

cudaError_t cudaHostUnregister(void* ptr) {
  return call(__func__, call_kind::release, [&](world& w) { unpin(w, ptr, true); });
}
