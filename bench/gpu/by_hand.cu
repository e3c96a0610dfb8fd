#include "by_hand.hpp"

#include "cuda_check.hpp"

#include <cub/device/device_reduce.cuh>

#include <algorithm>

namespace yoke::bench {
namespace {

using floats = std::unique_ptr<float, cudaError_t (*)(void*)>;

floats on_gpu(std::size_t count) {
  float* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(float)));
  return {data, cudaFree};
}

floats pinned(std::size_t count) {
  float* data = nullptr;
  check(cudaMallocHost(&data, count * sizeof(float)));
  return {data, cudaFreeHost};
}

__global__ void saxpy_kernel(unsigned n, const float* __restrict__ x, float* __restrict__ y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += 2 * x[i];
}

__global__ void empty_kernel() {}

void finish() {
  check(cudaGetLastError());
  check(cudaStreamSynchronize(nullptr));
}

}  // namespace

std::size_t select_gpu(int ordinal) {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check(cudaSetDevice(ordinal));
  check(cudaMemGetInfo(&free_bytes, &total_bytes));
  return free_bytes;
}

struct by_hand::state {
  unsigned n;
  floats x = on_gpu(n);
  floats y = on_gpu(n);
  floats total = on_gpu(1);
  floats host_x = pinned(n);
  floats host_total = pinned(1);
  floats scratch{nullptr, cudaFree};
  std::size_t scratch_bytes = 0;

  void queue_saxpy() const {
    constexpr unsigned threads = 256;
    saxpy_kernel<<<(n + threads - 1) / threads, threads>>>(n, x.get(), y.get());
  }

  /// Without scratch, CUB only says how much it needs.
  void queue_sum(const floats& values) {
    check(cub::DeviceReduce::Sum(scratch.get(), scratch_bytes, values.get(), total.get(), n));
  }

  void fetch_total() const {
    check(cudaMemcpyAsync(host_total.get(), total.get(), sizeof(float), cudaMemcpyDeviceToHost));
    finish();
  }
};

by_hand::by_hand(std::size_t n) : state_(new state{static_cast<unsigned>(n)}) {
  std::fill_n(state_->host_x.get(), n, 1.0F);
  check(cudaMemsetAsync(state_->y.get(), 0, n * sizeof(float)));
  upload_x();
  state_->queue_sum(state_->x);
  state_->scratch = on_gpu(state_->scratch_bytes / sizeof(float) + 1);
}

by_hand::~by_hand() = default;

void by_hand::saxpy() {
  state_->queue_saxpy();
  finish();
}

float by_hand::sum() {
  state_->queue_sum(state_->x);
  state_->fetch_total();
  return *state_->host_total;
}

float by_hand::iterate(std::size_t iterations, bool reads_each_sum) {
  for (std::size_t done = 1; done <= iterations; ++done) {
    state_->queue_saxpy();
    state_->queue_sum(state_->y);
    if (reads_each_sum || done == iterations) state_->fetch_total();
  }
  return *state_->host_total;
}

void by_hand::upload_x() {
  check(cudaMemcpyAsync(state_->x.get(), state_->host_x.get(), state_->n * sizeof(float), cudaMemcpyHostToDevice));
  finish();
}

void by_hand::launch_empty_kernels(std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) empty_kernel<<<1, 1>>>();
  finish();
}

}  // namespace yoke::bench
