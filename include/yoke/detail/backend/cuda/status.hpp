#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <string>

#if CUDART_VERSION < 12020
#error "yoke needs CUDA 12.2 or later"
#endif

// What the CUDA runtime's return values mean.
namespace yoke::detail {

inline std::string describe(cudaError_t status) {
  return std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")";
}

/// Passes on a call's result, and clears a failure from the thread so that no later launch check inherits it.
inline cudaError_t cleared(cudaError_t status) {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
  return status;
}

/// The errors after which CUDA demands a new process, and those about which it promises nothing.
inline bool is_fatal(cudaError_t status) {
  constexpr int contained = 226;  // These two have no name before CUDA 12.8, but a newer driver reports them.
  constexpr int tensor_memory_leak = 721;
  constexpr auto fatal = std::to_array<int>(
      {contained, tensor_memory_leak, cudaErrorIllegalAddress, cudaErrorLaunchTimeout, cudaErrorAssert,
       cudaErrorHardwareStackError, cudaErrorIllegalInstruction, cudaErrorMisalignedAddress,
       cudaErrorInvalidAddressSpace, cudaErrorInvalidPc, cudaErrorLaunchFailure, cudaErrorMpsClientTerminated,
       cudaErrorExternalDevice, cudaErrorECCUncorrectable, cudaErrorNvlinkUncorrectable, cudaErrorUnknown});
  return std::ranges::find(fatal, static_cast<int>(status)) != fatal.end();
}

/// The program has no code that this GPU can run.
inline bool is_missing_image(cudaError_t status) {
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
         status == cudaErrorUnsupportedPtxVersion;
}

}  // namespace yoke::detail
