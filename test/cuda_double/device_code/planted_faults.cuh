#pragma once

#include <cassert>
#include <numeric>

#include "../raw_cuda.hpp"
#include "fixtures.cuh"

// A checker that cannot fail proves nothing. Each kernel here is right until its flag plants a fault.
namespace cuda_double {

/// `skipped` is the barrier that is left out.
static __global__ void sum_block(int* total, unsigned skipped) {
  __shared__ int sums[128];  // NOLINT(modernize-avoid-c-arrays)
  sums[threadIdx.x] = static_cast<int>(threadIdx.x) + 1;
  for (unsigned half = 64; half > 0; half /= 2) {
    if (half != skipped) __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) *total = sums[0];
}

TEST_CASE("a missing barrier is caught whatever the seed, even within one warp") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    for (const unsigned skipped : {64, 32, 1}) {
      machine host(ordinary(seed));
      const device_array<int> total(1);
      sum_block<<<1, 128>>>(total.data(), 0);
      CHECK(total.read()[0] == 128 * 129 / 2);
      sum_block<<<1, 128>>>(total.data(), skipped);
      check_broken(host, rule::race, "with no barrier between");
    }
  }
}

static __global__ void count_threads(int* count, bool atomically) {
  if (atomically) {
    atomicAdd(count, 1);
  } else if (threadIdx.x == 0) {
    *count += static_cast<int>(blockDim.x);
  }
}

TEST_CASE("an addition that is not atomic is caught whatever the seed, even if no count is lost") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    machine host(ordinary(seed));
    const device_array<int> counts(2);
    count_threads<<<3, 64>>>(counts.data(), true);
    CHECK(counts.read()[0] == 192);
    count_threads<<<3, 64>>>(counts.data() + 1, false);
    check_broken(host, rule::race, "reads global memory that thread 0 of block");
  }
}

static __global__ void reverse_through(int* global, int* results, bool waits) {
  __shared__ int shared[64];  // NOLINT(modernize-avoid-c-arrays)
  int* const staged = global != nullptr ? global : shared;
  staged[threadIdx.x] = static_cast<int>(threadIdx.x) + 1;
  __threadfence();
  if (waits) __syncthreads();
  results[threadIdx.x] = staged[63 - threadIdx.x];
}

TEST_CASE("a fence does not do for a barrier, in shared or in global memory") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    machine host(ordinary(seed));
    const device_array<int> staged(128);
    const device_array<int> results(64);
    const bool in_global = seed % 2 == 0;
    reverse_through<<<1, 64>>>(in_global ? staged.data() : nullptr, results.data(), true);
    CHECK(results.read()[0] == 64);
    reverse_through<<<1, 64>>>(in_global ? staged.data() + 64 : nullptr, results.data(), false);
    check_broken(host, rule::race, in_global ? "global memory" : "shared memory");
  }
}

static __global__ void fill_first(int* values, unsigned count) {
  if (threadIdx.x < count) values[threadIdx.x] = 1;
}

static __global__ void use_dynamic_shared(int* result) {
  extern __shared__ int staged[];  // NOLINT(modernize-avoid-c-arrays)
  staged[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) *result = staged[1];
}

TEST_CASE("an access one element past the end is caught, and so is one that is not aligned") {
  machine host(ordinary());
  const device_array<int> values(5);
  fill_first<<<1, 32>>>(values.data(), 5);
  use_dynamic_shared<<<1, 9, 9 * sizeof(int)>>>(values.data());
  CHECK(values.read() == std::vector(5, 1));
  SUBCASE("in global memory") {
    fill_first<<<1, 32>>>(values.data(), 6);
    check_broken(host, rule::illegal_access, "thread 5 writes 4 bytes");
  }
  SUBCASE("in shared memory") {
    use_dynamic_shared<<<1, 9, 8 * sizeof(int)>>>(values.data());
    check_broken(host, rule::illegal_access, "outside every shared variable");
  }
  SUBCASE("not aligned") {
    fill_first<<<1, 32>>>(reinterpret_cast<int*>(reinterpret_cast<char*>(values.data()) + 2), 1);
    check_broken(host, rule::illegal_access, "not aligned");
  }
}

static __global__ void copy_element(int* values, int to, int from) { values[to] = values[from]; }

TEST_CASE("a missing event wait is caught whatever the seed, by the bytes that the kernels really use") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    machine host(ordinary(seed));
    const device_array<int> values({7, 0, 0, 0});
    const raw_stream producer;
    const raw_stream consumer;
    const raw_event produced;
    const auto produce_and_consume = [&](bool waits, int from) {
      copy_element<<<1, 1, 0, producer>>>(values.data(), 1, 0);
      cudaEventRecord(produced, producer);
      if (waits) cudaStreamWaitEvent(consumer, produced);
      copy_element<<<1, 1, 0, consumer>>>(values.data(), 2, from);
      cudaDeviceSynchronize();
    };
    produce_and_consume(true, 1);
    CHECK(values.read()[2] == 7);
    produce_and_consume(false, 3);
    CHECK(host.take_violations().empty());
    produce_and_consume(false, 1);
    check_broken(host, rule::race, "copy_element");
  }
}

static __global__ void wait_in_two_places() {
  if (threadIdx.x == 0) __syncwarp();
  __syncthreads();
}

static __global__ void use_performance_counter(bool used) {
  if (used) asm volatile("pmevent 1;");
}

static __global__ void require_positive(int value) {
  if (value <= 0) __assert_fail("value > 0", "planted.cu", 12, "require_positive");
}

TEST_CASE("a kernel that cannot go on says why") {
  machine host(ordinary());
  SUBCASE("a barrier that some threads never reach") {
    wait_in_two_places<<<1, 32>>>();
    check_broken(host, rule::bad_barrier, "will never come");
  }
  SUBCASE("an instruction that the stand-in lacks, once it is reached") {
    use_performance_counter<<<1, 1>>>(false);
    CHECK(cudaDeviceSynchronize() == cudaSuccess);
    use_performance_counter<<<1, 1>>>(true);
    check_broken(host, rule::unsupported, "the instruction pmevent");
  }
  SUBCASE("an assertion") {
    require_positive<<<1, 1>>>(0);
    CHECK(cudaDeviceSynchronize() == cudaErrorAssert);
    check_broken(host, rule::trap, "`value > 0` of planted.cu:12");
  }
}

}  // namespace cuda_double
