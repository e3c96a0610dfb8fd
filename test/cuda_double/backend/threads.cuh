#pragma once

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "fixtures.cuh"

// The back end's threads, in orders that a run meets only by chance.
namespace cuda_double {

/// Takes one command.
struct promise_sink final : yoke::detail::completion_sink {
  std::promise<yoke::detail::outcome> ended;

  void complete(yoke::detail::command& /*done*/, yoke::detail::outcome result) noexcept override {
    ended.set_value(std::move(result));
  }
  [[nodiscard]] bool cancelled() const noexcept override { return false; }
};

TEST_CASE("a command goes to the right GPU when a replay was the first to use its stream") {
  namespace detail = yoke::detail;
  const machine host({.gpus = {{}, {}}});
  REQUIRE(cudaSetDevice(1) == cudaSuccess);
  const gpu_words data(words{1, 2, 3});
  promise_sink sink;
  const std::unique_ptr<detail::backend> gpu = detail::handles::state(yoke::cuda_device(1)).open(sink);
  detail::command fill({.what = detail::action::zero,
                        .to = std::as_writable_bytes(data.span()).data(),
                        .bytes = data.span().size_bytes()});
  std::thread([&] {
    const std::unique_ptr<detail::step_player> player = gpu->make_player();
    player->prepare({}, {.streams = {detail::gpu_streams::of(fill.step())}});
    player->close();
  }).join();

  gpu->submit(fill);
  CHECK_FALSE(sink.ended.get_future().get().error);
  CHECK_WORDS(data.values(), words(3, 0));
  CHECK_FALSE(host.stats().gpus[0].has_context);
}

#if CUDART_VERSION >= 12050
TEST_CASE("a replay that would have to wait for another run's body to get ready gives up, and can try again") {
  namespace detail = yoke::detail;
  const machine host({.gpus = {{.multiprocessors = 132}}});
  const yoke::device part = yoke::partition(yoke::cuda_device(0), {64, 32}).front();
  promise_sink sink;
  const std::unique_ptr<detail::backend> gpu = detail::handles::state(part).open(sink);
  const auto refusal = [&] {
    std::string message;
    std::thread([&] {
      const std::unique_ptr<detail::step_player> player = gpu->make_player();
      try {
        player->prepare({}, {.streams = {0}});
      } catch (const yoke::error& refused) {
        message = refused.what();
      }
      player->close();
    }).join();
    return message;
  };
  std::string beside_a_body;
  yoke::graph graph;
  graph.task("holds the partition", [&](yoke::cuda_chunk /*chunk*/) { beside_a_body = refusal(); });
  yoke::executor({part}).run(graph);
  CHECK_MENTIONS(beside_a_body, "another run is using the partition");
  CHECK(refusal().empty());
}
#endif

TEST_CASE("a set-up may run a graph that asks for another, while the device's other streams wait for it") {
  const machine host({.gpus = {{.multiprocessors = 132}}});
  device_list devices{yoke::cuda_device(0)};
  SUBCASE("on a whole GPU") {}
#if CUDART_VERSION >= 12050
  SUBCASE("on a partition") { devices = {yoke::partition(yoke::cuda_device(0), {64, 32}).front()}; }
#endif
  yoke::executor executor(devices);
  const yoke::per_device inner([](yoke::cuda_chunk /*chunk*/) { return 7; });
  std::atomic<int> set_ups = 0;
  const yoke::per_device outer([&](yoke::cuda_chunk /*chunk*/) {
    ++set_ups;
    int found = 0;
    yoke::graph nested;
    nested.task("asks", [&](yoke::cuda_chunk chunk) { found = inner(chunk); });
    executor.run(nested);
    return found;
  });
  constexpr int tasks = 8;
  std::atomic<int> sum = 0;
  yoke::graph graph;
  for (int i = 0; i < tasks; ++i) graph.task("uses", [&](yoke::cuda_chunk chunk) { sum += outer(chunk); });
  executor.run(graph);
  CHECK(set_ups == 1);
  CHECK(sum == 7 * tasks);
}

TEST_CASE("a set-up that asks for its own value is a clear error") {
  const machine host({.gpus = {{}}});
  std::optional<yoke::per_device<int>> endless;
  endless.emplace([&](yoke::cuda_chunk chunk) { return (*endless)(chunk); });
  yoke::graph graph;
  graph.task("asks", [&](yoke::cuda_chunk chunk) { (*endless)(chunk); });
  CHECK_MENTIONS(error_from([&] { yoke::executor(yoke::cuda_devices()).run(graph); }), "asks for its own value");
}

}  // namespace cuda_double
