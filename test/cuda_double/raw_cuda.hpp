#pragma once

#include <cuda_runtime_api.h>
#include <doctest/doctest.h>

#include <cstddef>

#include "raw_kernels.hpp"
#include "runtime/machine.hpp"

// The little that a test needs to use the CUDA runtime directly, as an application would.
namespace cuda_double {

class raw_event {
 public:
  explicit raw_event(unsigned flags = cudaEventBlockingSync) { cudaEventCreateWithFlags(&event_, flags); }
  raw_event(const raw_event&) = delete;
  raw_event& operator=(const raw_event&) = delete;
  ~raw_event() {
    if (event_ != nullptr) cudaEventDestroy(event_);
  }

  operator cudaEvent_t() const { return event_; }  // NOLINT(google-explicit-constructor): it stands for the handle

 private:
  cudaEvent_t event_ = nullptr;
};

class raw_block {
 public:
  explicit raw_block(std::size_t bytes) { REQUIRE(cudaMalloc(&block_, bytes) == cudaSuccess); }
  raw_block(const raw_block&) = delete;
  raw_block& operator=(const raw_block&) = delete;
  ~raw_block() { cudaFree(block_); }

  [[nodiscard]] int* ints() const { return static_cast<int*>(block_); }

 private:
  void* block_ = nullptr;
};

class raw_stream {
 public:
  raw_stream() { REQUIRE(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking) == cudaSuccess); }
  raw_stream(const raw_stream&) = delete;
  raw_stream& operator=(const raw_stream&) = delete;
  ~raw_stream() { cudaStreamDestroy(stream_); }

  operator cudaStream_t() const { return stream_; }  // NOLINT(google-explicit-constructor): it stands for the handle

  /// With one thread to a block.
  template <class Step>
  [[nodiscard]] cudaError_t launch(Step step, unsigned blocks = 1) const {
    void* parameter = &step;
    return cudaLaunchKernel(kernel_for(step), dim3(blocks), dim3(1), &parameter, 0, stream_);
  }

  [[nodiscard]] cudaError_t finish() const {
    const cudaError_t recorded = cudaEventRecord(end_, stream_);
    return recorded != cudaSuccess ? recorded : cudaEventSynchronize(end_);
  }

  [[nodiscard]] int fetch(const int* source) const {
    int value = 0;
    REQUIRE(cudaMemcpyAsync(&value, source, sizeof value, cudaMemcpyDeviceToHost, stream_) == cudaSuccess);
    REQUIRE(finish() == cudaSuccess);
    return value;
  }

 private:
  cudaStream_t stream_ = nullptr;
  raw_event end_;
};

}  // namespace cuda_double
