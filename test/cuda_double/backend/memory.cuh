#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "fixtures.cuh"

// Budgets, streaming, pools and pinning.
namespace cuda_double {

TEST_CASE("28 units of data fit on devices of 8 and 24 without streaming, in either order") {
  constexpr std::size_t unit = 32 << 10;
  for (const auto& units : {std::array<std::size_t, 2>{8, 24}, std::array<std::size_t, 2>{24, 8}}) {
    CAPTURE(units[0]);
    // As on hardware, an element takes about 30 times as long to upload as to update.
    const machine host({.gpus = {{}, {}}, .seconds_per_instruction = 4e-7, .link_bytes_per_second = 25e3});
    counter job(28 * unit / sizeof(word));
    yoke::executor executor({yoke::cuda_device(0, {.memory_bytes = units[0] * unit}),
                             yoke::cuda_device(1, {.memory_bytes = units[1] * unit})},
                            by_timings_alone);
    // Streaming would upload at every epoch. A move of the border may at a few.
    std::size_t epochs_with_uploads = 0;
    for (int epoch = 0; epoch < 30; ++epoch) epochs_with_uploads += bytes_uploaded(executor.run(job.graph)) > 0 ? 1 : 0;
    CHECK(epochs_with_uploads < 15);
    CHECK_WORDS(job.values.read(), job.expected(30));
  }
}

TEST_CASE("a stencil on three times all device memory streams, with each device under its budget throughout") {
  constexpr std::size_t unit = 256 << 10;
  constexpr std::size_t columns = 64;
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    // The driver would refuse anything beyond these, and by default yoke takes a share of what is free.
    const machine host({.gpus = {{.speed = 2, .memory_bytes = unit},
                                 {.memory_bytes = 3 * unit, .pools = false},
                                 {.speed = 0.5, .memory_bytes = 100 * unit}},
                        .seed = seed,
                        .links = seed == 0 ? peer_link::good : peer_link::none});
    constexpr std::size_t budget = 2 * unit;
    stencil grids({3 * (unit + 3 * unit + budget) / 2 / columns / sizeof(word), columns});
    yoke::executor executor(
        {yoke::cuda_device(0), yoke::cuda_device(1), yoke::cuda_device(2, {.memory_bytes = budget})});
    const yoke::report report = executor.run(grids.graph, 3);
    CHECK_WORDS(grids.u.read(), grids.expected(3));
    CHECK(report.devices()[0].peak_memory_bytes < unit);
    CHECK(report.devices()[1].peak_memory_bytes < 3 * unit);
    CHECK(report.devices()[2].peak_memory_bytes <= budget);
    // By the driver's own count, which includes the sixteenth that the cache of free blocks may hold.
    CHECK(host.stats().gpus[2].peak_bytes <= budget + budget / 16);
    for (const gpu_statistics& gpu : host.stats().gpus) CHECK(gpu.kernels > 0);
  }
}

TEST_CASE("a row too big for any device is refused at once") {
  const machine host({.gpus = {{}, {}}});
  stencil grids({4, 10000});
  yoke::executor executor(
      {yoke::cuda_device(0, {.memory_bytes = 50000}), yoke::cuda_device(1, {.memory_bytes = 70000})});
  const std::string message = error_from([&] { executor.run(grids.graph); });
  CHECK_MENTIONS(message, "forward");
  CHECK(host.stats().gpus[0].kernels + host.stats().gpus[1].kernels == 0);
}

TEST_CASE("when another process takes the memory that was free, the data streams through the rest") {
  machine host({.gpus = {{.memory_bytes = 4 * mebibyte}}});
  counter warm_up(10);
  yoke::executor executor(yoke::cuda_devices());
  executor.run(warm_up.graph);
  host.occupy(0, 3 * mebibyte);
  counter job(2 * mebibyte / sizeof(word));
  executor.run(job.graph, 2);
  CHECK_WORDS(job.values.read(), job.expected(2));
}

TEST_CASE("an idle executor gives its memory back with its last buffer") {
  const machine host({.gpus = {{.memory_bytes = 4 * mebibyte}}});
  yoke::executor idle(yoke::cuda_devices());
  idle.run(counter(3 * mebibyte / sizeof(word)).graph);
  counter job(3 * mebibyte / sizeof(word));
  CHECK(yoke::executor(yoke::cuda_devices()).run(job.graph).devices()[0].peak_memory_bytes == 3 * mebibyte);
}

TEST_CASE("a settled epoch allocates nothing from the driver") {
  for (const bool pools : {true, false}) {
    CAPTURE(pools);
    const machine host({.gpus = {{.pools = pools}, {.speed = 2, .pools = pools}}});
    stencil grids({1024, 32});
    yoke::executor executor(yoke::cuda_devices(), yoke::policies::static_weighted{{1, 2}});
    executor.run(grids.graph, 5);
    const std::size_t before = host.stats().driver_allocations;
    executor.run(grids.graph, 10);
    CHECK(host.stats().driver_allocations == before);
    CHECK_WORDS(grids.u.read(), grids.expected(15));
  }
}

TEST_CASE("a device's pool takes address space for the GPU's memory, whatever its budget") {
  constexpr std::size_t bytes = 64 * mebibyte;
  const machine host({.gpus = {{.memory_bytes = bytes}}});
  counter job(10);
  yoke::executor(device_list{yoke::cuda_device(0, {.memory_bytes = mebibyte})}).run(job.graph);
  CHECK(host.stats().gpus[0].pool_address_bytes == bytes);
}

TEST_CASE("host memory is pinned within its budget, and what cannot be pinned is staged") {
  constexpr std::size_t bytes = 24 * mebibyte;
  constexpr std::size_t staging_bytes = 6 * mebibyte;
  machine_spec spec;
  yoke::cuda_options options;
  yoke::range pinned{0, 0};
  SUBCASE("by default") { pinned = {bytes - mebibyte, bytes}; }
  SUBCASE("a small budget") { options.pinned_bytes = 10 * mebibyte, pinned = {7 * mebibyte, 10 * mebibyte}; }
  SUBCASE("no budget") { options.pinned_bytes = 0; }
  SUBCASE("a GPU that cannot register memory") { spec.gpus[0].registers_host_memory = false; }
  SUBCASE("a registration that fails") { spec.gpus[0].host_register_error = cudaErrorOperatingSystem; }
  SUBCASE("one that fails as a fault would") { spec.gpus[0].host_register_error = cudaErrorUnknown; }
  SUBCASE("a host with little to lock") { spec.pinnable_bytes = staging_bytes; }
  const machine host(spec);
  const yoke::buffer values(words(bytes / sizeof(word), 1));
  yoke::graph graph;
  graph.for_each("add", values.rows(), yoke::update(values), add_index{});
  yoke::executor(device_list{yoke::cuda_device(0, options)}).run(graph);
  CHECK_WORDS(values.read(), conformance::tabulate(values.rows(), [](std::size_t i) { return i + 2; }));
  CHECK(host.stats().peak_pinned_bytes >= pinned.begin);
  CHECK(host.stats().peak_pinned_bytes <= pinned.end + staging_bytes);
  CHECK(host.stats().pageable_copy_bytes == 0);
}

TEST_CASE("memory that the user has pinned can be borrowed, and stays pinned") {
  const machine host;
  words memory(mebibyte / sizeof(word));
  REQUIRE(cudaHostRegister(memory.data(), mebibyte, cudaHostRegisterPortable) == cudaSuccess);
  {
    yoke::graph graph;
    graph.for_each("add", memory.size(), yoke::update(yoke::borrow(memory)), add_index{});
    yoke::executor(yoke::cuda_devices()).run(graph);
  }
  CHECK_WORDS(memory, conformance::tabulate(memory.size(), [](std::size_t i) { return i + 1; }));
  CHECK(cudaHostUnregister(memory.data()) == cudaSuccess);
}

TEST_CASE("a buffer that the user pins is copied in place, but only while it stays pinned") {
  const machine host;
  const yoke::buffer<word> values(mebibyte / sizeof(word) + 1);  // It ends inside a page.
  const yoke::graph graph = counting_in(values);
  yoke::executor executor(yoke::cuda_devices());
  const std::span memory = values.write();
  REQUIRE(cudaHostRegister(memory.data(), memory.size_bytes(), cudaHostRegisterPortable) == cudaSuccess);
  executor.run(graph);
  CHECK(values.write()[1] == 2);
  CHECK(host.stats().peak_pinned_bytes < 2 * mebibyte);  // No staging buffer.

  REQUIRE(cudaHostUnregister(memory.data()) == cudaSuccess);
  executor.run(graph);
  CHECK_WORDS(values.read(), conformance::tabulate(values.rows(), [](std::size_t i) { return 2 * (i + 1); }));
  CHECK(host.stats().pageable_copy_bytes == 0);
}

TEST_CASE("an upload that CUDA refuses where two registrations meet is staged only once its rows have arrived") {
  const gpu_spec gpu{.pools = false};  // A pool's allocations would wait while work is held.
  machine host({.gpus = {gpu, gpu, gpu}, .links = peer_link::none});
  constexpr std::size_t half_bytes = yoke::detail::tuning::cuda::least_pinned_bytes / 2;
  constexpr std::size_t half = half_bytes / sizeof(word);
  // Whole pages, or the ends would be staged anyway and the upload would wait for that reason.
  words room(3 * half);
  const std::size_t skipped_bytes = -reinterpret_cast<std::uintptr_t>(room.data()) % yoke::detail::page_bytes();
  const std::span memory(room.data() + skipped_bytes / sizeof(word), 2 * half);
  for (word* start : {memory.data(), memory.data() + half}) {
    REQUIRE(cudaHostRegister(start, half_bytes, cudaHostRegisterPortable) == cudaSuccess);
  }
  {
    const yoke::buffer values = yoke::borrow(memory);
    const yoke::buffer<word> first_half(half);
    const yoke::buffer<word> both_halves(2 * half);
    yoke::graph graph;
    const auto read_on = [&](std::size_t device, const yoke::buffer<word>& copy) {
      return graph.for_each("read", copy.rows(), yoke::read(values), yoke::overwrite(copy), conformance::scale{})
          .only_on({device});
    };
    const yoke::node hold = graph.host_task("hold", [&] { host.hold(true); });
    graph.for_each("write", half, yoke::update(values), add_index{}).only_on({0}).precede(hold);
    hold.precede(read_on(1, first_half));   // Its download lies in one registration, and is not waited for.
    hold.precede(read_on(2, both_halves));  // Its upload follows that download, and lies in both.
    yoke::executor executor(yoke::cuda_devices(), yoke::policies::even{});
    std::thread caller([&] { executor.run(graph); });
    std::vector<violation> refusals;
    while ((refusals = host.take_violations()).empty()) std::this_thread::yield();
    // A sleeping thread gives no sign. However long this takes, it fails only a copier that goes ahead.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    host.hold(false);
    caller.join();
    CHECK(refusals[0].broken == rule::straddling_copy);
    CHECK_WORDS(both_halves.read(),
                conformance::tabulate(2 * half, [](std::size_t i) { return i < half ? i + 1 : 0; }));
  }
  for (word* start : {memory.data(), memory.data() + half}) CHECK(cudaHostUnregister(start) == cudaSuccess);
}

TEST_CASE("the user's own device memory enters and leaves without a trip through the host") {
  constexpr std::size_t n = 5000;
  const machine host({.gpus = {{}, {}}});
  const raw_stream stream;
  const raw_block block(n * sizeof(word));
  const std::span on_gpu(reinterpret_cast<word*>(block.ints()), n);
  cudaMemsetAsync(on_gpu.data(), 0, on_gpu.size_bytes(), stream);
  REQUIRE(stream.finish() == cudaSuccess);

  const yoke::buffer<word> values(n);
  yoke::graph graph;
  yoke::copy_from_gpu(graph, "enter", on_gpu, values);
  graph.for_each("add", n, yoke::update(values), add_index{});
  yoke::copy_to_gpu(graph, "leave", values, on_gpu);
  yoke::executor executor(yoke::cuda_devices());
  executor.run(graph);
  const statistics before = host.stats();
  executor.run(graph);
  CHECK(host.stats().pinned_copy_bytes == before.pinned_copy_bytes);

  words result(n);
  cudaMemcpyAsync(result.data(), on_gpu.data(), on_gpu.size_bytes(), cudaMemcpyDeviceToHost, stream);
  REQUIRE(stream.finish() == cudaSuccess);
  CHECK_WORDS(result, conformance::tabulate(n, [](std::size_t i) { return 2 * (i + 1); }));
}

}  // namespace cuda_double
