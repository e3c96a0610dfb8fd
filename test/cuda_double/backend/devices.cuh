#pragma once

#include <unistd.h>

#include <yoke/profile.hpp>

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "fixtures.cuh"

// GPUs that differ, fall short, or are not there.
namespace cuda_double {

TEST_CASE("a GPU that the binary has no code for is left out, and the report says why and how to mend it") {
  const machine host({.gpus = {{}, {.has_kernel_image = false}}});
  counter job(10000);
  yoke::executor executor;
  SUBCASE("among the default devices") {}
  SUBCASE("when it was asked for") { executor = yoke::executor(yoke::cuda_devices()); }
  const std::string notes = notes_of(executor.run(job.graph, 2));
  CHECK_WORDS(job.values.read(), job.expected(2));
  CHECK_MENTIONS(notes, "gpu 1");
  CHECK_MENTIONS(notes, "CMAKE_CUDA_ARCHITECTURES");
  CHECK(host.stats().gpus[0].kernels > 0);
}

TEST_CASE("a GPU that cannot be opened is left out, and the others are not lost") {
  const machine host({.gpus = {{}, {.opens = false}}});
  counter job(10000);
  CHECK_MENTIONS(notes_of(yoke::executor{}.run(job.graph, 2)), "opening the GPU failed");
  CHECK_WORDS(job.values.read(), job.expected(2));
  CHECK(host.stats().gpus[0].kernels > 0);
}

TEST_CASE("a set-up runs once on each device, or once on each stream, with its GPU current") {
  const machine host({.gpus = {{}, {}, {}}});
  std::mutex mutex;
  std::multiset<int> devices_set_up;
  std::multiset<cudaStream_t> streams_set_up;
  std::set<cudaStream_t> streams_used;
  const yoke::per_device<int> ordinal([&](yoke::cuda_chunk /*chunk*/) {
    int current = -1;
    cudaGetDevice(&current);
    const std::scoped_lock lock(mutex);
    return *devices_set_up.insert(current);
  });
  const yoke::per_stream<cudaStream_t> stream([&](yoke::cuda_chunk chunk) {
    const std::scoped_lock lock(mutex);
    return *streams_set_up.insert(chunk.stream());
  });
  std::atomic<int> mix_ups = 0;
  yoke::graph graph;
  graph.for_chunks("use", 10000, [&](yoke::cuda_chunk chunk) {
    if (ordinal(chunk) != chunk.ordinal() || stream(chunk) != chunk.stream()) ++mix_ups;
    const std::scoped_lock lock(mutex);
    streams_used.insert(chunk.stream());
  });
  yoke::executor executor(yoke::cuda_devices());
  for (int run = 0; run < 2; ++run) executor.run(graph, 4);
  CHECK(mix_ups == 0);
  CHECK(devices_set_up == std::multiset<int>{0, 1, 2});
  CHECK(std::ranges::equal(streams_set_up, streams_used));
}

TEST_CASE("a peer link is used once it has been verified, and one that corrupts is avoided") {
  for (const bool pools : {true, false}) {
    for (const peer_link back : {peer_link::good, peer_link::corrupting, peer_link::none}) {
      INFO("pools ", pools, ", link ", static_cast<int>(back));
      const machine host({.gpus = {{.pools = pools}, {.pools = pools}}, .odd_links = {{{1, 0}, back}}});
      stencil grids({600, 16});
      yoke::executor executor(yoke::cuda_devices(), yoke::policies::even{});
      executor.run(grids.graph);
      const statistics before = host.stats();
      executor.run(grids.graph, 3);
      const statistics after = host.stats();
      CHECK((after.direct_peer_bytes > before.direct_peer_bytes) == (back == peer_link::good));
      CHECK((after.pinned_copy_bytes > before.pinned_copy_bytes) == (back != peer_link::good));
      CHECK_WORDS(grids.u.read(), grids.expected(4));
    }
  }
}

TEST_CASE("items are timed by their GPU's events") {
  const machine host({.gpus = {{.speed = 1}, {.speed = 4}}, .seconds_per_instruction = 4e-6});
  counter job(1 << 15);
  const yoke::report report = yoke::executor(yoke::cuda_devices(), yoke::policies::even{}).run(job.graph);
  const double slow_kernel = host.stats().gpus[0].longest_kernel_seconds;
  CHECK(slow_kernel > 1);
  CHECK(report.devices()[0].busy_seconds == doctest::Approx(slow_kernel).epsilon(0.001));
  CHECK(report.devices()[1].busy_seconds == doctest::Approx(slow_kernel / 4).epsilon(0.001));
}

TEST_CASE("a saved profile follows the UUID when the GPUs are reordered") {
  const auto file = std::filesystem::temp_directory_path() / ("yoke-profile-" + std::to_string(getpid()) + ".json");
  const gpu_spec slow{.speed = 1, .serial = 1};
  const gpu_spec fast{.speed = 9, .serial = 2};
  {
    const machine host({.gpus = {slow, fast}, .seconds_per_instruction = 4e-5});
    // With one item at a time, what is learnt does not depend on how the host's threads interleave.
    yoke::executor executor(yoke::cuda_devices(), yoke::policies::even{});
    executor.run(counter(1 << 15).graph, 6);
    yoke::save_profile(executor, file);
  }
  const machine host({.gpus = {fast, slow}, .seconds_per_instruction = 4e-5});
  yoke::executor executor(yoke::cuda_devices(), by_timings_alone);
  CHECK(yoke::load_profile(executor, file));
  std::filesystem::remove(file);
  // Without the profile it would get a half, and by position a tenth.
  CHECK(executor.run(counter(1 << 15).graph).devices()[0].share > 0.7);
}

TEST_CASE("items on a GPU with a display watchdog stay under a set time") {
  // As one kernel the job would take five seconds, and be killed.
  const machine host({.gpus = {{.watchdog = true}}, .seconds_per_instruction = 8e-7});
  yoke::cuda_options options;
  SUBCASE("by default") {}
  SUBCASE("as the user sets it") { options.max_item_seconds = 0.1; }
  counter job(1 << 18);
  yoke::executor(device_list{yoke::cuda_device(0, options)}).run(job.graph, 4);
  CHECK_WORDS(job.values.read(), job.expected(4));
  CHECK(host.stats().gpus[0].longest_kernel_seconds <= options.max_item_seconds.value_or(0.25));
}

TEST_CASE("with no driver or no GPU the CPU runs the graph, and a task for GPUs only gets an error that says so") {
  machine_spec spec;
  std::string cause;
  SUBCASE("no driver") { spec.driver_version = 0, cause = "driver"; }
  SUBCASE("no GPU") { spec.gpus.clear(), cause = "no GPU"; }
  const machine host(spec);
  CHECK(yoke::cuda_devices().empty());
  counter job(1000);
  yoke::executor executor;
  CHECK(executor.run(job.graph).devices().size() == 1);
  CHECK_WORDS(job.values.read(), job.expected(1));

  yoke::graph graph;
  graph.for_chunks("needs a GPU", 10, [](yoke::cuda_chunk /*chunk*/) {});
  const std::string message = error_from([&] { executor.run(graph); });
  CHECK_MENTIONS(message, "needs a GPU");
  CHECK_MENTIONS(message, cause);
}

#if CUDART_VERSION >= 12050
TEST_CASE("a partitioned GPU is several unequal devices") {
  const machine host({.gpus = {{.multiprocessors = 132}}, .seconds_per_instruction = 4e-6});
  counter job(3 << 12);
  yoke::executor executor(yoke::partition(yoke::cuda_device(0), {64, 32, 16}), yoke::policies::even{});
  const auto parts = executor.run(job.graph).devices();
  CHECK(parts[1].busy_seconds / parts[0].busy_seconds == doctest::Approx(2).epsilon(0.01));
  CHECK(parts[2].busy_seconds / parts[0].busy_seconds == doctest::Approx(4).epsilon(0.01));

  stencil grids({600, 8});
  executor.run(grids.graph, 3);
  CHECK_WORDS(grids.u.read(), grids.expected(3));
  auto kernels = host.stats().gpus[0].kernels_by_partition;
  CHECK(kernels[64] + kernels[32] + kernels[16] == host.stats().gpus[0].kernels);
}

TEST_CASE("a partition is made of smaller groups where the driver refuses larger ones") {
  const machine host({.gpus = {{.multiprocessors = 132, .refused_split_sizes = {32, 16}}}});
  counter job(1000);
  yoke::executor(yoke::partition(yoke::cuda_device(0), {64, 32}), yoke::policies::even{}).run(job.graph);
  CHECK_WORDS(job.values.read(), job.expected(1));
  auto kernels = host.stats().gpus[0].kernels_by_partition;
  CHECK(kernels[64] > 0);
  CHECK(kernels[32] > 0);
}
#endif

TEST_CASE("a partition that cannot be made is a clear error") {
  machine_spec spec{.gpus = {{.multiprocessors = 132}}};
  std::vector<unsigned> parts{64, 32};
  SUBCASE("an old driver") { spec.driver_version = 12020; }
  SUBCASE("every size refused") { spec.gpus[0].refused_split_sizes = {1, 2, 4, 8, 16, 32}; }
  SUBCASE("too many SMs") { parts = {128, 8}; }
  SUBCASE("parts finer than the GPU allows") { parts = {126, 3, 3}; }
  const machine host(spec);
  const std::string message = error_from([&] { yoke::partition(yoke::cuda_device(0), parts); });
  CHECK_MENTIONS(message, "cannot partition gpu 0");
}

}  // namespace cuda_double
