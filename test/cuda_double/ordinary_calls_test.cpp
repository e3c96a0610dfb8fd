// What an ordinary program may rely on, and yoke may not: the stand-in without yoke's own rules.
#include <doctest/doctest.h>

#include <future>
#include <string>
#include <thread>

#include "raw_cuda.hpp"

using namespace cuda_double;

extern "C" cudaError_t cudaMemsetAsync_ptsz(void*, int, size_t, cudaStream_t);  // NOLINT(readability-identifier-naming)

namespace {

constexpr std::uint64_t seeds = 20;
constexpr int all_ones = -1;

int read_back(const int* source) {
  int value = 0;
  REQUIRE(cudaMemcpy(&value, source, sizeof value, cudaMemcpyDeviceToHost) == cudaSuccess);
  return value;
}

/// Whether two fills of the same bytes race. Null is the legacy stream.
bool fills_race(unsigned first_flags, cudaStream_t second, std::uint64_t seed) {
  machine host({.seed = seed, .strict = false});
  const raw_block block(sizeof(int));
  cudaStream_t first = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&first, first_flags) == cudaSuccess);
  cudaMemsetAsync(block.ints(), 0, sizeof(int), first);
  cudaMemsetAsync(block.ints(), 1, sizeof(int), second);
  cudaMemsetAsync(block.ints(), 2, sizeof(int), first);
  return !host.take_violations().empty();
}

}  // namespace

TEST_CASE("the legacy stream is ordered with blocking streams, and with no other") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    CHECK_FALSE(fills_race(cudaStreamDefault, nullptr, seed));
    CHECK(fills_race(cudaStreamNonBlocking, nullptr, seed));
    CHECK(fills_race(cudaStreamDefault, cudaStreamPerThread, seed));
  }
}

TEST_CASE("each thread has a default stream of its own, for which the legacy stream waits") {
  machine host({.strict = false});
  const raw_block block(sizeof(int));
  const auto fill = [&] { cudaMemsetAsync_ptsz(block.ints(), 0xFF, sizeof(int), nullptr); };
  fill();
  fill();
  CHECK(read_back(block.ints()) == all_ones);
  CHECK(host.take_violations().empty());
  fill();
  std::thread(fill).join();
  CHECK(host.take_violations().size() == 1);
}

TEST_CASE("waits for the device or the legacy stream cover the work of streams that have been destroyed") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const machine host({.seed = seed, .strict = false});
    int* pinned = nullptr;
    REQUIRE(cudaMallocHost(reinterpret_cast<void**>(&pinned), sizeof(int)) == cudaSuccess);
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    cudaMemsetAsync(pinned, 0xFF, sizeof(int), stream);
    cudaStreamDestroy(stream);
    if (seed % 3 == 0) cudaDeviceSynchronize();
    if (seed % 3 == 1) cudaStreamSynchronize(nullptr);
    while (seed % 3 == 2 && cudaStreamQuery(nullptr) == cudaErrorNotReady) {
    }
    CHECK(*pinned == all_ones);
    cudaFreeHost(pinned);
  }
}

TEST_CASE("a free waits for the work that uses the memory, and a leak is no fault") {
  machine host({.strict = false});
  const raw_stream stream;
  cudaMemsetAsync(raw_block(8).ints(), 0, 8, stream);
  void* leaked = nullptr;
  CHECK(cudaMalloc(&leaked, 1) == cudaSuccess);
  CHECK(cudaStreamWaitEvent(stream, raw_event()) == cudaSuccess);
  host.check_for_leaks();
  CHECK(host.take_violations().empty());
}

TEST_CASE("a copy has finished with pageable memory when its call returns") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const machine host({.seed = seed, .strict = false});
    const raw_stream stream;
    const raw_block block(sizeof(int));
    int value = 7;
    cudaMemcpyAsync(block.ints(), &value, sizeof value, cudaMemcpyHostToDevice, stream);
    value = 8;
    cudaMemcpyAsync(&value, block.ints(), sizeof value, cudaMemcpyDeviceToHost, stream);
    CHECK(value == 7);
  }
}

TEST_CASE("copies and fills in two dimensions keep to their rows") {
  const machine host({.gpus = {{}, {}}, .strict = false});
  void* grid = nullptr;
  std::size_t pitch = 0;
  REQUIRE(cudaMallocPitch(&grid, &pitch, 3, 2) == cudaSuccess);
  REQUIRE(pitch == 512);
  cudaMemset2D(grid, pitch, '-', 3, 2);
  cudaMemcpy2D(grid, pitch, "abcd", 2, 2, 2, cudaMemcpyHostToDevice);
  cudaSetDevice(1);
  const raw_block other(2 * pitch);
  REQUIRE(cudaMemcpyPeer(other.ints(), 1, grid, 0, 2 * pitch) == cudaSuccess);
  std::string rows(8, '.');
  cudaMemcpy2D(rows.data(), 4, other.ints(), pitch, 3, 2, cudaMemcpyDeviceToHost);
  CHECK(rows == "ab-.cd-.");
}

TEST_CASE("a host function runs in its turn though no call follows, holds up its stream, and may not call CUDA") {
  struct shared {
    int* pinned = nullptr;
    std::promise<int> seen;
    cudaError_t nested = cudaSuccess;
  };
  const auto look = [](void* data) {
    auto& with = *static_cast<shared*>(data);
    with.seen.set_value(*with.pinned);
    *with.pinned = 5;
    with.nested = cudaDeviceSynchronize();
  };
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    machine host({.seed = seed, .strict = false});
    const raw_block block(sizeof(int));
    shared with;
    auto seen = with.seen.get_future();
    REQUIRE(cudaMallocHost(reinterpret_cast<void**>(&with.pinned), sizeof(int)) == cudaSuccess);
    cudaMemsetAsync(with.pinned, 0xFF, sizeof(int));
    cudaLaunchHostFunc(nullptr, look, &with);
    cudaMemcpyAsync(block.ints(), with.pinned, sizeof(int), cudaMemcpyHostToDevice);
    CHECK(seen.get() == all_ones);
    CHECK(read_back(block.ints()) == 5);
    CHECK(with.nested == cudaErrorNotPermitted);
    CHECK(host.take_violations().size() == 1);
    cudaFreeHost(with.pinned);
  }
}

TEST_CASE("a reset gives back the current GPU's memory, and leaves the other GPUs alone") {
  const machine host({.gpus = {{.memory_bytes = 100}, {}}, .strict = false});
  cudaSetDevice(1);
  const raw_block kept(sizeof(int));
  cudaMemset(kept.ints(), 0xFF, sizeof(int));
  cudaSetDevice(0);
  void* block = nullptr;
  REQUIRE(cudaMalloc(&block, 100) == cudaSuccess);
  CHECK(cudaDeviceReset() == cudaSuccess);
  CHECK(cudaMalloc(&block, 100) == cudaSuccess);
  cudaSetDevice(1);
  CHECK(read_back(kept.ints()) == all_ones);
}

TEST_CASE("streams, GPUs and errors describe themselves") {
  const machine host({.gpus = {{}, {.multiprocessors = 40}}, .strict = false});
  cudaSetDevice(1);
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100) == cudaSuccess);
  unsigned flags = 0;
  int number = 0;
  CHECK((cudaStreamGetFlags(stream, &flags) == cudaSuccess && flags == cudaStreamNonBlocking));
  CHECK((cudaStreamGetPriority(stream, &number) == cudaSuccess && number == -5));
  CHECK((cudaDeviceGetAttribute(&number, cudaDevAttrMultiProcessorCount, 1) == cudaSuccess && number == 40));
  CHECK((cudaDeviceGetAttribute(&number, cudaDevAttrComputeCapabilityMinor, 1) == cudaSuccess && number == 5));
  CHECK(std::string(cudaGetErrorString(cudaErrorMemoryAllocation)) == "out of memory");
  CHECK(std::string(cudaGetErrorName(cudaErrorMemoryAllocation)) == "cudaErrorMemoryAllocation");
}

TEST_CASE("yoke's own rules forbid a wait for the whole GPU") {
  machine host;
  CHECK(cudaDeviceSynchronize() != cudaSuccess);
  const auto broken = host.take_violations();
  CHECK((broken.size() == 1 && broken[0].broken == rule::default_stream));
}
