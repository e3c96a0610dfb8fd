#pragma once

#include <yoke/detail/backend/cuda/discovery.hpp>
#include <yoke/detail/backend/cuda/handles.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Blocks from the driver: from a memory pool of the device's own, or from cudaMalloc where pools are unsupported.
/// The application's default pool is left alone.
class driver_heap {
 public:
  driver_heap(const gpu_info& gpu, gpu_health& health) : health_(health) {
    if (!gpu.has_pools) return;
    stream_ = make_stream(health);
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = location_of(gpu.ordinal);
    // Without a limit, a pool reserves address space for twice the GPU's memory. The budget would be too low a limit,
    // since scratch lies outside it.
    properties.maxSize = round_up(gpu.memory_bytes, pool_size_step);
    cudaMemPool_t pool = nullptr;
    if (!health.succeeded(cudaMemPoolCreate(&pool, &properties))) return;
    pool_.reset(pool);
    // By default a pool hands its pages back at every synchronisation.
    std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
    health.check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep), "setting up a memory pool");
  }

  driver_heap(const driver_heap&) = delete;
  driver_heap& operator=(const driver_heap&) = delete;

  /// Some drivers pass a destroyed pool's grants on to the next one.
  ~driver_heap() {
    for (const int peer : std::exchange(peers_, {})) set_peer_access(peer, false);
  }

  /// Null when there is no room. Any stream may use the block at once.
  [[nodiscard]] std::byte* allocate(std::size_t bytes) {
    void* block = nullptr;
    if (!pool_) return health_.succeeded(cudaMalloc(&block, bytes)) ? static_cast<std::byte*>(block) : nullptr;
    if (!health_.succeeded(cudaMallocFromPoolAsync(&block, bytes, pool_.get(), stream_.get()))) return nullptr;
    if (settle()) return static_cast<std::byte*>(block);
    free(block);
    return nullptr;
  }

  /// Nothing in flight uses the block.
  void free(void* block) {
    // cudaFree also takes a pool's blocks, and needs no memory of its own to do so.
    if (!pool_ || !health_.succeeded(cudaFreeAsync(block, stream_.get()))) health_.succeeded(cudaFree(block));
  }

  /// Hands the pool's unused pages back, for other users of the GPU.
  void trim() {
    if (pool_ && settle()) health_.succeeded(cudaMemPoolTrimTo(pool_.get(), 0));
  }

  /// Pools ignore cudaDeviceEnablePeerAccess, and have set_peer_access() instead.
  [[nodiscard]] bool pooled() const { return pool_ != nullptr; }

  bool set_peer_access(int peer, bool allowed) {
    const cudaMemAccessDesc access{location_of(peer),
                                   allowed ? cudaMemAccessFlagsProtReadWrite : cudaMemAccessFlagsProtNone};
    if (!health_.succeeded(cudaMemPoolSetAccess(pool_.get(), &access, 1))) return false;
    std::erase(peers_, peer);
    if (allowed) peers_.push_back(peer);
    return true;
  }

  [[nodiscard]] bool grants(int peer) const { return std::ranges::count(peers_, peer) > 0; }

 private:
  /// A multiple of the driver's pages, so that the limit cuts none short.
  static constexpr std::size_t pool_size_step = std::size_t{32} << 20;

  static cudaMemLocation location_of(int ordinal) {
    cudaMemLocation location{};
    location.type = cudaMemLocationTypeDevice;
    location.id = ordinal;
    return location;
  }

  /// The stream never holds work for the GPU, so this does not spin. An event could queue behind a kernel.
  bool settle() { return health_.succeeded(cudaStreamSynchronize(stream_.get())); }

  gpu_health& health_;
  unique_stream stream_;
  unique_pool pool_;
  std::vector<int> peers_;
};

}  // namespace yoke::detail
