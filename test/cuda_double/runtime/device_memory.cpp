// The runtime's calls that allocate device memory, directly or from pools.
#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "world.hpp"

using namespace cuda_double;

namespace {

void take_from_driver(world& w, int ordinal, std::size_t bytes) {
  gpu& owner = w.gpu_at(ordinal);
  if (bytes > owner.free_bytes()) throw refusal{cudaErrorMemoryAllocation};
  owner.used_bytes += bytes;
  w.stats_of(ordinal).peak_bytes = std::max(w.stats_of(ordinal).peak_bytes, owner.used_bytes);
  ++w.stats.driver_allocations;
}

void* add_block(world& w, device_block block) {
  const address start = w.gpu_at(block.gpu).addresses.map(block.bytes);
  w.device_blocks.emplace(start, std::move(block));
  return pointer_to(start);
}

/// The bytes can be allocated again at once, as a pool's can on the stream that freed them. Empty if the call fails.
std::optional<device_block> remove_block(world& w, void* start) {
  const auto found = w.device_blocks.find(address_of(start));
  if (found == w.device_blocks.end() || found->second.is_variable) {
    w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "not the start of a live allocation");
  }
  if (w.call_is_failing) {
    found->second.given_up = true;
    return std::nullopt;
  }
  device_block block = w.device_blocks.extract(found).mapped();
  (block.from ? block.from->used : w.gpu_at(block.gpu).used_bytes) -= block.bytes;
  return block;
}

void require_pools(world& w, int ordinal) {
  if (!w.gpu_at(ordinal).spec.pools) throw refusal{cudaErrorNotSupported};
}

/// The allocation counts as a write, so any use that is not ordered after it is a race.
void* allocate_on(world& w, const stream& on, const std::shared_ptr<pool>& from, std::size_t bytes) {
  require_pools(w, from->gpu);
  if (from->broken) w.refuse(rule::bad_argument, cudaErrorInvalidDevice, "the pool was granted to a GPU with no link");
  if (bytes == 0) return nullptr;
  if (bytes > from->most_bytes - from->used) throw refusal{cudaErrorMemoryAllocation};
  if (bytes > from->reserved - from->used) {
    take_from_driver(w, from->gpu, bytes - (from->reserved - from->used));
    from->reserved = from->used + bytes;
  }
  from->used += bytes;
  void* start = add_block(w, {bytes, from->gpu, from});
  w.enqueue(on, {.name = "an allocation", .touches = {{address_of(start), bytes, touch_kind::write}}});
  return start;
}

}  // namespace

void cuda_double::free_device_memory_of(world& w, int ordinal) {
  gpu& owner = w.gpu_at(ordinal);
  std::erase_if(w.device_blocks, [&](const auto& entry) {
    const auto& [start, block] = entry;
    if (block.gpu != ordinal || block.from) return false;
    if (!block.is_variable) owner.used_bytes -= block.bytes;
    owner.addresses.unmap(start);
    return true;
  });
  owner.variables.clear();
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, call_kind::work, [&](world& w) {
    const gpu& current = w.gpu_at(w.caller().device);
    *free = current.free_bytes();
    *total = current.spec.memory_bytes;
  });
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    take_from_driver(w, w.caller().device, size);
    *devPtr = size == 0 ? nullptr : add_block(w, {size, w.caller().device});
  });
}

cudaError_t cudaMallocPitch(void** devPtr, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + pitch_alignment - 1) / pitch_alignment * pitch_alignment;
  return cudaMalloc(devPtr, *pitch * height);
}

cudaError_t cudaFree(void* devPtr) {
  return call(__func__, call_kind::release, [&](world& w) {
    if (devPtr == nullptr) return;
    if (is_managed(w, address_of(devPtr))) {
      free_managed_memory(w, devPtr);
      return;
    }
    if (const auto found = w.device_blocks.find(address_of(devPtr));
        found != w.device_blocks.end() && !found->second.from) {
      w.synchronize_before_free(found->second.gpu, found->first, found->second.bytes);
    }
    const auto block = remove_block(w, devPtr);
    if (!block) return;
    w.require_idle(address_of(devPtr), block->bytes);
    w.gpu_at(block->gpu).addresses.unmap(address_of(devPtr));
  });
}

cudaError_t cudaMallocAsync(void** devPtr, size_t size, cudaStream_t hStream) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    const stream& on = w.stream_at(hStream);
    *devPtr = allocate_on(w, on, w.pools.at(w.gpu_at(on.gpu).default_pool), size);
  });
}

cudaError_t cudaMallocFromPoolAsync(void** ptr, size_t size, cudaMemPool_t memPool, cudaStream_t stream) {
  return call(__func__, call_kind::allocate,
              [&](world& w) { *ptr = allocate_on(w, w.stream_at(stream), w.lookup(w.pools, memPool), size); });
}

cudaError_t cudaFreeAsync(void* devPtr, cudaStream_t hStream) {
  return call(__func__, call_kind::release, [&](world& w) {
    const stream& on = w.stream_at(hStream);
    if (devPtr == nullptr) return;
    const auto block = remove_block(w, devPtr);
    if (!block) return;
    w.enqueue(on, {.name = "a free",
                   .effect = [&owner = w.gpu_at(block->gpu), devPtr] { owner.addresses.unmap(address_of(devPtr)); },
                   .touches = {{address_of(devPtr), block->bytes, touch_kind::write}}});
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* memPool, const cudaMemPoolProps* poolProps) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    if (poolProps->allocType != cudaMemAllocationTypePinned || poolProps->location.type != cudaMemLocationTypeDevice) {
      w.refuse(rule::bad_argument, cudaErrorInvalidValue, "a pool is pinned, and on a device");
    }
    const int owner = poolProps->location.id;
    require_pools(w, owner);
    const std::size_t most_bytes = poolProps->maxSize > 0 ? poolProps->maxSize : 2 * w.gpu_at(owner).spec.memory_bytes;
    w.stats_of(owner).pool_address_bytes += most_bytes;
    *memPool = w.new_handle<cudaMemPool_t>();
    w.pools.emplace(*memPool, std::make_shared<pool>(pool{.gpu = owner, .most_bytes = most_bytes}));
  });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* memPool, int device) {
  return call(__func__, call_kind::query, [&](world& w) {
    require_pools(w, device);
    *memPool = w.gpu_at(device).default_pool;
  });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* memPool, int device) {
  return cudaDeviceGetDefaultMemPool(memPool, device);
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t memPool) {
  return call(__func__, call_kind::release, [&](world& w) {
    w.trim(*w.lookup(w.pools, memPool), 0);
    w.pools.erase(memPool);
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t memPool, size_t minBytesToKeep) {
  return call(__func__, call_kind::work, [&](world& w) { w.trim(*w.lookup(w.pools, memPool), minBytesToKeep); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t memPool, cudaMemPoolAttr attr, void* value) {
  return call(__func__, call_kind::work, [&](world& w) {
    pool& target = *w.lookup(w.pools, memPool);
    if (attr == cudaMemPoolAttrReleaseThreshold) target.release_threshold = *static_cast<const std::uint64_t*>(value);
  });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t memPool, const cudaMemAccessDesc* descList, size_t count) {
  return call(__func__, call_kind::work, [&](world& w) {
    pool& target = *w.lookup(w.pools, memPool);
    for (const cudaMemAccessDesc& grant : std::span(descList, count)) {
      if (grant.location.id == target.gpu) continue;
      if (grant.flags == cudaMemAccessFlagsProtNone) {
        target.readers.erase(grant.location.id);
      } else if (w.link(target.gpu, grant.location.id) == peer_link::none) {
        target.broken = true;
      } else {
        target.readers.insert(grant.location.id);
      }
    }
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* ptr) {
  return call(__func__, call_kind::query, [&](world& w) {
    *attributes = {};
    attributes->device = cudaInvalidDeviceId;
    if (const auto block = block_holding(w.device_blocks, address_of(ptr)); block != w.device_blocks.end()) {
      attributes->type = cudaMemoryTypeDevice;
      attributes->device = block->second.gpu;
      attributes->devicePointer = const_cast<void*>(ptr);
    } else if (const auto pinned = block_holding(w.pinned_blocks, address_of(ptr)); pinned != w.pinned_blocks.end()) {
      attributes->type = pinned->second.managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost;
      attributes->device = pinned->second.gpu;
      attributes->hostPointer = attributes->devicePointer = const_cast<void*>(ptr);
    }
  });
}
