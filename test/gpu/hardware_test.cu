// What only a real GPU can show: Thrust's kernels, hand-written ones, and billions of indices.
#include "gpus.hpp"

#include <thrust/scan.h>
#include <yoke/thrust.cuh>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <numeric>

namespace yoke::test {
namespace {

struct count_high_indices {
  YOKE_HD void operator()(std::size_t i, accumulator<std::uint64_t> count) const {
    if (i >> 32 != 0) count.add(0, 1);
  }
};

struct index_itself {
  YOKE_HD std::uint64_t operator()(std::size_t i) const { return i; }
};

constexpr std::size_t most_sms = 1024;

/// Sets the flag of the SM that it runs on, and lingers so that the other blocks spread out.
__global__ void flag_sm(int* flags) {
  unsigned sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  flags[sm] = 1;
  for (const long long start = clock64(); clock64() - start < 100'000;) {
  }
}

__global__ void write_to(int* address) { *address = 1; }

}  // namespace

TEST_CASE("more than 2^32 indices each run once") {
  constexpr std::uint64_t beyond = 12'346;
  constexpr std::uint64_t n = (std::uint64_t{1} << 32) + beyond;
  const buffer<std::uint64_t> high(1);
  graph tasks;
  tasks.for_each("count", n, accumulate(high), count_high_indices{});
  const auto sum = tasks.reduce("sum", n, std::uint64_t{0}, std::plus<>{}, index_itself{});
  executor(gpus(1), policies::even{}).run(tasks);
  CHECK(high.read()[0] == beyond);
  CHECK(sum.get() == n / 2 * (n - 1));
}

TEST_CASE("Thrust runs on the item's stream, with the same scratch every epoch") {
  const std::size_t n = 1 << 22;
  const buffer<int> ones(std::vector<int>(n, 1));
  const buffer<int> sums(n);
  std::vector<const std::byte*> scratch;
  graph tasks;
  tasks.task("scan", read(ones), overwrite(sums), [&](cuda_chunk chunk, view<const int> in, view<int> out) {
    thrust::exclusive_scan(thrust_policy(chunk), in.begin(), in.end(), out.begin());
    CHECK(cudaStreamSynchronize(chunk.stream()) == cudaSuccess);  // The scratch is about to leave the item's care.
    for (const auto& block : detail::cuda_lane::of(chunk).hand_over_scratch()) scratch.push_back(block.data.get());
  });
  executor(gpus(1)).run(tasks, 4);
  std::vector<int> expected(n);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(std::ranges::equal(sums.read(), expected));
  REQUIRE(!scratch.empty());
  CHECK(std::ranges::count(scratch, scratch.front()) >= 4);
}

TEST_CASE("a launch that fails is an error naming the task, and the executor goes on") {
  unsigned threads = 4096;
  const scalar<int> written(0);
  graph tasks;
  tasks.task("too wide", overwrite(written),
             [&](cuda_chunk chunk, view<int> out) { write_to<<<1, threads, 0, chunk.stream()>>>(out.data()); });
  executor runner(gpus(1));
  CHECK(mentions(error_from([&] { runner.run(tasks); }), "\"too wide\""));
  threads = 1;
  runner.run(tasks);
  CHECK(written.get() == 1);
}

// The rest are run by name, each in a process of its own.

TEST_CASE("partition" * doctest::skip()) {
  std::vector<device> parts;
  const std::string refusal = error_from([&] { parts = partition(cuda_device(0), {16, 8}); });
  if (mentions(refusal, "green contexts") || mentions(refusal, "SMs, not")) {
    std::cout << "skipped: " << refusal << '\n' << std::flush;
    std::quick_exit(77);
  }
  REQUIRE(refusal == "");

  const buffer<int> flags(2, most_sms);
  graph tasks;
  tasks.for_chunks("flag", 2, update(flags),
                   [](cuda_chunk chunk, view<int> row) { flag_sm<<<1024, 1, 0, chunk.stream()>>>(row.data()); });
  executor(parts, policies::even{}).run(tasks);
  const auto first = flags.read().first(most_sms);
  const auto second = flags.read().last(most_sms);
  CHECK(std::ranges::count(first, 1) == 16);
  CHECK(std::ranges::count(second, 1) == 8);
  CHECK(std::inner_product(first.begin(), first.end(), second.begin(), 0) == 0);
}

TEST_CASE("fault" * doctest::skip()) {
  const buffer<int> on_host(distinct_values(1000));
  const buffer<int> only_on_gpu(1000);
  executor runner(gpus(2));
  graph sound;
  sound.for_chunks("copy", 1000, read(on_host), overwrite(only_on_gpu), copy_rows{});
  runner.run(sound);

  graph faulty;
  faulty.task("stray", [](cuda_chunk chunk) { write_to<<<1, 1, 0, chunk.stream()>>>(nullptr); });
  const std::string message = error_from([&] { runner.run(faulty); });
  CHECK(mentions(message, "gpu "));
  CHECK(mentions(message, "\"stray\""));
  CHECK(mentions(error_from([&] { static_cast<void>(only_on_gpu.read()); }), "lost"));
  CHECK(std::ranges::equal(on_host.read(), distinct_values(1000)));
}

}  // namespace yoke::test
