#pragma once

#include <yoke/cuda.hpp>

#include <cublas_v2.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <type_traits>

#include "perceptron.hpp"

// The perceptron's gradient with cuBLAS. It compiles, but has not been run on a GPU.
namespace fashion {
namespace gpu {

constexpr std::size_t tile = 4096;  // Samples that go through the layers at once.
constexpr unsigned threads = 256;

inline void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

/// A stream's cuBLAS handle, and its activations with a column for each sample.
class workspace {
 public:
  workspace(const perceptron& model, cudaStream_t stream) : model_(model), stream_(stream) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle));
    blas_.reset(handle);
    check(cublasSetStream(handle, stream));
    float* block = nullptr;
    const cudaError_t status =
        cudaMalloc(&block, tile * (model.inputs + 2 * model.hidden + model.classes + 1) * sizeof(float));
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
    memory_.reset(block);
  }

  [[nodiscard]] float* inputs() const { return memory_.get(); }
  [[nodiscard]] float* active() const { return inputs() + tile * model_.inputs; }
  [[nodiscard]] float* blame() const { return active() + tile * model_.hidden; }
  [[nodiscard]] float* error() const { return blame() + tile * model_.hidden; }
  [[nodiscard]] float* ones() const { return error() + tile * model_.classes; }

  /// c = a x b + keep x c, where c has `rows` x `columns` elements and either factor may be transposed first.
  void multiply(float* c, std::size_t rows, std::size_t columns, std::size_t inner, const float* a,
                cublasOperation_t on_a, const float* b, cublasOperation_t on_b, float keep) const {
    const auto m = static_cast<int>(rows);
    const auto n = static_cast<int>(columns);
    const auto k = static_cast<int>(inner);
    const float one = 1;
    check(cublasSgemm(blas_.get(), on_a, on_b, m, n, k, &one, a, on_a == CUBLAS_OP_N ? m : k, b,
                      on_b == CUBLAS_OP_N ? k : n, &keep, c, m));
  }

  /// With a thread for each of `count` elements. yoke checks the launch when the body returns.
  template <class... Arguments>
  void launch(void (*kernel)(std::size_t, Arguments...), std::size_t count,
              std::type_identity_t<Arguments>... arguments) const {
    kernel<<<static_cast<unsigned>((count + threads - 1) / threads), threads, 0, stream_>>>(count, arguments...);
  }

 private:
  perceptron model_;
  cudaStream_t stream_;
  std::unique_ptr<std::remove_pointer_t<cublasHandle_t>, decltype(&cublasDestroy)> blas_{nullptr, cublasDestroy};
  std::unique_ptr<float, decltype(&cudaFree)> memory_{nullptr, cudaFree};
};

__device__ inline std::size_t own_element() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

static __global__ void load_inputs(std::size_t count, byte_samples images, std::size_t first, float* inputs) {
  const std::size_t i = own_element();
  if (i < count) inputs[i] = perceptron::input(images(first + i / images.columns(), i % images.columns()));
}

static __global__ void rectify(std::size_t count, const float* biases, std::size_t hidden, float* active) {
  const std::size_t i = own_element();
  if (i < count) active[i] = fmaxf(active[i] + biases[i % hidden], 0);
}

/// Turns each sample's scores into the gradient of its loss.
static __global__ void find_errors(std::size_t count, const float* biases, std::size_t classes, byte_samples labels,
                                   std::size_t first, float* error, float* ones) {
  const std::size_t sample = own_element();
  if (sample >= count) return;
  float* const scores = error + sample * classes;
  float highest = scores[0] + biases[0];
  for (std::size_t c = 0; c < classes; ++c) highest = fmaxf(highest, scores[c] += biases[c]);
  float total = 0;
  for (std::size_t c = 0; c < classes; ++c) total += scores[c] = expf(scores[c] - highest);
  for (std::size_t c = 0; c < classes; ++c) scores[c] /= total;
  scores[labels(first + sample)] -= 1;
  ones[sample] = 1;
}

static __global__ void spare_the_silent(std::size_t count, const float* active, float* blame) {
  const std::size_t i = own_element();
  if (i < count && active[i] <= 0) blame[i] = 0;
}

}  // namespace gpu

class gpu_perceptron {
 public:
  explicit gpu_perceptron(const perceptron& model)
      : model_(model), workspaces_([model](yoke::cuda_chunk chunk) { return gpu::workspace(model, chunk.stream()); }) {}

  void operator()(yoke::cuda_chunk chunk, yoke::view<const float> parameters, yoke::view<float> gradient,
                  byte_samples images, byte_samples labels) const {
    constexpr cublasOperation_t plain = CUBLAS_OP_N;
    constexpr cublasOperation_t turned = CUBLAS_OP_T;
    const gpu::workspace& on = workspaces_(chunk);
    const auto [inputs, hidden, classes] = model_;
    const float* const net = parameters.data();
    const float* const output_weights = net + model_.output_weights();
    float* const sums = gradient.data();

    for (std::size_t first = chunk.begin(); first < chunk.end(); first += gpu::tile) {
      const std::size_t n = std::min(gpu::tile, chunk.end() - first);
      on.launch(gpu::load_inputs, n * inputs, images, first, on.inputs());
      on.multiply(on.active(), hidden, n, inputs, net, plain, on.inputs(), plain, 0);
      on.launch(gpu::rectify, n * hidden, net + model_.hidden_biases(), hidden, on.active());
      on.multiply(on.error(), classes, n, hidden, output_weights, plain, on.active(), plain, 0);
      on.launch(gpu::find_errors, n, net + model_.output_biases(), classes, labels, first, on.error(), on.ones());

      on.multiply(sums + model_.output_weights(), classes, hidden, n, on.error(), plain, on.active(), turned, 1);
      on.multiply(sums + model_.output_biases(), classes, 1, n, on.error(), plain, on.ones(), plain, 1);
      on.multiply(on.blame(), hidden, n, classes, output_weights, turned, on.error(), plain, 0);
      on.launch(gpu::spare_the_silent, n * hidden, on.active(), on.blame());
      on.multiply(sums, hidden, inputs, n, on.blame(), plain, on.inputs(), turned, 1);
      on.multiply(sums + model_.hidden_biases(), hidden, 1, n, on.blame(), plain, on.ones(), plain, 1);
    }
  }

 private:
  perceptron model_;
  yoke::per_stream<gpu::workspace> workspaces_;
};

}  // namespace fashion
