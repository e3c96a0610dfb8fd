#pragma once

#include <cuda_runtime.h>
#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "../runtime/machine.hpp"

namespace cuda_double {

/// These tests use CUDA as any program may: with the default stream, and with waits that spin.
inline machine_spec ordinary(std::uint64_t seed = 0) { return {.seed = seed, .strict = false}; }

inline constexpr std::uint64_t seeds = 12;

template <class T>
class device_array {
 public:
  explicit device_array(const std::vector<T>& values) : size_(values.size()) {
    REQUIRE(cudaMalloc(&data_, size_ * sizeof(T)) == cudaSuccess);
    REQUIRE(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice) == cudaSuccess);
  }
  explicit device_array(std::size_t size) : device_array(std::vector<T>(size)) {}
  device_array(const device_array&) = delete;
  device_array& operator=(const device_array&) = delete;
  ~device_array() { cudaFree(data_); }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::vector<T> read() const {
    std::vector<T> values(size_);
    REQUIRE(cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
    return values;
  }

 private:
  std::size_t size_;
  T* data_ = nullptr;
};

template <class Function, class Result>
__global__ void store_results(Function function, Result* results) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = function(i);
}

/// What `function` gives in each thread of a grid, given the thread's index.
template <class Result, class Function>
std::vector<Result> on_gpu(unsigned blocks, unsigned threads, Function function) {
  const device_array<Result> results(std::size_t{blocks} * threads);
  store_results<<<blocks, threads>>>(function, results.data());
  return results.read();
}

template <class Result, class Function>
std::vector<Result> on_host(unsigned count, Function function) {
  std::vector<Result> results;
  results.reserve(count);
  for (unsigned i = 0; i < count; ++i) results.push_back(function(i));
  return results;
}

/// Checks that the work so far has broken this rule and no other, with a message that mentions `words`.
inline void check_broken(machine& host, rule expected, const std::string& words) {
  cudaDeviceSynchronize();
  const std::vector<violation> found = host.take_violations();
  REQUIRE(found.size() == 1);
  CHECK(found[0].broken == expected);
  CHECK_MESSAGE(found[0].detail.find(words) != std::string::npos, found[0].detail);
}

}  // namespace cuda_double
