#pragma once

#include <yoke/cuda.hpp>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

// cuBLAS and cuSOLVER, opened once for each stream that asks.
namespace gpu {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

inline void check(cusolverStatus_t status) {
  if (status != CUSOLVER_STATUS_SUCCESS) throw std::runtime_error("cuSOLVER's status is " + std::to_string(status));
}

template <class Pointer, auto Destroy>
using owned = std::unique_ptr<std::remove_pointer_t<Pointer>, decltype(Destroy)>;

using blas_handle = owned<cublasHandle_t, &cublasDestroy>;

inline blas_handle open_blas(yoke::cuda_chunk chunk) {
  cublasHandle_t created = nullptr;
  check(cublasCreate(&created));
  blas_handle handle(created, cublasDestroy);
  check(cublasSetStream(handle.get(), chunk.stream()));
  return handle;
}

class solver {
 public:
  explicit solver(yoke::cuda_chunk chunk) : stream_(chunk.stream()) {
    cusolverDnHandle_t created = nullptr;
    check(cusolverDnCreate(&created));
    handle_.reset(created);
    check(cusolverDnSetStream(handle(), stream_));
  }

  [[nodiscard]] cusolverDnHandle_t handle() const { return handle_.get(); }

  /// Room for that many numbers, for the next call on the stream.
  double* workspace(int size) {
    if (size > capacity_) {
      check(cudaStreamSynchronize(stream_));  // cudaFree need not wait for the work that uses the old one.
      void* larger = nullptr;
      check(cudaMalloc(&larger, static_cast<std::size_t>(size) * sizeof(double)));
      workspace_.reset(static_cast<double*>(larger));
      capacity_ = size;
    }
    return workspace_.get();
  }

 private:
  cudaStream_t stream_;
  owned<cusolverDnHandle_t, &cusolverDnDestroy> handle_{nullptr, cusolverDnDestroy};
  owned<double*, &cudaFree> workspace_{nullptr, cudaFree};
  int capacity_ = 0;
};

/// Copies share the handles.
struct libraries {
  yoke::per_stream<blas_handle> blas{open_blas};
  yoke::per_stream<solver> lapack{[](yoke::cuda_chunk chunk) { return solver(chunk); }};
};

}  // namespace gpu
