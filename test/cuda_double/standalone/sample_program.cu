// An ordinary CUDA program for test_run_without_gpu.py. Its first argument says what it does.
#include <cstdio>
#include <string>

namespace {

constexpr int elements = 32;

__global__ void count_up(int* values, int offset) {
  values[offset + static_cast<int>(threadIdx.x)] = static_cast<int>(threadIdx.x);
  if (threadIdx.x == 0) std::printf("the kernel ran\n");
}

__global__ void use_performance_counter() { asm volatile("pmevent 1;"); }

}  // namespace

int main(int argc, char** argv) {
  const std::string deed = argc > 1 ? argv[1] : "";
  int gpus = 0;
  cudaGetDeviceCount(&gpus);
  std::printf("%d GPUs, asked for <%s>\n", gpus, deed.c_str());

  int* values = nullptr;
  cudaMalloc(&values, elements * sizeof(int));
  count_up<<<1, elements>>>(values, deed == "overrun" ? 1 : 0);
  if (deed == "unknown instruction") use_performance_counter<<<1, 1>>>();
  int last = 0;
  cudaMemcpy(&last, values + elements - 1, sizeof last, cudaMemcpyDeviceToHost);
  return deed == "return the last" ? last : 0;
}
