// The runtime's calls about devices and peers.
#include <utility>

#include "world.hpp"

using namespace cuda_double;

namespace {

std::size_t& limit_of(world& w, cudaLimit limit) {
  auto& limits = w.gpu_at(w.caller().device).limits;
  const auto found = limits.find(limit);
  if (found == limits.end()) throw refusal{cudaErrorUnsupportedLimit};
  return found->second;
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

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return call(__func__, call_kind::work, [&](world& w) { w.gpu_at(w.caller().device).flags = flags; });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return call(__func__, call_kind::query,
              [&](world& w) { *flags = w.gpu_at(w.caller().device).flags | cudaDeviceMapHost; });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return call(__func__, call_kind::work, [&](world& w) { limit_of(w, limit) = value; });
}

cudaError_t cudaDeviceGetLimit(size_t* pValue, cudaLimit limit) {
  return call(__func__, call_kind::work, [&](world& w) { *pValue = limit_of(w, limit); });
}

cudaError_t cudaDeviceSynchronize() {
  return call(__func__, call_kind::work, [](world& w) { w.synchronize_gpu(w.caller().device); });
}

cudaError_t cudaDeviceReset() {
  return call(__func__, call_kind::work, [](world& w) {
    const int ordinal = w.caller().device;
    w.synchronize_gpu(ordinal);
    const auto on_this_gpu = [&](const auto& entry) { return entry.second.gpu == ordinal; };
    std::erase_if(w.streams, on_this_gpu);
    std::erase_if(w.events, on_this_gpu);
    free_device_memory_of(w, ordinal);
    unpin_host_memory_of(w, ordinal);
    w.gpu_at(ordinal).peers.clear();
    w.stats_of(ordinal).has_context = w.caller().bound = false;
  });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*cacheConfig*/) {
  return call(__func__, call_kind::work, [](world& /*w*/) {});
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attr, int srcDevice, int dstDevice) {
  *value = 0;
  return attr == cudaDevP2PAttrAccessSupported ? cudaDeviceCanAccessPeer(value, srcDevice, dstDevice) : cudaSuccess;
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
