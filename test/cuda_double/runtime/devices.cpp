// The runtime's calls about devices, peers and errors.
#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr int compute_major = 9;

int attribute_of(const gpu_spec& spec, cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount: return spec.multiprocessors;
    case cudaDevAttrKernelExecTimeout: return spec.watchdog ? 1 : 0;
    case cudaDevAttrMemoryPoolsSupported: return spec.pools ? 1 : 0;
    case cudaDevAttrHostRegisterSupported: return spec.registers_host_memory ? 1 : 0;
    case cudaDevAttrHostRegisterReadOnlySupported: return 0;
    case cudaDevAttrComputeCapabilityMajor: return compute_major;
    case cudaDevAttrComputeCapabilityMinor: return 0;
    case cudaDevAttrComputeMode: return cudaComputeModeDefault;
    case cudaDevAttrIntegrated: return 0;
    case cudaDevAttrUnifiedAddressing: return 1;
    case cudaDevAttrAsyncEngineCount: return 2;
    case cudaDevAttrWarpSize: return 32;
    case cudaDevAttrMaxThreadsPerBlock: return most_threads_per_block;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return threads_per_multiprocessor;
    case cudaDevAttrMaxGridDimX: return std::numeric_limits<int>::max();
    case cudaDevAttrMaxSharedMemoryPerBlock: return shared_bytes_per_block;
    // The same on every GPU, so that its speed has to be learnt.
    case cudaDevAttrClockRate: return 1'500'000;
    case cudaDevAttrMemoryClockRate: return 5'000'000;
    case cudaDevAttrGlobalMemoryBusWidth: return 256;
    default: return -1;
  }
}

cudaDeviceProp properties_of(const gpu_spec& spec) {
  cudaDeviceProp properties{};
  // One name for all, so that nothing but the UUID tells them apart.
  std::snprintf(properties.name, sizeof properties.name, "Stand-in GPU");
  std::ranges::fill(properties.uuid.bytes, static_cast<char>(spec.serial));
  properties.totalGlobalMem = spec.memory_bytes;
  properties.major = compute_major;
  properties.multiProcessorCount = spec.multiprocessors;
  properties.warpSize = 32;
  properties.maxThreadsPerBlock = most_threads_per_block;
  properties.maxThreadsPerMultiProcessor = threads_per_multiprocessor;
  properties.maxGridSize[0] = std::numeric_limits<int>::max();
  properties.sharedMemPerBlock = shared_bytes_per_block;
  properties.unifiedAddressing = 1;
  properties.asyncEngineCount = 2;
  properties.memoryPoolsSupported = spec.pools ? 1 : 0;
  properties.hostRegisterSupported = spec.registers_host_memory ? 1 : 0;
  return properties;
}

/// Neither a lack of driver nor a sticky error can be cleared.
cudaError_t last_error(bool clear) {
  const runtime_lock lock;
  if (installed == nullptr || installed->spec.driver_version == 0) return cudaErrorInsufficientDriver;
  cudaError_t& stored = installed->caller().last_error;
  return clear && stored != installed->sticky_error ? std::exchange(stored, cudaSuccess) : stored;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  return call(__func__, call_kind::query, [&](world& w) { *count = static_cast<int>(w.gpus.size()); });
}

cudaError_t cudaGetDevice(int* device) {
  return call(__func__, call_kind::query, [&](world& w) { *device = w.caller().device; });
}

cudaError_t cudaSetDevice(int device) {
  return call(__func__, call_kind::query, [&](world& w) {
    if (!w.gpu_at(device).spec.opens) throw refusal{cudaErrorECCUncorrectable};
    w.bind_context(device);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return call(__func__, call_kind::query, [&](world& w) { *prop = properties_of(w.gpu_at(device).spec); });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  return call(__func__, call_kind::query, [&](world& w) {
    const int known = attribute_of(w.gpu_at(device).spec, attr);
    if (known < 0) w.refuse(rule::bad_argument, cudaErrorInvalidValue, "unknown attribute " + std::to_string(attr));
    *value = known;
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* canAccessPeer, int device, int peerDevice) {
  return call(__func__, call_kind::query, [&](world& w) {
    const bool distinct = &w.gpu_at(device) != &w.gpu_at(peerDevice);
    *canAccessPeer = distinct && w.link(peerDevice, device) != peer_link::none ? 1 : 0;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags) {
  return call(__func__, call_kind::work, [&](world& w) {
    const int device = w.caller().device;
    if (flags != 0) w.refuse(rule::bad_argument, cudaErrorInvalidValue, "flags must be 0");
    if (&w.gpu_at(device) == &w.gpu_at(peerDevice)) throw refusal{cudaErrorInvalidDevice};
    if (w.link(peerDevice, device) == peer_link::none) throw refusal{cudaErrorPeerAccessUnsupported};
    w.stats_of(peerDevice).has_context = true;
    if (!w.gpu_at(device).peers.insert(peerDevice).second) throw refusal{cudaErrorPeerAccessAlreadyEnabled};
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peerDevice) {
  return call(__func__, call_kind::release, [&](world& w) {
    if (w.gpu_at(w.caller().device).peers.erase(peerDevice) == 0) throw refusal{cudaErrorPeerAccessNotEnabled};
  });
}

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  const runtime_lock lock;
  *driverVersion = installed == nullptr ? 0 : installed->spec.driver_version;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* runtimeVersion) {
  *runtimeVersion = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return last_error(true); }
cudaError_t cudaPeekAtLastError() { return last_error(false); }

const char* cudaGetErrorName(cudaError_t error) {
#define NAMED(code) \
  case code: return #code
  switch (error) {
    NAMED(cudaSuccess);
    NAMED(cudaErrorCudartUnloading);
    NAMED(cudaErrorHostMemoryAlreadyRegistered);
    NAMED(cudaErrorHostMemoryNotRegistered);
    NAMED(cudaErrorIllegalAddress);
    NAMED(cudaErrorInsufficientDriver);
    NAMED(cudaErrorInvalidConfiguration);
    NAMED(cudaErrorInvalidDevice);
    NAMED(cudaErrorInvalidResourceHandle);
    NAMED(cudaErrorInvalidValue);
    NAMED(cudaErrorLaunchFailure);
    NAMED(cudaErrorLaunchTimeout);
    NAMED(cudaErrorMemoryAllocation);
    NAMED(cudaErrorNoDevice);
    NAMED(cudaErrorNoKernelImageForDevice);
    NAMED(cudaErrorNotReady);
    NAMED(cudaErrorNotSupported);
    NAMED(cudaErrorOperatingSystem);
    NAMED(cudaErrorPeerAccessAlreadyEnabled);
    NAMED(cudaErrorPeerAccessUnsupported);
    default: return "cudaErrorUnknown";
  }
#undef NAMED
}

const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }
