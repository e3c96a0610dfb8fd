#pragma once

#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "fixtures.cuh"

// Threads that work together: in a warp, in a block and across a grid.
namespace cuda_double {

inline constexpr unsigned whole_warp = 0xFFFFFFFF;

template <class Function, class Expected>
void check_for_every_seed(unsigned blocks, unsigned threads, Function function, Expected expected) {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const machine host(ordinary(seed));
    CHECK(on_gpu<unsigned>(blocks, threads, function) == on_host<unsigned>(blocks * threads, expected));
  }
}

struct shuffles {
  __device__ unsigned operator()(unsigned i) const {
    return __shfl_up_sync(whole_warp, i, 3, 8) | __shfl_down_sync(whole_warp, i, 5, 16) << 8U |
           __shfl_xor_sync(whole_warp, i, 9) << 16U | __shfl_sync(whole_warp, i, 6, 4) << 24U;
  }
};

TEST_CASE("shuffles stay inside their segments") {
  check_for_every_seed(1, 64, shuffles{}, [](unsigned i) {
    return (i % 8 < 3 ? i : i - 3) | (i % 16 + 5 < 16 ? i + 5 : i) << 8U | (i ^ 9U) << 16U | (i / 4 * 4 + 2) << 24U;
  });
}

struct votes {
  __device__ unsigned operator()(unsigned i) const {
    const auto any = static_cast<unsigned>(__any_sync(whole_warp, static_cast<int>(i == 5)));
    const auto all = static_cast<unsigned>(__all_sync(whole_warp, static_cast<int>(i != 5)));
    return (__ballot_sync(whole_warp, static_cast<int>(i % 2)) & __match_any_sync(whole_warp, i / 8)) + any + 4 * all;
  }
};

TEST_CASE("votes and matches count the lanes that exist") {
  check_for_every_seed(1, 44, votes{}, [](unsigned i) {
    const unsigned odd_lanes = i < 32 ? 0xAAAAAAAA : 0xAAA;
    return (odd_lanes & (0xFFU << (i % 32 / 8 * 8))) + (i < 32 ? 1 : 4);
  });
}

__device__ __noinline__ inline unsigned from_neighbour(unsigned value) { return __shfl_xor_sync(whole_warp, value, 1); }

struct shuffle_across_branches {
  __device__ unsigned operator()(unsigned i) const {
    return i % 2 == 0 ? from_neighbour(i) + 100 : __shfl_xor_sync(whole_warp, 2 * i, 1);
  }
};

TEST_CASE("lanes meet at a shuffle from different branches and calls") {
  check_for_every_seed(1, 32, shuffle_across_branches{},
                       [](unsigned i) { return i % 2 == 0 ? 2 * (i + 1) + 100 : i - 1; });
}

struct reverse_and_count {
  __device__ unsigned operator()(unsigned i) const {
    __shared__ unsigned values[100];  // NOLINT(modernize-avoid-c-arrays)
    if (threadIdx.x >= 100) return 0;
    values[threadIdx.x] = i;
    const auto thirds = static_cast<unsigned>(__syncthreads_count(static_cast<int>(threadIdx.x % 3 == 0)));
    return 1000 * thirds + values[99 - threadIdx.x];
  }
};

static __global__ void reverse_in_first_threads(unsigned* results) {
  if (threadIdx.x >= 100) return;
  const unsigned i = blockIdx.x * 100 + threadIdx.x;
  results[i] = reverse_and_count{}(i);
}

TEST_CASE("a barrier orders shared memory, and does not wait for threads that have exited") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const machine host(ordinary(seed));
    const device_array<unsigned> results(500);
    reverse_in_first_threads<<<5, 200>>>(results.data());
    CHECK(results.read() == on_host<unsigned>(500, [](unsigned i) { return 34'000 + i / 100 * 100 + 99 - i % 100; }));
  }
}

static __global__ void count_under_lock(int* lock, volatile int* count) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  *count = *count + 1;
  __threadfence();
  atomicExch(lock, 0);
}

static __global__ void wait_for_whole_grid(unsigned* arrived) {
  atomicAdd(arrived, 1U);
  while (atomicAdd(arrived, 0U) < gridDim.x) {
  }
}

TEST_CASE("a thread that spins lets the others of its warp go on, and blocks start that have yet to") {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    const machine host(ordinary(seed));
    const device_array<int> state(2);
    count_under_lock<<<2, 40>>>(state.data(), state.data() + 1);
    CHECK(state.read() == std::vector{0, 80});
    const device_array<unsigned> arrived(1);
    wait_for_whole_grid<<<6, 1>>>(arrived.data());
    CHECK(arrived.read()[0] == 6);
  }
}

/// The last block to arrive adds up what all have written.
static __global__ void sum_in_last_block(unsigned* parts, unsigned* arrived, unsigned* total) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    is_last = atomicAdd(arrived, 1U) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last) atomicAdd(total, parts[threadIdx.x]);
}

struct active_lanes {
  __device__ unsigned operator()(unsigned /*i*/) const { return __activemask(); }
};

TEST_CASE("a fence hands writes to other blocks, and lanes that never diverged are all active") {
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const machine host(ordinary(seed));
    const device_array<unsigned> parts(8);
    const device_array<unsigned> counts(2);
    sum_in_last_block<<<8, 8>>>(parts.data(), counts.data(), counts.data() + 1);
    CHECK(counts.read()[1] == 36);
    CHECK(on_gpu<unsigned>(8, 128, active_lanes{}) == std::vector(1024, ~0U));
  }
}

static __global__ void store_one_value(int* results, unsigned stored, unsigned loaded) {
  __shared__ int shared[2];  // NOLINT(modernize-avoid-c-arrays)
  shared[stored] = 3;
  results[threadIdx.x] = shared[loaded];
}

TEST_CASE("threads that all store one value in shared memory may read it without a barrier") {
  const machine host(ordinary());
  const device_array<int> results(64);
  store_one_value<<<1, 64>>>(results.data(), 1, 1);
  CHECK(results.read() == std::vector(64, 3));
}

static __global__ void use_atomics(int* integers, float* total) {
  const auto i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  atomicMin(integers, 50 - i);
  atomicMax(integers + 1, i);
  atomicXor(integers + 2, i + 1);
  atomicInc(reinterpret_cast<unsigned*>(integers + 3), 9);
  atomicDec(reinterpret_cast<unsigned*>(integers + 4), 9);
  atomicAdd(total, 0.5F);
}

TEST_CASE("atomics lose nothing") {
  const machine host(ordinary());
  const device_array<int> integers(5);
  const device_array<float> total(1);
  use_atomics<<<4, 51>>>(integers.data(), total.data());
  CHECK(integers.read() == std::vector{-153, 203, 204, 4, 6});
  CHECK(total.read()[0] == 102);
}

struct take_ticket {
  unsigned* next;

  __device__ unsigned operator()(unsigned /*i*/) const { return atomicAdd(next, 1U); }
};

TEST_CASE("the seed decides how lanes, warps and blocks interleave") {
  const auto tickets = [](std::uint64_t seed) {
    const machine host(ordinary(seed));
    const device_array<unsigned> next(1);
    return on_gpu<unsigned>(2, 64, take_ticket{next.data()});
  };
  std::set<std::ptrdiff_t> first_threads;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    const std::vector<unsigned> taken = tickets(seed);
    first_threads.insert(std::ranges::min_element(taken) - taken.begin());
  }
  CHECK(first_threads.size() > 32);
  CHECK(*first_threads.rbegin() >= 96);
  CHECK(tickets(7) == tickets(7));
}

static __global__ void note_coordinates(unsigned* results) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  results[block * blockDim.x * blockDim.y * blockDim.z + thread] += 100 * block + thread;
}

TEST_CASE("grids and blocks have three dimensions") {
  const machine host(ordinary());
  const device_array<unsigned> results(24 * 70);
  note_coordinates<<<dim3(2, 3, 4), dim3(5, 7, 2)>>>(results.data());
  CHECK(results.read() == on_host<unsigned>(24 * 70, [](unsigned i) { return i / 70 * 100 + i % 70; }));
}

TEST_CASE("Thrust sorts and scans") {
  std::vector<int> values = on_host<int>(20'000, [](unsigned i) { return static_cast<int>(i * 7919 % 1009) - 500; });
  const machine host(ordinary());
  thrust::device_vector<int> on_device(values.begin(), values.end());
  thrust::sort(on_device.begin(), on_device.end());
  thrust::inclusive_scan(on_device.begin(), on_device.end(), on_device.begin());
  std::vector<int> found(values.size());
  thrust::copy(on_device.begin(), on_device.end(), found.begin());
  std::ranges::sort(values);
  std::inclusive_scan(values.begin(), values.end(), values.begin());
  CHECK(found == values);
}

}  // namespace cuda_double
