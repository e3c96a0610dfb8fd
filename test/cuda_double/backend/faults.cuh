#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "core/out_of_memory.hpp"
#include "fixtures.cuh"

// CUDA calls that fail, and kernels that fault. Any exception but a yoke::error fails these tests.
namespace cuda_double {

/// Empty if the buffer says that its data is lost.
inline std::optional<words> try_reading(const yoke::buffer<word>& buffer) {
  try {
    return words(buffer.read().begin(), buffer.read().end());
  } catch (const yoke::error&) {
    return std::nullopt;
  }
}

struct small_run {
  machine_spec spec;
  yoke::shape size;
  std::optional<std::size_t> budget;
  std::size_t epochs = 2;
};

/// From finding the GPUs to freeing the buffers. Returns whether yoke reported an error.
inline bool run_and_check(const small_run& setting) {
  const std::size_t epochs = setting.epochs;
  stencil grids(setting.size);
  const counter counts(setting.size.rows);
  grids.graph.for_each("count", setting.size.rows, yoke::update(counts.values), add_index{});
  const auto sum = grids.graph.reduce("sum", setting.size.rows, word{0}, std::plus<>{}, yoke::read(counts.values),
                                      conformance::element{});
  std::size_t finished = 0;
  const std::string failure = error_from([&] {
    device_list gpus;
    while (gpus.size() < setting.spec.gpus.size()) {
      gpus.push_back(yoke::cuda_device(static_cast<int>(gpus.size()), {.memory_bytes = setting.budget}));
    }
    yoke::executor(gpus, replay_evenly{}).run_until(grids.graph, [&] {
      ++finished;
      CHECK(sum.get() == finished * setting.size.rows * (setting.size.rows + 1) / 2);
      return finished == epochs;
    });
  });
  INFO(failure);

  const auto counted = try_reading(counts.values);
  if (counted) {  // A failed epoch may have reached any of the elements, but none may be older than that.
    const words least = counts.expected(finished);
    const words most = counts.expected(failure.empty() ? finished : finished + 1);
    CHECK_WORDS(*counted, conformance::tabulate(least.size(), [&](std::size_t i) {
      return (*counted)[i] == most[i] ? most[i] : least[i];
    }));
  }
  if (!failure.empty()) return true;
  const auto grid = try_reading(grids.u);
  if (grid) CHECK_WORDS(*grid, grids.expected(epochs));
  return !counted || !grid;
}

/// Fails the first call, then in a new run the second, and so on until a run ends before its fault.
inline void fail_every_call(const small_run& setting, fault kind) {
  std::set<std::string> calls_failed;
  std::size_t errors = 0;
  for (std::size_t skipped = 0;; ++skipped) {
    machine_spec spec = setting.spec;
    spec.seed = skipped;
    std::string failed;
    INFO("call ", skipped, " (", failed, ")");
    machine host(spec);
    host.fail_call(skipped, kind);
    const bool reported = run_and_check(setting);
    failed = host.failed_call();
    if (failed.empty()) {
      CHECK_FALSE(reported);
      break;
    }
    calls_failed.insert(failed);
    errors += reported ? 1 : 0;
  }
  CHECK(errors > 0);
  for (const char* call : {"cudaSetDevice", "cudaLaunchKernel", "cudaMemcpyAsync", "cudaEventSynchronize"}) {
    CHECK_MESSAGE(calls_failed.contains(call), call);
  }
}

TEST_CASE("a fault at any CUDA call gives a right result or a yoke::error" * doctest::test_suite("faults")) {
  const small_run linked_pair{.spec = {.gpus = {{}, {}}}, .size = {64, 4}};
  const small_run pinned_and_streamed{.spec = {.gpus = {{.pools = false}}}, .size = {4, 8400}, .budget = 400 << 10};
  SUBCASE("plain, on two linked GPUs") { fail_every_call(linked_pair, fault::plain); }
  SUBCASE("sticky, on two linked GPUs") { fail_every_call(linked_pair, fault::sticky); }
  const small_run replayed{.spec = linked_pair.spec, .size = {8, 1}, .epochs = conformance::dynamic_epochs + 2};
  SUBCASE("plain, in a replay") { fail_every_call(replayed, fault::plain); }
  SUBCASE("sticky, in a replay") { fail_every_call(replayed, fault::sticky); }
  SUBCASE("plain, while streaming") { fail_every_call(pinned_and_streamed, fault::plain); }
  SUBCASE("sticky, while streaming") { fail_every_call(pinned_and_streamed, fault::sticky); }
}

TEST_CASE("after any one allocation on the host fails, the GPUs give right results" * doctest::test_suite("faults")) {
  const machine host({.gpus = {{}, {}}});
  failing_new::is_exempt = is_in_a_call;
  const auto both = [] { return yoke::executor(yoke::cuda_devices(), yoke::policies::even{}); };
  CHECK(out_of_memory::fail_each_allocation({.size = 8, .epochs = 1}, both, out_of_memory::run_now) > 300);
}

TEST_CASE("after a kernel's fault among queued epochs, none of those is counted") {
  machine host({.gpus = {{}, {}}});
  counter job(100);
  yoke::executor executor(yoke::cuda_devices(), replay_evenly{});
  executor.run(job.graph, 20);
  host.fault_kernel(0);
  CHECK_MENTIONS(error_from([&] { executor.run(job.graph, 20); }), "task \"count\" [");
  CHECK(job.graph.epoch().get() == 20);
  CHECK_FALSE(try_reading(job.values));
}

struct count_up {
  YOKE_HD void operator()(yoke::view<word> count) const { ++count[0]; }
};

struct hand_out {
  YOKE_HD void operator()(std::size_t i, word count, yoke::view<word> values) const { values[i] = count; }
};

TEST_CASE("GPUs agree on a scalar after a stop that reaches one of them first") {
  const machine host({.gpus = {{}, {}}});
  const yoke::scalar<word> count(0);
  const yoke::buffer<word> values(8);
  std::stop_source stop;
  std::atomic<bool> is_time = false;
  yoke::graph graph;
  graph.for_chunks("stop", 8, yoke::update(yoke::buffer<int>(8)), [&](yoke::cuda_chunk chunk, yoke::view<int>) {
    if (!is_time || chunk.device() == 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // Lets the other GPU get ahead.
    stop.request_stop();
  });
  graph.scalar_task("count", yoke::update(count), count_up{});
  graph.for_each("hand out", 8, yoke::read(count), yoke::overwrite(values), hand_out{});
  graph.host_task("watch", yoke::read(values), [](yoke::view<const word> /*values*/) {});

  yoke::executor executor(yoke::cuda_devices(), replay_evenly{});
  executor.run(graph, 8, stop.get_token());
  is_time = true;
  CHECK(executor.run(graph, 2, stop.get_token()).stopped());
  is_time = false;
  executor.run(graph, 3);
  CHECK_WORDS(values.read(), words(8, count.get()));
}

TEST_CASE("a kernel's fault is an error naming the device and the items, and data held only on GPUs throws") {
  machine host({.gpus = {{}, {}}});
  counter job(10000);
  const yoke::buffer untouched(conformance::noise(10000));
  const yoke::buffer<word> copy(10000);
  job.graph.for_each("copy", 10000, yoke::read(untouched), yoke::overwrite(copy), conformance::scale{});
  yoke::executor executor(yoke::cuda_devices());
  executor.run(job.graph);

  counter culprit(100);
  host.fault_kernel(0);
  const std::string message = error_from([&] { executor.run(culprit.graph); });
  CHECK_MENTIONS(message, "cudaErrorIllegalAddress");
  CHECK_MENTIONS(message, "task \"count\" [");
  CHECK_MENTIONS(message, "on gpu ");

  CHECK_FALSE(try_reading(job.values));
  CHECK_FALSE(try_reading(copy));
  CHECK_WORDS(untouched.read(), conformance::noise(10000));
  CHECK(error_from([&] { executor.run(job.graph); }) != "");

  yoke::executor on_cpu(device_list{yoke::host_device(1)});
  CHECK(error_from([&] { on_cpu.run(job.graph); }) != "");
  yoke::graph repair;
  repair.for_each("repair", 10000, yoke::read(untouched), yoke::overwrite(job.values), conformance::scale{});
  on_cpu.run(repair);
  CHECK_WORDS(job.values.read(), conformance::noise(10000));
}

}  // namespace cuda_double
