#pragma once

#include <future>
#include <memory>
#include <span>
#include <thread>
#include <utility>

#include "fixtures.cuh"

// The back end's threads, driven without a dispatcher, in orders that a run meets only by chance.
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

}  // namespace cuda_double
