#pragma once

#include <doctest/doctest.h>

#include <yoke/yoke.hpp>

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#ifdef __GLIBC__
#include <malloc.h>

#include "conformance/bodies.hpp"
#include "virtual_executor.hpp"

// Whatever yoke remembers of past epochs and runs is bounded.
namespace seeded {

inline std::size_t heap_bytes() {
  const struct mallinfo2 now = mallinfo2();
  return now.uordblks + now.hblkhd;
}

inline constexpr std::size_t million = 1'000'000;

/// `advance(n)` takes n steps. One byte kept from every tenth step would fail this.
inline void check_flat_memory(const std::function<void(std::size_t)>& advance) {
  constexpr std::size_t warm_up = million / 10;
  constexpr std::size_t slack = 64 << 10;
  advance(warm_up);
  const std::size_t warm = heap_bytes();
  advance(million - warm_up);
  const std::size_t after = heap_bytes();
  MESSAGE("heap bytes after ", warm_up, " steps: ", warm, "; after ", million, ": ", after);
  CHECK(after < warm + slack);

  const yoke::buffer<char> witness(slack);
  REQUIRE_MESSAGE(heap_bytes() >= after + witness.rows(), "this allocator's bytes cannot be counted");
}

/// A CPU and a GPU whose speeds keep jumping, so that the controller never comes to rest.
inline std::unique_ptr<virtual_executor> restless_executor(digest& record) {
  const device_plan cpu{.traits = {.name = "cpu", .identity = "cpu"}, .slowdown = 3, .fixed = 2e-6};
  const device_plan gpu{.traits = {.name = "gpu",
                                   .identity = "gpu",
                                   .memory = std::make_shared<virtual_memory>(1 << 20),
                                   .max_lanes = 2,
                                   .queues_ahead = true},
                        .latency = 2e-6,
                        .fixed = 2e-6,
                        .seconds_per_byte = 1e-10};
  return std::make_unique<virtual_executor>(machine_plan{{cpu, gpu}, 1e-6, 0.1, true}, false,
                                            yoke::detail::make_strategy(yoke::policies::adaptive{}, 2), 1, record);
}

inline void check_flat_memory(const yoke::graph& graph) {
  digest record;
  const auto executor = restless_executor(record);
  check_flat_memory([&](std::size_t epochs) { REQUIRE(executor->run(graph, epochs).epochs == epochs); });
  for (const auto& device : executor->counters()) CHECK(device.items > million / 10);
}

TEST_SUITE("long-runs") {
  TEST_CASE("a million epochs of a split task on unequal devices keep memory flat") {
    const yoke::buffer<conformance::word> counts(64);
    yoke::graph graph;
    graph.for_each("count", 64, yoke::update(counts), conformance::add_index{});
    check_flat_memory(graph);
    CHECK(counts.read().back() == 64 * million);
  }

  TEST_CASE("a million epochs of unsplit tasks on unequal devices keep memory flat") {
    const yoke::buffer<conformance::word> counts(3);
    yoke::graph graph;
    for (std::size_t i = 0; i < counts.rows(); ++i) {
      graph.task("task " + std::to_string(i), yoke::update(counts, yoke::rows(i, i + 1)),
                 [i](yoke::host_chunk /*chunk*/, conformance::output count) { ++count[i]; });
    }
    check_flat_memory(graph);
    for (const conformance::word count : counts.read()) CHECK(count == million);
  }

  TEST_CASE("a million separate runs keep memory flat") {
    const yoke::buffer<conformance::word> counts(8);
    yoke::graph graph;
    graph.for_each("count", 8, yoke::update(counts), conformance::add_index{});
    yoke::executor executor({yoke::host_device(1)});
    check_flat_memory([&](std::size_t runs) {
      for (; runs > 0; --runs) executor.run(graph);
    });
    CHECK(counts.read().back() == 8 * million);
  }

  TEST_CASE("a hundred thousand jobs keep memory flat") {
    constexpr std::size_t outstanding = 100;
    constexpr std::size_t slack = 2 << 20;  // For the run contexts that happen to be open: 23 bytes for each job.
    yoke::executor executor(std::vector(3, yoke::emulated_device()));
    std::atomic<std::size_t> ran = 0;
    const auto heap_after = [&](std::size_t jobs) {
      std::vector<yoke::run_handle> runs(outstanding);
      for (std::size_t job = 0; job < jobs; ++job) {
        yoke::graph graph;
        graph.task("job", yoke::overwrite(yoke::buffer<conformance::word>(16)),
                   [&](yoke::host_chunk /*chunk*/, conformance::output /*result*/) { ++ran; });
        runs[job % outstanding] = executor.run_async(graph);
      }
      runs.clear();
      return heap_bytes();
    };
    const std::size_t warm = heap_after(10'000);
    const std::size_t after = heap_after(90'000);
    MESSAGE("heap bytes after 10,000 jobs: ", warm, "; after 100,000: ", after);
    CHECK(after < warm + slack);
    CHECK(ran == 100'000);
  }
}

}  // namespace seeded
#endif
