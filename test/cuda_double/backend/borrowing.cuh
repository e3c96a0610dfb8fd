#pragma once

#include <yoke/simulator.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "conformance/accesses.hpp"
#include "conformance/random_graphs.hpp"
#include "faults.cuh"
#include "fixtures.cuh"
#include "platforms.cuh"

// Buffers over the application's own device memory.
namespace cuda_double {

using conformance::noise;
using conformance::tabulate;

inline words counted(words values, std::size_t epochs) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] += epochs * (i + 1);
  return values;
}

/// Notes where its view lies.
struct note_address {
  std::vector<const word*>* seen;

  void operator()(yoke::cuda_chunk /*chunk*/, conformance::output values) const { seen->push_back(values.data()); }
};

TEST_CASE("tasks use borrowed GPU memory in place, with no copy and outside the budget") {
  const machine host;
  const gpu_words own(noise(5000));
  yoke::graph graph = counting_in(own.borrowed());
  yoke::executor executor({yoke::cuda_device(0, {.memory_bytes = 1000})}, always_replay{});
  const std::size_t before = bytes_over_links(host);
  const yoke::report report = executor.run(graph, 12);
  CHECK(bytes_over_links(host) == before);
  CHECK(report.replayed_epochs() > 0);
  CHECK(report.devices()[0].peak_memory_bytes == 0);
  CHECK_WORDS(own.values(), counted(noise(5000), 12));
}

TEST_CASE("an unsplit task gets the borrowed pointer itself, beyond the budget and with epochs in flight") {
  const machine host;
  const gpu_words own(noise(5000));
  std::vector<const word*> seen;
  yoke::graph graph;
  graph.task("look", yoke::overwrite(own.borrowed()), note_address{&seen});
  yoke::executor({yoke::cuda_device(0, {.memory_bytes = 1000})}).run(graph, 6, yoke::in_flight{3});
  CHECK(seen == std::vector<const word*>(6, own.span().data()));
}

TEST_CASE("borrowed GPU memory is not evicted, by its own run or by another") {
  const machine host;
  constexpr std::size_t n = 6000;
  const gpu_words own(noise(n));
  const yoke::buffer<word> lent = own.borrowed();
  const yoke::buffer<word> streamed(n);
  yoke::graph graph = counting_in(lent);
  graph.for_each("scale", n, yoke::read(lent), yoke::overwrite(streamed), conformance::scale{});
  counter other(n);
  yoke::executor executor({yoke::cuda_device(0, {.memory_bytes = n * sizeof(word) / 3})});
  for (int round = 0; round < 2; ++round) {
    CHECK(bytes_uploaded(executor.run(graph, 2)) == 0);
    executor.run(other.graph);
  }
  CHECK_WORDS(own.values(), counted(noise(n), 4));
  CHECK_WORDS(streamed.read(), counted(noise(n), 4));
  CHECK_WORDS(other.values.read(), other.expected(2));
}

TEST_CASE("other devices share the work, see what the owner has changed, and leave it the whole result") {
  for (const peer_link links : {peer_link::good, peer_link::none, peer_link::corrupting}) {
    CAPTURE(static_cast<int>(links));
    const machine host({.gpus = {{}, {}}, .links = links});
    const gpu_words own(noise(3000));
    const yoke::graph graph = counting_in(own.borrowed());
    yoke::executor executor({yoke::cuda_device(1), yoke::host_device(1), yoke::cuda_device(0), yoke::cuda_device(0),
                             yoke::emulated_device()},
                            yoke::policies::even{});
    const yoke::report report = executor.run(graph, 2);
    for (const yoke::device_report& device : report.devices()) CHECK(device.indices == 1200);
    CHECK_WORDS(own.values(), counted(noise(3000), 2));
    own.store(words(3000, 7));
    executor.run(graph);
    CHECK_WORDS(own.values(), counted(words(3000, 7), 1));
  }
}

TEST_CASE("between linked GPUs, borrowed rows never visit the host") {
  const machine host({.gpus = {{}, {}}});
  const gpu_words own(noise(3000));
  const yoke::graph graph = counting_in(own.borrowed());
  yoke::executor executor(yoke::cuda_devices(), yoke::policies::even{});
  executor.run(graph);  // Tests the link.
  const statistics before = host.stats();
  executor.run(graph);
  const statistics after = host.stats();
  CHECK(after.pinned_copy_bytes == before.pinned_copy_bytes);
  CHECK(after.direct_peer_bytes - before.direct_peer_bytes == 2 * 1500 * sizeof(word));
  CHECK_WORDS(own.values(), counted(noise(3000), 2));
}

TEST_CASE("read() sees the owner's latest data, and the next run brings it the rows of write()") {
  const machine host;
  const gpu_words own(noise(100));
  const yoke::buffer<word> lent = own.borrowed();
  CHECK_WORDS(lent.read(), noise(100));
  own.store(words(100, 1));
  CHECK_WORDS(lent.read(), words(100, 1));

  std::ranges::fill(lent.write({10, 20}), 5);
  own.store(words(100, 2));
  const words expected = tabulate(100, [](std::size_t i) { return word{i >= 10 && i < 20 ? 5U : 2U}; });
  CHECK_WORDS(lent.read(), expected);
  yoke::graph graph;
  graph.host_task("only reads", yoke::read(lent), [](conformance::input /*values*/) {});
  yoke::executor(yoke::cuda_devices()).run(graph);
  CHECK_WORDS(own.values(), expected);
}

TEST_CASE("swap_contents moves the bytes of borrowed GPU memory, between runs and in a predicate") {
  const machine host;
  const gpu_words own(noise(100));
  const yoke::buffer<word> lent = own.borrowed();
  const yoke::buffer<word> plain(words(100, 3));
  yoke::swap_contents(lent, plain);
  CHECK_WORDS(own.values(), words(100, 3));
  yoke::executor(yoke::cuda_devices()).run_until(counting_in(lent), [&lent, &plain] {
    yoke::swap_contents(lent, plain);
    return true;
  });
  CHECK_WORDS(own.values(), noise(100));
  CHECK_WORDS(plain.read(), counted(words(100, 3), 1));
}

TEST_CASE("constant GPU memory can be borrowed, and sums arrive in borrowed memory") {
  const machine host({.gpus = {{}, {}}});
  const gpu_words source(noise(1000));
  const gpu_words totals(words(10, 100));
  const yoke::buffer<const word> constant = yoke::borrow_from_gpu(0, std::span<const word>(source.span()));
  const yoke::buffer<word> copy(1000);
  yoke::graph graph;
  graph.for_each("scale", 1000, yoke::read(constant), yoke::overwrite(copy), conformance::scale{});
  graph.for_chunks("sum", 1000, yoke::accumulate_into(totals.borrowed()),
                   conformance::chunked<conformance::count_into_data>{});
  yoke::executor(yoke::cuda_devices(), replay_evenly{}).run(graph, 8);
  CHECK_WORDS(copy.read(), noise(1000));
  CHECK_WORDS(totals.values(), tabulate(10, [](std::size_t i) { return 100 + 8 * word{i == 0 ? 1200U : 200U}; }));
}

TEST_CASE("executors, and two buffers over one GPU memory, see each other's results") {
  const machine host({.gpus = {{}, {}}});
  const gpu_words own(noise(1000));
  const yoke::graph first = counting_in(own.borrowed());
  const yoke::graph second = counting_in(own.borrowed());
  yoke::executor one({yoke::cuda_device(0)});
  yoke::executor both({yoke::cuda_device(1), yoke::cuda_device(0)}, yoke::policies::even{});
  for (int round = 0; round < 2; ++round) {
    const yoke::run_handle earlier = both.run_async(first, 2);
    const yoke::run_handle later = one.run_async(second);
    one.run(first);
    CHECK(earlier.wait().epochs() + later.wait().epochs() == 3);
  }
  CHECK_WORDS(own.values(), counted(noise(1000), 8));

  yoke::graph racing;
  racing.for_each("scale", 1000, yoke::read(own.borrowed()), yoke::overwrite(own.borrowed()), conformance::scale{});
  const std::string refusal = error_from([&one, &racing] { one.run(racing); });
  CHECK_MENTIONS(refusal, "shares its memory");
}

TEST_CASE("after a throw, borrowed GPU memory has the rows that other devices had written") {
  const machine host({.gpus = {{}, {}}});
  const gpu_words own(noise(1000));
  const yoke::buffer<word> lent = own.borrowed();
  yoke::executor executor(yoke::cuda_devices(), yoke::policies::even{});
  CHECK_THROWS_AS(executor.run_until(counting_in(lent), []() -> bool { throw std::domain_error(""); }),
                  std::domain_error);
  CHECK_WORDS(own.values(), counted(noise(1000), 1));
}

TEST_CASE("a GPU's fault loses the memory that is borrowed from it") {
  machine host;
  const gpu_words own(noise(1000));
  const yoke::buffer<word> lent = own.borrowed();
  const yoke::graph graph = counting_in(lent);
  yoke::executor executor({yoke::cuda_device(0), yoke::host_device(1)}, yoke::policies::even{});
  executor.run(graph);
  host.fault_kernel(0);
  const auto run = [&executor, &graph] { executor.run(graph); };
  const std::string fault = error_from(run);
  CHECK_MENTIONS(fault, "reported a fault");
  const std::string reading = error_from([&lent] { static_cast<void>(lent.read()); });
  CHECK_MENTIONS(reading, "were lost");
  const std::string next_run = error_from(run);
  CHECK_MENTIONS(next_run, "borrows memory of gpu 0, which has failed");
}

TEST_CASE("when any one call fails, borrowed GPU memory is right or the run throws, and the next run is right") {
  for (std::size_t skipped = 0;; ++skipped) {
    CAPTURE(skipped);
    machine host({.gpus = {{}, {}}, .links = skipped % 2 == 0 ? peer_link::good : peer_link::none});
    const gpu_words own(noise(90));
    const yoke::buffer<word> lent = own.borrowed();
    const yoke::graph graph = counting_in(lent);
    yoke::executor executor({yoke::cuda_device(0), yoke::cuda_device(1), yoke::host_device(1)}, yoke::policies::even{});
    executor.run(graph);
    host.fail_call(skipped / 2, fault::plain);
    const bool is_whole = error_from([&executor, &graph] { executor.run(graph); }).empty();
    const bool has_struck = !host.failed_call().empty();
    host.fail_call(SIZE_MAX / 2, fault::plain);
    if (is_whole) CHECK_WORDS(own.values(), counted(noise(90), 2));
    if (const auto fetched = try_reading(lent)) CHECK_WORDS(*fetched, own.values());
    own.store(words(90, 1));
    executor.run(graph);
    CHECK_WORDS(own.values(), counted(words(90, 1), 1));
    if (!has_struck && skipped % 2 == 1) break;
  }
}

TEST_CASE("rows that failed to return do not keep two buffers over one GPU memory from running again") {
  for (std::size_t skipped = 0;; ++skipped) {
    CAPTURE(skipped);
    machine host({.gpus = {{}, {}}});
    const gpu_words own(noise(90));
    const std::array graphs{counting_in(own.borrowed()), counting_in(own.borrowed())};
    yoke::executor executor(yoke::cuda_devices(), yoke::policies::even{});
    executor.run(graphs[0]);
    host.fail_call(skipped / 2, fault::plain);
    static_cast<void>(error_from([&executor, &graphs] { executor.run(graphs[0]); }));
    const bool has_struck = !host.failed_call().empty();
    host.fail_call(SIZE_MAX / 2, fault::plain);
    own.store(words(90, 1));
    REQUIRE_NOTHROW(executor.run(graphs[skipped % 2]));
    CHECK_WORDS(own.values(), counted(words(90, 1), 1));
    if (!has_struck && skipped % 2 == 1) break;
  }
}

TEST_CASE("after any one allocation on the host fails, runs still see what the owner of GPU memory changes") {
  const machine host({.gpus = {{}, {}}});
  failing_new::is_exempt = is_in_a_call;
  const gpu_words own(noise(8));
  const yoke::buffer<word> lent = own.borrowed();
  const yoke::buffer<word> copy(8);
  yoke::graph graph;
  graph.for_each("scale", 8, yoke::read(lent), yoke::overwrite(copy), conformance::scale{});
  yoke::executor executor(yoke::cuda_devices(), yoke::policies::even{});
  executor.run(graph);
  bool has_failed = true;
  for (std::size_t number = 0; has_failed; ++number) {
    CAPTURE(number);
    try {
      const failing_new::scope failing(number);
      executor.run(graph);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next run is the test
    }
    has_failed = failing_new::has_failed();
    own.store(words(8, number));
    executor.run(graph);
    REQUIRE(std::ranges::equal(copy.read(), words(8, number)));
  }
}

TEST_CASE("the simulator refuses borrowed GPU memory, and leaves it usable") {
  const machine host;
  const gpu_words own(noise(100));
  const yoke::graph graph = counting_in(own.borrowed());
  const std::string refusal = error_from([&graph] { yoke::simulator({.gpus = {{}}}).run(graph); });
  CHECK_MENTIONS(refusal, "borrows memory of gpu 0");
  yoke::executor(yoke::cuda_devices()).run(graph);
  CHECK_WORDS(own.values(), counted(noise(100), 1));
}

TEST_CASE("what cannot be borrowed from a GPU is refused with the reason") {
  const machine host({.gpus = {{}, {}}});
  const gpu_words own(noise(100));
  word* const data = own.span().data();
  const auto check_refused = [](int ordinal, std::span<word> memory, std::size_t columns, const char* reason) {
    const std::string message =
        error_from([ordinal, memory, columns] { yoke::borrow_from_gpu(ordinal, memory, columns); });
    CHECK_MENTIONS(message, reason);
  };
  words on_host(100);
  check_refused(0, on_host, 1, "is not in GPU memory");
  check_refused(0, {static_cast<word*>(nullptr), 100}, 1, "is null");
  check_refused(0, {reinterpret_cast<word*>(reinterpret_cast<char*>(data) + 4), 10}, 1, "is not aligned to 8");
  check_refused(0, {data, 101}, 1, "runs past the end");
  check_refused(0, own.span(), 7, "100 elements as rows of 7");
  check_refused(1, own.span(), 1, "is on gpu 0, not gpu 1");
  check_refused(2, own.span(), 1, "there is no gpu 2");
  word* managed = nullptr;
  REQUIRE(cudaMallocManaged(&managed, sizeof(word)) == cudaSuccess);
  check_refused(0, {managed, 1}, 1, "is managed memory");
  cudaFree(managed);
  CHECK(yoke::borrow_from_gpu(0, std::span<word>(), 3).columns() == 3);

  const yoke::graph graph = counting_in(own.borrowed());
  const std::string lacking = error_from([&graph] { yoke::executor({yoke::cuda_device(1)}).run(graph); });
  CHECK_MENTIONS(lacking, "gpu 0, which is not among the executor's devices");
  CHECK_WORDS(own.values(), noise(100));
}

TEST_CASE("borrowing from GPU 1 leaves the caller's thread and GPU 0 alone") {
  const machine host({.gpus = {{}, {}}});
  cudaSetDevice(1);
  {
    const gpu_words own(noise(100));
    const cudaError_t pending = cudaSetDevice(99);
    yoke::executor({yoke::cuda_device(1)}).run(counting_in(yoke::borrow_from_gpu(1, own.span())));
    CHECK(cudaGetLastError() == pending);
    CHECK_WORDS(own.values(), counted(noise(100), 1));
  }
  CHECK_FALSE(host.stats().gpus[0].has_context);
}

TEST_CASE("random graphs over borrowed GPU memory equal their serial result" * doctest::test_suite("conformance")) {
  const yoke::range chosen = conformance::seeds(10);
  for (std::size_t seed = chosen.begin; seed < chosen.end; ++seed) {
    const conformance::program plan = conformance::random_program(seed);
    INFO("YOKE_TEST_SEEDS=", seed, ":1, ", describe(plan));
    const conformance::rig opened = open_rig(plan.devices, seed, seed % 4 >= 2);
    std::deque<gpu_words> own;
    const auto lend = [&own](const words& contents, std::size_t columns) {
      return own.emplace_back(contents).borrowed(columns);
    };
    const auto check = seed % 2 == 0 ? conformance::check_program<always_replay> : conformance::check_program<>;
    CHECK_NOTHROW(check(plan, opened.devices, lend));
  }
}

}  // namespace cuda_double
