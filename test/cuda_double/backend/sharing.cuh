#pragma once

#include <sched.h>

#include <thrust/fill.h>
#include <thrust/memory.h>

#include <yoke/thrust.cuh>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <ctime>
#include <stdexcept>
#include <thread>

#include "fixtures.cuh"
#include "replay_policies.hpp"

// yoke as a guest in somebody else's process.
namespace cuda_double {

inline int current_device() {
  int device = -1;
  cudaGetDevice(&device);
  return device;
}

/// Sleeps for a second, and checks that the process used under 2% of it and left CUDA alone.
inline void check_at_rest(const machine& host) {
  using namespace std::chrono_literals;
  std::this_thread::sleep_for(100ms);  // Threads that have just finished may spin briefly before they sleep.
  const std::size_t calls = host.stats().calls;
  const std::clock_t cpu_time = std::clock();
  std::this_thread::sleep_for(1s);
  CHECK(std::clock() - cpu_time < CLOCKS_PER_SEC / 50);
  CHECK(host.stats().calls - calls < 20);
}

TEST_CASE("the caller's current device is unchanged after a run, a throw and destruction") {
  const machine host({.gpus = {{}, {}, {}}});
  cudaSetDevice(1);
  {
    stencil grids({300, 4});
    {
      yoke::executor executor(yoke::cuda_devices());
      executor.run(grids.graph, 2);
      CHECK(current_device() == 1);
      yoke::graph failing;
      failing.for_chunks("throw", 9, [](yoke::cuda_chunk /*chunk*/) { throw std::domain_error("on purpose"); });
      CHECK_THROWS_AS(executor.run(failing), std::domain_error);
      CHECK(current_device() == 1);
    }
    CHECK(current_device() == 1);
    CHECK_WORDS(grids.u.read(), grids.expected(2));
  }
  CHECK(current_device() == 1);
}

TEST_CASE("a chunk that changes the current device does not mislead the items after it") {
  const machine host({.gpus = {{}, {}}});
  counter job(1000);
  job.graph.for_chunks("stray", 1000, [](yoke::cuda_chunk chunk) { cudaSetDevice(1 - chunk.ordinal()); });
  yoke::executor(yoke::cuda_devices()).run(job.graph, 5);
  CHECK_WORDS(job.values.read(), job.expected(5));
}

TEST_CASE("when only GPU 1 was asked for, no context appears on GPU 0") {
  const machine host({.gpus = {{}, {}}});
  {
    counter job(100000);
    yoke::executor(device_list{yoke::cuda_devices().at(1)}).run(job.graph, 2);
    CHECK_WORDS(job.values.read(), job.expected(2));
  }
  CHECK(host.stats().gpus[1].has_context);
  CHECK_FALSE(host.stats().gpus[0].has_context);
}

TEST_CASE("a harmless error left by other code does not fail a run, and a run leaves none of its own") {
  // yoke meets refusals of its own here: too little to pin, and peer access that is already enabled.
  const machine host({.gpus = {{.pools = false}, {.pools = false}}, .pinnable_bytes = 12 * mebibyte});
  cudaDeviceEnablePeerAccess(1, 0);
  cudaError_t pending = cudaSuccess;
  SUBCASE("an error is pending") { pending = cudaSetDevice(99); }
  SUBCASE("none is") {}
  counter job(2 * mebibyte);
  yoke::executor(yoke::cuda_devices()).run(job.graph);
  CHECK_WORDS(job.values.read(), job.expected(1));
  CHECK(cudaGetLastError() == pending);
}

TEST_CASE("a long wait and an idle executor each use under 2% of a core") {
  machine host({.gpus = {{}, {}}});
  counter job(1000);
  yoke::executor executor({yoke::cuda_device(0), yoke::cuda_device(1), yoke::host_device(2)});
  executor.run(job.graph);
  check_at_rest(host);

  yoke::graph slow;
  slow.for_chunks("slow", 1000, [&](yoke::cuda_chunk /*chunk*/) { host.hold(true); });
  std::atomic<bool> ended = false;
  std::jthread caller([&] {
    executor.run(slow);
    ended = true;
  });
  while (host.stats().sleeping_threads == 0) std::this_thread::yield();
  check_at_rest(host);
  CHECK_FALSE(ended);
  while (!ended) host.hold(false), std::this_thread::yield();
}

TEST_CASE("everything completes when the process may use one CPU" * doctest::test_suite("one CPU")) {
  cpu_set_t all;
  REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  {
    const machine host({.gpus = {{}, {}, {}}});
    stencil grids({2000, 8});
    yoke::executor{}.run(grids.graph, 3);
    yoke::executor({yoke::cuda_device(2), yoke::host_device(4), yoke::emulated_device()}).run(grids.graph, 3);
    CHECK_WORDS(grids.u.read(), grids.expected(6));
  }
  CHECK(sched_setaffinity(0, sizeof all, &all) == 0);
}

/// Takes scratch as Thrust's algorithms do. Their kernels cannot run here, so a fill stands for them.
struct use_thrust_scratch {
  std::atomic<int>* items;

  void operator()(yoke::cuda_chunk chunk) const {
    constexpr std::ptrdiff_t bytes = 100000;
    auto policy = yoke::thrust_policy(chunk);
    const auto scratch = thrust::get_temporary_buffer<char>(policy, bytes);
    cudaMemsetAsync(scratch.first.get(), 1, bytes, thrust::cuda_cub::stream(policy));
    thrust::return_temporary_buffer(policy, scratch.first, scratch.second);
    ++*items;
  }
};

TEST_CASE("Thrust's scratch comes from the device's pool, with no allocation once warm") {
  for (const bool pools : {true, false}) {
    CAPTURE(pools);
    const machine host({.gpus = {{.pools = pools}}});
    std::atomic<int> items = 0;
    yoke::graph graph;
    graph.task("scratch", use_thrust_scratch{&items});
    yoke::executor executor(yoke::cuda_devices());
    executor.run(graph, 3);
    const std::size_t warm = host.stats().driver_allocations;
    executor.run(graph, 20);
    CHECK(items == 23);
    CHECK(warm > 0);
    CHECK(host.stats().driver_allocations == warm);
  }
}

TEST_CASE("nothing spins for a GPU on the dynamic path, or for a long replayed pass") {
  using namespace std::chrono_literals;
  const machine host;
  const yoke::buffer<word> values(1000);
  yoke::graph graph;
  graph.for_chunks("slow", 1000, yoke::update(values),
                   [](yoke::cuda_chunk /*chunk*/, conformance::output /*rows*/) { std::this_thread::sleep_for(3ms); });
  const auto stages_copies = [&, left = 10]() mutable {
    values.write()[0] = 1;
    return --left == 0;
  };
  CHECK(yoke::executor(yoke::cuda_devices(), always_replay{}).run_until(graph, stages_copies).replayed_epochs() > 0);
  CHECK(host.stats().spins_on_events == 0);
}

struct fill_with_thrust {
  void operator()(yoke::cuda_chunk chunk, conformance::output values) const {
    thrust::fill(yoke::thrust_policy(chunk), values.begin(), values.end(), word{1});
  }
};

TEST_CASE("Thrust runs on the item's stream, and nothing spins for it") {
  const machine host;
  const yoke::buffer<word> values(10);
  yoke::graph graph;
  graph.task("fill", yoke::update(values), fill_with_thrust{});
  yoke::executor(yoke::cuda_devices()).run(graph);
  CHECK(std::ranges::count(values.read(), word{1}) == 10);
  CHECK(host.stats().gpus[0].kernels == 1);
}

}  // namespace cuda_double
