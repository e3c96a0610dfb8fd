// The runtime's calls about errors.
#include <algorithm>
#include <array>
#include <utility>

#include "world.hpp"

using namespace cuda_double;

namespace {

struct error_text {
  cudaError_t code;
  const char* name;
  const char* description;
};

/// Programs print and match these, so they are CUDA's own.
const error_text& text_of(cudaError_t error) {
#define TEXT(code, description) \
  error_text { code, #code, description }
  static constexpr std::array texts{
      TEXT(cudaSuccess, "no error"),
      TEXT(cudaErrorAssert, "device-side assert triggered"),
      TEXT(cudaErrorCudartUnloading, "driver shutting down"),
      TEXT(cudaErrorECCUncorrectable, "uncorrectable ECC error encountered"),
      TEXT(cudaErrorHostMemoryAlreadyRegistered, "part or all of the requested memory range is already mapped"),
      TEXT(cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"),
      TEXT(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
      TEXT(cudaErrorIllegalInstruction, "an illegal instruction was encountered"),
      TEXT(cudaErrorInitializationError, "initialization error"),
      TEXT(cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"),
      TEXT(cudaErrorInvalidConfiguration, "invalid configuration argument"),
      TEXT(cudaErrorInvalidDevice, "invalid device ordinal"),
      TEXT(cudaErrorInvalidDeviceFunction, "invalid device function"),
      TEXT(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
      TEXT(cudaErrorInvalidPitchValue, "invalid pitch argument"),
      TEXT(cudaErrorInvalidPtx, "a PTX JIT compilation failed"),
      TEXT(cudaErrorInvalidResourceConfiguration, "invalid resource configuration"),
      TEXT(cudaErrorInvalidResourceHandle, "invalid resource handle"),
      TEXT(cudaErrorInvalidSymbol, "invalid device symbol"),
      TEXT(cudaErrorInvalidValue, "invalid argument"),
      TEXT(cudaErrorLaunchFailure, "unspecified launch failure"),
      TEXT(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
      TEXT(cudaErrorLaunchTimeout, "the launch timed out and was terminated"),
      TEXT(cudaErrorMemoryAllocation, "out of memory"),
      TEXT(cudaErrorMisalignedAddress, "misaligned address"),
      TEXT(cudaErrorMissingConfiguration, "__global__ function call is not configured"),
      TEXT(cudaErrorNoDevice, "no CUDA-capable device is detected"),
      TEXT(cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"),
      TEXT(cudaErrorNotPermitted, "operation not permitted"),
      TEXT(cudaErrorNotReady, "device not ready"),
      TEXT(cudaErrorNotSupported, "operation not supported"),
      TEXT(cudaErrorOperatingSystem, "OS call failed or operation not supported on this OS"),
      TEXT(cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
      TEXT(cudaErrorPeerAccessNotEnabled, "peer access has not been enabled"),
      TEXT(cudaErrorPeerAccessUnsupported, "peer access is not supported between these two devices"),
      TEXT(cudaErrorUnknown, "unknown error"),
      TEXT(cudaErrorUnsupportedLimit, "limit is not supported on this architecture"),
  };
#undef TEXT
  static constexpr error_text unlisted{cudaErrorUnknown, "unrecognized error code", "unrecognized error code"};
  const auto* found = std::ranges::find(texts, error, &error_text::code);
  return found != texts.end() ? *found : unlisted;
}

/// Neither a lack of driver nor a sticky error can be cleared.
cudaError_t last_error(const char* name, bool clear) {
  const runtime_lock lock;
  if (installed == nullptr || installed->spec.driver_version == 0) return cudaErrorInsufficientDriver;
  installed->profiling.count(name);
  cudaError_t& stored = installed->caller().last_error;
  return clear && stored != installed->sticky_error ? std::exchange(stored, cudaSuccess) : stored;
}

}  // namespace

cudaError_t cudaGetLastError() { return last_error(__func__, true); }
cudaError_t cudaPeekAtLastError() { return last_error(__func__, false); }

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return text_of(error).description; }
