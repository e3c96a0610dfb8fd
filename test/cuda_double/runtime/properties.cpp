// The runtime's calls that describe a GPU. It has the limits of compute capability 7.5.
#include <algorithm>
#include <cstdio>
#include <limits>
#include <optional>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr int registers_per_multiprocessor = 64 << 10;
// The same on every GPU, so that its speed has to be learnt.
constexpr int clock_kilohertz = 1'500'000;
constexpr int memory_clock_kilohertz = 5'000'000;

/// Whatever is left at 0 is a feature that the GPU lacks.
cudaDeviceProp properties_of(const gpu_spec& spec) {
  cudaDeviceProp properties{};
  // One name for all, so that nothing but the UUID tells them apart.
  std::snprintf(properties.name, sizeof properties.name, "Stand-in GPU");
  std::ranges::fill(properties.uuid.bytes, static_cast<char>(spec.serial));
  properties.pciBusID = spec.serial;
  properties.major = 7;
  properties.minor = 5;

  properties.multiProcessorCount = spec.multiprocessors;
  properties.warpSize = 32;
  properties.maxThreadsPerBlock = properties.maxThreadsDim[0] = properties.maxThreadsDim[1] = most_threads_per_block;
  properties.maxThreadsDim[2] = most_block_depth;
  properties.maxGridSize[0] = std::numeric_limits<int>::max();
  properties.maxGridSize[1] = properties.maxGridSize[2] = most_grid_height;
  properties.maxThreadsPerMultiProcessor = threads_per_multiprocessor;
  properties.maxBlocksPerMultiProcessor = most_blocks_per_multiprocessor;
  properties.regsPerBlock = properties.regsPerMultiprocessor = registers_per_multiprocessor;

  properties.totalGlobalMem = spec.memory_bytes;
  properties.totalConstMem = 64 << 10;
  properties.sharedMemPerBlock = shared_bytes_per_block;
  properties.sharedMemPerBlockOptin = properties.sharedMemPerMultiprocessor = shared_bytes_per_multiprocessor;
  properties.l2CacheSize = 4 << 20;
  properties.memoryBusWidth = 256;
  properties.memPitch = std::numeric_limits<int>::max();
  properties.textureAlignment = pitch_alignment;
  properties.asyncEngineCount = 2;

  properties.unifiedAddressing = properties.canMapHostMemory = properties.canUseHostPointerForRegisteredMem = 1;
  properties.managedMemory = properties.concurrentManagedAccess = 1;
  properties.concurrentKernels = properties.streamPrioritiesSupported = properties.computePreemptionSupported = 1;
  properties.globalL1CacheSupported = properties.localL1CacheSupported = 1;
  properties.memoryPoolsSupported = spec.pools ? 1 : 0;
  properties.hostRegisterSupported = spec.registers_host_memory ? 1 : 0;
  return properties;
}

std::optional<int> attribute_of(const gpu_spec& spec, cudaDeviceAttr attribute) {
  const cudaDeviceProp properties = properties_of(spec);
#define PROPERTY(name, member) \
  case cudaDevAttr##name: return static_cast<int>(properties.member)
  switch (attribute) {
    case cudaDevAttrKernelExecTimeout: return spec.watchdog ? 1 : 0;
    case cudaDevAttrComputeMode: return cudaComputeModeDefault;
    case cudaDevAttrClockRate: return clock_kilohertz;
    case cudaDevAttrMemoryClockRate: return memory_clock_kilohertz;
    case cudaDevAttrGpuOverlap:
      return 1;
      PROPERTY(AsyncEngineCount, asyncEngineCount);
      PROPERTY(CanMapHostMemory, canMapHostMemory);
      PROPERTY(CanUseHostPointerForRegisteredMem, canUseHostPointerForRegisteredMem);
      PROPERTY(ClusterLaunch, clusterLaunch);
      PROPERTY(ComputeCapabilityMajor, major);
      PROPERTY(ComputeCapabilityMinor, minor);
      PROPERTY(ComputePreemptionSupported, computePreemptionSupported);
      PROPERTY(ConcurrentKernels, concurrentKernels);
      PROPERTY(ConcurrentManagedAccess, concurrentManagedAccess);
      PROPERTY(CooperativeLaunch, cooperativeLaunch);
      PROPERTY(DirectManagedMemAccessFromHost, directManagedMemAccessFromHost);
      PROPERTY(EccEnabled, ECCEnabled);
      PROPERTY(GlobalL1CacheSupported, globalL1CacheSupported);
      PROPERTY(GlobalMemoryBusWidth, memoryBusWidth);
      PROPERTY(HostNativeAtomicSupported, hostNativeAtomicSupported);
      PROPERTY(HostRegisterReadOnlySupported, hostRegisterReadOnlySupported);
      PROPERTY(HostRegisterSupported, hostRegisterSupported);
      PROPERTY(Integrated, integrated);
      PROPERTY(IsMultiGpuBoard, isMultiGpuBoard);
      PROPERTY(L2CacheSize, l2CacheSize);
      PROPERTY(LocalL1CacheSupported, localL1CacheSupported);
      PROPERTY(ManagedMemory, managedMemory);
      PROPERTY(MaxBlockDimX, maxThreadsDim[0]);
      PROPERTY(MaxBlockDimY, maxThreadsDim[1]);
      PROPERTY(MaxBlockDimZ, maxThreadsDim[2]);
      PROPERTY(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor);
      PROPERTY(MaxGridDimX, maxGridSize[0]);
      PROPERTY(MaxGridDimY, maxGridSize[1]);
      PROPERTY(MaxGridDimZ, maxGridSize[2]);
      PROPERTY(MaxPersistingL2CacheSize, persistingL2CacheMaxSize);
      PROPERTY(MaxPitch, memPitch);
      PROPERTY(MaxRegistersPerBlock, regsPerBlock);
      PROPERTY(MaxRegistersPerMultiprocessor, regsPerMultiprocessor);
      PROPERTY(MaxSharedMemoryPerBlock, sharedMemPerBlock);
      PROPERTY(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin);
      PROPERTY(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor);
      PROPERTY(MaxThreadsPerBlock, maxThreadsPerBlock);
      PROPERTY(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
      PROPERTY(MemoryPoolSupportedHandleTypes, memoryPoolSupportedHandleTypes);
      PROPERTY(MemoryPoolsSupported, memoryPoolsSupported);
      PROPERTY(MultiProcessorCount, multiProcessorCount);
      PROPERTY(PageableMemoryAccess, pageableMemoryAccess);
      PROPERTY(PageableMemoryAccessUsesHostPageTables, pageableMemoryAccessUsesHostPageTables);
      PROPERTY(PciBusId, pciBusID);
      PROPERTY(PciDeviceId, pciDeviceID);
      PROPERTY(PciDomainId, pciDomainID);
      PROPERTY(ReservedSharedMemoryPerBlock, reservedSharedMemPerBlock);
      PROPERTY(StreamPrioritiesSupported, streamPrioritiesSupported);
      PROPERTY(TccDriver, tccDriver);
      PROPERTY(TextureAlignment, textureAlignment);
      PROPERTY(TotalConstantMemory, totalConstMem);
      PROPERTY(UnifiedAddressing, unifiedAddressing);
      PROPERTY(WarpSize, warpSize);
    default: return std::nullopt;
  }
#undef PROPERTY
}

}  // namespace

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return call(__func__, call_kind::query, [&](world& w) { *prop = properties_of(w.gpu_at(device).spec); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  return call(__func__, call_kind::query, [&](world& w) {
    const std::optional<int> known = attribute_of(w.gpu_at(device).spec, attr);
    if (!known && (w.spec.strict || attr >= cudaDevAttrMax)) {
      w.refuse(rule::bad_argument, cudaErrorInvalidValue, "unknown attribute " + std::to_string(attr));
    }
    *value = known.value_or(0);  // The rest are of features that the stand-in lacks.
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* pciBusId, int len, int device) {
  return call(__func__, call_kind::query, [&](world& w) {
    if (len <= 0) throw refusal{cudaErrorInvalidValue};
    const int bus = properties_of(w.gpu_at(device).spec).pciBusID;
    std::snprintf(pciBusId, static_cast<std::size_t>(len), "0000:%02X:00.0", static_cast<unsigned>(bus));
  });
}
