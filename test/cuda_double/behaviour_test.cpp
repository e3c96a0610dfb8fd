// The stand-in's GPUs behave as tests of yoke rely on them to.
#include <doctest/doctest.h>

#include <array>
#include <set>
#include <string>

#include "raw_cuda.hpp"

using namespace cuda_double;

namespace {

/// Kernels a and b on one stream; c, then d after a, on another.
std::string order_of_kernels(std::uint64_t seed) {
  const machine host({.seed = seed});
  const raw_stream first;
  const raw_stream second;
  const raw_event after_a;
  const raw_block text(5 * sizeof(int));
  cudaMemsetAsync(text.ints(), 0, sizeof(int), first);
  REQUIRE(first.finish() == cudaSuccess);
  const auto note = [&](const raw_stream& on, char name) { REQUIRE(on.launch(append_letter{text.ints(), name}) == 0); };
  note(first, 'a');
  cudaEventRecord(after_a, first);
  note(first, 'b');
  note(second, 'c');
  cudaStreamWaitEvent(second, after_a);
  note(second, 'd');
  CHECK(second.finish() == cudaSuccess);
  CHECK(first.finish() == cudaSuccess);
  std::string order;
  for (int i = 1; i <= 4; ++i) order += static_cast<char>(first.fetch(text.ints() + i));
  return order;
}

float kernel_milliseconds(int gpu, unsigned blocks) {
  cudaSetDevice(gpu);
  const raw_stream stream;
  const raw_event start;
  const raw_event end;
  cudaEventRecord(start, stream);
  REQUIRE(stream.launch(do_nothing{}, blocks) == cudaSuccess);
  cudaEventRecord(end, stream);
  cudaEventSynchronize(end);
  float milliseconds = 0;
  REQUIRE(cudaEventElapsedTime(&milliseconds, start, end) == cudaSuccess);
  return milliseconds;
}

int value_after_peer_copy(peer_link link, bool enabled) {
  const machine host({.gpus = {{}, {}}, .links = link});
  const raw_stream on_source;
  const raw_block source(sizeof(int));
  REQUIRE(on_source.launch(store{source.ints(), 7}) == cudaSuccess);
  REQUIRE(on_source.finish() == cudaSuccess);
  cudaSetDevice(1);
  const raw_stream on_target;
  const raw_block target(sizeof(int));
  if (enabled) REQUIRE(cudaDeviceEnablePeerAccess(0, 0) == cudaSuccess);
  cudaMemcpyPeerAsync(target.ints(), 1, source.ints(), 0, sizeof(int), on_target);
  return on_target.fetch(target.ints());
}

}  // namespace

TEST_CASE("seeds reach every order that streams and events allow, and no other") {
  std::set<std::string> seen;
  for (std::uint64_t seed = 0; seed < 300; ++seed) seen.insert(order_of_kernels(seed));
  CHECK(seen == std::set<std::string>{"abcd", "acbd", "acdb", "cabd", "cadb"});
  CHECK(order_of_kernels(5) == order_of_kernels(5));
}

TEST_CASE("events report each GPU's speed") {
  const machine host({.gpus = {{.speed = 1}, {.speed = 4}}, .seconds_per_instruction = 1e-3});
  CHECK(kernel_milliseconds(0, 100) == doctest::Approx(100).epsilon(0.001));
  CHECK(kernel_milliseconds(1, 100) == doctest::Approx(25).epsilon(0.001));
}

TEST_CASE("a watchdog kills a long kernel") {
  const machine host({.gpus = {{.watchdog = true}}, .seconds_per_instruction = 1});
  const raw_stream stream;
  REQUIRE(stream.launch(do_nothing{}, 3) == cudaSuccess);
  CHECK(stream.finish() == cudaErrorLaunchTimeout);
}

TEST_CASE("a corrupting link spoils direct copies, and only those") {
  CHECK(value_after_peer_copy(peer_link::good, true) == 7);
  CHECK(value_after_peer_copy(peer_link::corrupting, false) == 7);
  CHECK(value_after_peer_copy(peer_link::corrupting, true) != 7);
}

TEST_CASE("memory runs out, and the error stays until it is read") {
  machine host({.gpus = {{.memory_bytes = 1000}}});
  const raw_block block(600);
  host.occupy(0, 300);
  void* more = nullptr;
  CHECK(cudaMalloc(&more, 101) == cudaErrorMemoryAllocation);
  const raw_block rest(100);
  CHECK(cudaGetLastError() == cudaErrorMemoryAllocation);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("a pool sheds its memory at a wait, by default") {
  const machine host;
  const raw_stream stream;
  for (int round = 0; round < 3; ++round) {
    void* block = nullptr;
    cudaMallocAsync(&block, 100, stream);
    cudaFreeAsync(block, stream);
    cudaStreamSynchronize(stream);
  }
  CHECK(host.stats().driver_allocations == 3);
}

TEST_CASE("a pool takes address space for twice the GPU's memory, or for its maxSize, which it cannot exceed") {
  const machine host({.gpus = {{.memory_bytes = 1000}}});
  const raw_stream stream;
  cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice, 0}};
  cudaMemPool_t unlimited = nullptr;
  cudaMemPool_t limited = nullptr;
  REQUIRE(cudaMemPoolCreate(&unlimited, &properties) == cudaSuccess);
  CHECK(host.stats().gpus[0].pool_address_bytes == 2000);
  properties.maxSize = 300;
  REQUIRE(cudaMemPoolCreate(&limited, &properties) == cudaSuccess);
  CHECK(host.stats().gpus[0].pool_address_bytes == 2300);

  void* block = nullptr;
  void* more = nullptr;
  CHECK(cudaMallocFromPoolAsync(&block, 300, limited, stream) == cudaSuccess);
  CHECK(cudaMallocFromPoolAsync(&more, 1, limited, stream) == cudaErrorMemoryAllocation);
  cudaFreeAsync(block, stream);
  cudaMemPoolDestroy(limited);
  cudaMemPoolDestroy(unlimited);
}

TEST_CASE("a registration can be made to fail, and nothing else does") {
  const machine host({.gpus = {{.host_register_error = cudaErrorOperatingSystem}}});
  int value = 0;
  CHECK(cudaHostRegister(&value, sizeof value, 0) == cudaErrorOperatingSystem);
  CHECK(raw_stream().finish() == cudaSuccess);
}

TEST_CASE("a plain fault fails one call, and a sticky one all later work on every GPU") {
  machine host({.gpus = {{}, {}}});
  const raw_stream stream;
  const raw_event event;
  host.fail_call(1, fault::plain);
  CHECK(cudaEventRecord(event, stream) == cudaSuccess);
  CHECK(cudaEventRecord(event, stream) == cudaErrorInvalidValue);
  CHECK(host.failed_call() == "cudaEventRecord");
  CHECK(cudaEventRecord(event, stream) == cudaSuccess);

  host.fail_call(0, fault::sticky);
  CHECK(cudaEventRecord(event, stream) == cudaErrorLaunchFailure);
  cudaGetLastError();
  cudaSetDevice(1);
  void* block = nullptr;
  CHECK(cudaMalloc(&block, 1) == cudaErrorLaunchFailure);
}

TEST_CASE("a GPU without a kernel image refuses launches") {
  const machine host({.gpus = {{.has_kernel_image = false}}});
  CHECK(raw_stream().launch(do_nothing{}) == cudaErrorNoKernelImageForDevice);
}

TEST_CASE("without a driver the count is left alone and the error cannot be cleared") {
  const machine host({.driver_version = 0});
  int count = -1;
  CHECK(cudaGetDeviceCount(&count) == cudaErrorInsufficientDriver);
  CHECK(count == -1);
  cudaGetLastError();
  CHECK(cudaGetLastError() == cudaErrorInsufficientDriver);
}

TEST_CASE("queries create no context, but choosing a GPU or working on one does") {
  const machine host({.gpus = {{}, {}, {}}});
  cudaDeviceProp properties{};
  cudaGetDeviceProperties(&properties, 2);
  CHECK_FALSE(host.stats().gpus[0].has_context);
  const raw_event on_the_default_gpu;
  cudaSetDevice(1);
  CHECK(host.stats().gpus[0].has_context);
  CHECK(host.stats().gpus[1].has_context);
  CHECK_FALSE(host.stats().gpus[2].has_context);
}
