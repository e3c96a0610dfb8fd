#pragma once

#include <unistd.h>

#include <array>
#include <cstdio>

#include "fixtures.cuh"

// Functions, variables, and what the driver does for device code.
namespace cuda_double {

struct fibonacci_pair {
  double earlier;
  std::int64_t later;
};

__host__ __device__ __noinline__ inline fibonacci_pair fibonacci(unsigned n) {
  if (n == 0) return {0, 1};
  const fibonacci_pair before = fibonacci(n - 1);
  return {static_cast<double>(before.later), before.later + static_cast<std::int64_t>(before.earlier)};
}

struct shape {
  __host__ __device__ virtual ~shape() {}  // NOLINT(modernize-use-equals-default): nvcc warns of marks on a default
  [[nodiscard]] __host__ __device__ virtual std::int64_t area(std::int64_t side) const { return side * side; }
};

struct triangle : shape {
  [[nodiscard]] __host__ __device__ std::int64_t area(std::int64_t side) const override { return side * side / 2; }
};

struct recurse_and_dispatch {
  __host__ __device__ std::int64_t operator()(unsigned i) const {
    const shape* const made = i % 3 == 0 ? new triangle : new shape;
    const std::int64_t area = made->area(fibonacci(i % 40).later);
    delete made;
    return area;
  }
};

TEST_CASE("device code recurses, allocates and calls through pointers, each lane in its own way") {
  const machine host(ordinary());
  CHECK(on_gpu<std::int64_t>(2, 50, recurse_and_dispatch{}) == on_host<std::int64_t>(100, recurse_and_dispatch{}));
}

// NOLINTBEGIN(misc-definitions-in-headers, modernize-avoid-c-arrays): CUDA's variables cannot be inline
__device__ int launches = 10;
__device__ int* launch_counter = &launches;
__constant__ int weights[3] = {1, 2};
__managed__ int shared_with_host = 100;
// NOLINTEND(misc-definitions-in-headers, modernize-avoid-c-arrays)

static __global__ void use_variables(int* managed) {
  *managed += ++*launch_counter * (weights[0] + weights[1] + weights[2]) + shared_with_host++;
}

TEST_CASE("each GPU has its own variables, and shares the managed ones with the host") {
  const machine host({.gpus = {{}, {}}, .strict = false});
  int* managed = nullptr;
  REQUIRE(cudaMallocManaged(&managed, sizeof(int)) == cudaSuccess);
  *managed = 0;
  const int third_weight = 4;
  REQUIRE(cudaMemcpyToSymbol(weights, &third_weight, sizeof(int), 2 * sizeof(int)) == cudaSuccess);
  for (const int gpu : {0, 0, 1}) {
    cudaSetDevice(gpu);
    use_variables<<<1, 1>>>(managed);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
  }
  CHECK(*managed == 11 * 7 + 12 * 7 + 11 * 3 + 100 + 101 + 102);
  CHECK(shared_with_host == 103);
  int counted = 0;
  REQUIRE(cudaMemcpyFromSymbol(&counted, launches, sizeof counted) == cudaSuccess);
  CHECK(counted == 11);
  CHECK(cudaFree(managed) == cudaSuccess);
}

template <class Step>
std::string output_of(Step step) {
  std::FILE* const file = std::tmpfile();
  std::fflush(stdout);
  const int terminal = dup(STDOUT_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  step();
  std::fflush(stdout);
  dup2(terminal, STDOUT_FILENO);
  close(terminal);
  CHECK(std::fseek(file, 0, SEEK_SET) == 0);
  std::array<char, 256> text{};
  const std::size_t length = std::fread(text.data(), 1, text.size(), file);
  std::fclose(file);
  return {text.data(), length};
}

static __global__ void greet(int number) {
  printf("%d %5.2f|%-4s|%llx %c 100%% %zu %s\n", number, number / 4.0, "ab", 1ULL << 40U, 'x', sizeof number, "%n");
}

TEST_CASE("printf formats as the host's does") {
  const machine host(ordinary());
  CHECK(output_of([] {
          greet<<<1, 1>>>(-7);
          cudaDeviceSynchronize();
        }) == "-7 -1.75|ab  |10000000000 x 100% 4 %n\n");
}

}  // namespace cuda_double
