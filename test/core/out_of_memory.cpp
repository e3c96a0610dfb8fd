#include "out_of_memory.hpp"

#include <yoke/simulator.hpp>

#include <doctest/doctest.h>

#include <cstddef>
#include <new>

#include "../replay_policies.hpp"

namespace out_of_memory {
namespace {

yoke::executor mixed() {
  return yoke::executor({yoke::host_device(2), yoke::emulated_device(), yoke::emulated_device()});
}

TEST_CASE("a run in which any one allocation fails throws or ends right, and the next ends right") {
  CHECK(fail_each_allocation({}, mixed, run_now) > 300);
}

TEST_CASE("so does one in which memory runs out for good") {
  CHECK(fail_each_allocation({.for_good = true}, mixed, run_now) > 300);
}

TEST_CASE("so does one that streams its rows through a small memory") {
  const auto cramped = [] { return yoke::executor({yoke::emulated_device({.memory_bytes = 1500})}); };
  CHECK(fail_each_allocation({.size = 100, .epochs = 1}, cramped, run_now) > 300);
}

TEST_CASE("so does one that records and replays its epochs") {
  const auto replaying = [] {
    return yoke::executor({yoke::host_device(2), yoke::emulated_device()}, replay_evenly{});
  };
  CHECK(fail_each_allocation({.size = 8, .epochs = 5}, replaying, run_now) > 300);
}

TEST_CASE("so does one in the background") {
  const auto run_later = [](yoke::executor& executor, const yoke::graph& graph, std::size_t epochs) {
    executor.run_async(graph, epochs).wait();
  };
  CHECK(fail_each_allocation({.epochs = 1}, mixed, run_later) > 300);
}

TEST_CASE("so does one that a body makes") {
  const auto run_inside = [](yoke::executor& executor, const yoke::graph& graph, std::size_t epochs) {
    yoke::graph outer;
    outer.host_task("nest", [&] { executor.run(graph, epochs); });
    executor.run(outer);
  };
  CHECK(fail_each_allocation({.epochs = 1}, mixed, run_inside) > 300);
}

TEST_CASE("a simulation that runs out of memory harms no buffer, and can run again") {
  std::size_t number = 0;
  for (bool struck = true; struck; ++number) {
    CAPTURE(number);
    yoke::simulator host({.gpus = {{}, {}}});
    program work(200);
    try {
      const failing_new::scope failing(number);
      host.run(work.graph);
    } catch (const std::bad_alloc&) {
      REQUIRE(failing_new::has_failed());
    }
    struck = failing_new::has_failed();
    REQUIRE(host.run(work.graph).epochs() == 1);
    yoke::executor({yoke::host_device(1)}).run(work.graph);
    work.check_after(1);
  }
  CHECK(number > 300);
}

}  // namespace
}  // namespace out_of_memory
