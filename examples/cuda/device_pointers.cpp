// Data that other CUDA code left on a GPU enters a graph, and the result goes back there, without visiting the host.
#include <yoke/cuda.hpp>

#include <cuda_runtime_api.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// Row i gets row i + 1, and the last gets the first.
void rotate_rows(yoke::cuda_chunk chunk, yoke::view<const int> in, yoke::view<int> out) {
  const auto copy = [&](std::size_t to, std::size_t from, std::size_t count) {
    check(cudaMemcpyAsync(&out[to], &in[from], count * sizeof(int), cudaMemcpyDefault, chunk.stream()));
  };
  if (chunk.size() > 1) copy(chunk.begin(), chunk.begin() + 1, chunk.size() - 1);
  copy(chunk.end() - 1, chunk.end() % in.rows(), 1);
}

}  // namespace

int main() {
  const auto gpus = yoke::cuda_devices();
  if (gpus.empty()) {
    std::cout << "skipped: this example needs a GPU\n";
    return 77;
  }

  const std::size_t n = 1 << 22;
  std::vector<int> values(n);
  std::iota(values.begin(), values.end(), 0);
  void* allocated = nullptr;
  check(cudaMalloc(&allocated, n * sizeof(int)));
  const std::unique_ptr<int, decltype(&cudaFree)> mine(static_cast<int*>(allocated), cudaFree);
  check(cudaMemcpy(mine.get(), values.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  check(cudaDeviceSynchronize());  // yoke's streams do not wait for the default stream.

  const yoke::buffer<int> in(n);
  const yoke::buffer<int> out(n);
  yoke::graph graph;
  yoke::node enter = yoke::copy_from_gpu(graph, "enter", {mine.get(), n}, in);
  graph.for_chunks("rotate", n, yoke::read(in, yoke::periodic(1)), yoke::overwrite(out), &rotate_rows);
  // yoke orders only what is declared, and these two share memory that is not a buffer.
  enter.precede(yoke::copy_to_gpu(graph, "leave", out, {mine.get(), n}));
  std::cout << yoke::executor(gpus).run(graph, 3);

  std::vector<int> result(n);
  check(cudaMemcpy(result.data(), mine.get(), n * sizeof(int), cudaMemcpyDeviceToHost));
  std::ranges::rotate(values, values.begin() + 3);
  return result == values ? 0 : 1;
}
