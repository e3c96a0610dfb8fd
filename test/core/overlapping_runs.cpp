// Runs that are nested, in the background or on several threads, and how they wait for each other.
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "small_graphs.hpp"

using doctest::Contains;
using namespace small_graphs;

TEST_SUITE_BEGIN("overlapping-runs");

TEST_CASE("runs nest three deep on one thread, and an inner exception reaches the outermost") {
  yoke::executor executor = one_thread();
  const yoke::buffer<int> number(1);
  yoke::graph innermost = appending(number, 7);
  yoke::graph middle;
  middle.host_task("middle", [&] { executor.run(innermost, 2); });
  yoke::graph outer;
  outer.host_task("outer", [&] { executor.run(middle, 2); });
  executor.run(outer);
  CHECK(number.read()[0] == 7777);
  innermost.host_task("throws", [] { throw std::out_of_range("inner"); });
  CHECK_THROWS_AS(executor.run(outer), std::out_of_range);
}

TEST_CASE("host_device(1) runs one body at a time, whatever the threads that use it") {
  yoke::executor executor = one_thread();
  std::atomic<int> inside = 0;
  std::atomic<int> alone = 0;
  const auto run_many = [&] {
    yoke::graph graph;
    graph.host_task("look", [&] {
      const bool first = inside++ == 0;
      std::this_thread::yield();
      alone += --inside == 0 && first ? 1 : 0;
    });
    executor.run(graph, 200);
  };
  {
    const std::jthread second(run_many);
    const std::jthread third(run_many);
    run_many();
  }
  CHECK(alone == 600);
}

TEST_CASE("runs whose data would not fit together take turns") {
  yoke::executor executor({yoke::emulated_device({.memory_bytes = 10'000})});
  const std::vector data{yoke::buffer<int>(2000), yoke::buffer<int>(2000), yoke::buffer<int>(2000)};
  std::vector<yoke::run_handle> runs;
  for (const yoke::buffer<int>& each : data) {
    yoke::graph graph;
    graph.task("needs it all", yoke::update(each),
               [](yoke::host_chunk /*chunk*/, yoke::view<int> all) { ++all[1999]; });
    runs.push_back(executor.run_async(graph, 50));
  }
  for (const yoke::run_handle& run : runs) CHECK(run.wait().epochs() == 50);
  for (const yoke::buffer<int>& each : data) CHECK(each.read()[1999] == 50);
}

TEST_CASE("a run that fills a device's memory does not keep others out") {
  yoke::executor executor({yoke::emulated_device({.memory_bytes = 10'000})});
  const auto counting = [](const yoke::buffer<int>& data) {
    yoke::graph graph;
    graph.task("count", yoke::update(data), [](yoke::host_chunk /*chunk*/, yoke::view<int> all) { ++all[0]; });
    return graph;
  };
  const yoke::buffer<int> first(2000);
  const yoke::buffer<int> second(2000);
  const yoke::run_handle endless = executor.run_until_async(counting(first), [] { return false; });
  executor.run(counting(second), 2);
  endless.request_stop();
  const std::size_t epochs = endless.wait().epochs();
  executor.run_until(counting(first), [&] { return executor.run_async(counting(second)).wait().epochs() == 1; });
  CHECK(static_cast<std::size_t>(first.read()[0]) == epochs + 1);
  CHECK(second.read()[0] == 3);
}

TEST_CASE("a body may wait for a run that is waiting for the memory of the body's own") {
  yoke::executor executor({yoke::emulated_device({.memory_bytes = 10'000})});
  const yoke::buffer<int> large(2000);
  const yoke::buffer<int> number(1);
  std::latch inside(1);
  std::latch launched(1);
  yoke::run_handle small;
  yoke::graph outer;
  outer.task("outer", yoke::update(large), [&](yoke::host_chunk /*chunk*/, yoke::view<int> all) {
    inside.count_down();
    launched.wait();
    all[0] = static_cast<int>(small.wait().epochs());
  });
  const yoke::run_handle filling = executor.run_async(outer);
  inside.wait();
  small = executor.run_async(appending(number, 4));
  launched.count_down();
  CHECK((large.read()[0] == 1 && number.read()[0] == 4));
}

TEST_CASE("a task that finds its device full of an outer run's data runs on the host") {
  yoke::executor executor({yoke::emulated_device({.memory_bytes = 10'000}), yoke::host_device(1)});
  const std::vector data{yoke::buffer<int>(2000), yoke::buffer<int>(1000)};
  yoke::graph inner;
  for (int i = 0; i < 2; ++i)
    inner.task("inner", yoke::update(data[1]), [](yoke::host_chunk /*chunk*/, yoke::view<int> all) { ++all[0]; });
  yoke::graph outer;
  outer
      .task("outer", yoke::update(data[0]),
            [&](yoke::host_chunk /*chunk*/, yoke::view<int> /*all*/) { executor.run(inner, 5); })
      .only_on({0});
  executor.run(outer);
  CHECK(data[1].read()[0] == 10);
}

TEST_CASE("a predicate may wait for a run that went before it") {
  yoke::executor executor = one_thread();
  const yoke::buffer<int> number(1);
  for (int attempt = 0; attempt < 200; ++attempt) {
    const yoke::run_handle earlier = executor.run_async(appending(number, 0));
    CHECK(executor.run_until(appending(number, 0), [&] { return earlier.wait().epochs() == 1; }).epochs() == 1);
  }
}

TEST_CASE("the count of epochs waits for a run in the background, and an exception stops one") {
  const yoke::buffer<int> number(1);
  const yoke::graph graph = appending(number, 0);
  const yoke::run_handle counted = one_thread().run_async(graph, 500);
  CHECK(graph.epoch().get() == 500);
  const auto abandons = [&] {
    const yoke::run_handle endless = one_thread().run_until_async(graph, [] { return false; });
    throw std::out_of_range("elsewhere");
  };
  CHECK_THROWS_AS(abandons(), std::out_of_range);
}

TEST_CASE("runs in the background keep their order, and outlive their graphs and their executor") {
  for (int attempt = 0; attempt < 50; ++attempt) {
    const yoke::buffer<int> number(1);
    std::vector<yoke::run_handle> runs;
    for (int digit = 1; digit <= 5; ++digit) runs.push_back(one_thread().run_async(appending(number, digit)));
    one_thread().run(appending(number, 6));
    runs.push_back(one_thread().run_async(appending(number, 7)));
    CHECK(number.read()[0] == 1234567);
  }
}

TEST_CASE("a handle tells when its run has ended, and throws what that threw") {
  std::latch go(1);
  yoke::graph graph;
  graph.host_task("throws", [&] {
    go.wait();
    throw std::out_of_range("late");
  });
  const yoke::run_handle run = one_thread().run_async(graph);
  CHECK_FALSE(run.done());
  CHECK_FALSE(run.wait_for(std::chrono::milliseconds(1)));
  go.count_down();
  CHECK_THROWS_AS(run.wait(), std::out_of_range);
  CHECK_THROWS_AS(run.wait(), std::out_of_range);
  CHECK(run.done());
  CHECK_THROWS_AS(yoke::run_handle().wait(), yoke::error);
}

TEST_CASE("a timeout of any length is honoured") {
  std::latch go(1);
  yoke::graph graph;
  graph.host_task("outlasts the start of the wait", [&] {
    go.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  });
  const yoke::run_handle run = one_thread().run_async(graph);
  CHECK_FALSE(run.wait_for(std::chrono::hours::min()));
  go.count_down();
  CHECK(run.wait_for(std::chrono::hours::max()));
}

TEST_CASE("a stop ends an endless run, and one that waits for its turn") {
  yoke::executor executor = one_thread();
  const yoke::buffer<int> number(1);
  const yoke::run_handle endless = executor.run_until_async(appending(number, 0), [] { return false; });
  const yoke::run_handle queued = executor.run_async(appending(number, 1));
  queued.request_stop();
  CHECK((queued.wait().stopped() && queued.wait().epochs() == 0));
  CHECK_FALSE(endless.done());
  endless.request_stop();
  CHECK(endless.wait().stopped());
  CHECK(number.read()[0] == 0);
}

TEST_CASE("waiting inside a run for one that needs its buffers is an error, not a hang") {
  yoke::executor executor = one_thread();
  const yoke::buffer<int> number(1);
  const auto waits = [&] { return executor.run_async(appending(number, 2)).wait().epochs() > 0; };
  CHECK_THROWS_WITH_AS(executor.run_until(appending(number, 1), waits), Contains("cannot wait"), yoke::error);
  CHECK(number.read()[0] == 1);
}

TEST_CASE("a run that a predicate or a body launches keeps its place before what they do next") {
  yoke::executor executor({yoke::host_device(2)});
  const auto digits_in_order = [&] {
    const yoke::buffer<int> number(1);
    const yoke::run_handle first = executor.run_async(appending(number, 1));
    executor.run(appending(number, 2));
    const yoke::run_handle last = executor.run_async(appending(number, 3));
    return number.read()[0] == 123;
  };
  int in_order = 0;
  yoke::graph graph;
  graph.host_task("launches", [&] { in_order += digits_in_order() ? 1 : 0; });
  const auto launches = [&] {
    in_order += digits_in_order() ? 1 : 0;
    return graph.epoch().get() % 20 == 0;
  };
  executor.run_until(graph, launches);
  executor.run_until_async(graph, launches).wait();
  CHECK(in_order == 80);
}

TEST_CASE("a run that needs its launcher's buffer follows the launcher's run, and holds nothing up meanwhile") {
  yoke::executor executor = one_thread();
  const yoke::buffer<int> number(1);
  const yoke::buffer<int> other(1);
  yoke::graph later = appending(number, 2);
  later.compose("other", appending(other, 5));
  yoke::run_handle handle;
  executor.run_until(appending(number, 1), [&] {
    handle = executor.run_async(later);
    return other.read()[0] == 0;
  });
  handle.wait();
  CHECK((number.read()[0] == 12 && other.read()[0] == 5));
}

TEST_CASE("a body that polls a run of its own on one thread sees it end") {
  yoke::executor executor = one_thread();
  const yoke::buffer<int> number(1);
  yoke::graph graph;
  graph.host_task("polls", [&] {
    const yoke::run_handle run = executor.run_async(appending(number, 4));
    while (!run.wait_for(std::chrono::seconds(0))) std::this_thread::yield();
  });
  executor.run(graph);
  CHECK(number.read()[0] == 4);
}

TEST_CASE("of runs that would wait for each other in a circle, one gets an error and the others go on") {
  yoke::executor executor({yoke::host_device(3)});
  const std::vector<yoke::buffer<int>> numbers{yoke::buffer<int>(1), yoke::buffer<int>(1), yoke::buffer<int>(1)};
  std::function<void(const yoke::buffer<int>&)> use = [](const auto& number) { static_cast<void>(number.read()); };
  bool in_a_body = false;
  SUBCASE("predicates read") {}
  SUBCASE("bodies read") { in_a_body = true; }
  SUBCASE("predicates run") {
    use = [&](const auto& number) { executor.run(appending(number, 2)); };
  }
  SUBCASE("one lets go of a handle, which would drop the error") {
    use = [&](const auto& number) {
      &number == numbers.data() ? static_cast<void>(executor.run_async(appending(number, 2)))
                                : static_cast<void>(number.read());
    };
  }
  SUBCASE("predicates wait") {
    use = [&](const auto& number) { executor.run_async(appending(number, 2)).wait(); };
  }

  std::latch all_started(3);
  std::vector<yoke::run_handle> runs;
  runs.reserve(3);
  for (std::size_t i = 0; i < 3; ++i) {
    const auto use_the_next = [&, i] {
      all_started.arrive_and_wait();
      use(numbers[(i + 1) % 3]);
      return true;
    };
    yoke::graph graph = appending(numbers[i], 1);
    if (in_a_body) graph.host_task("uses the next", use_the_next);
    runs.push_back(in_a_body ? executor.run_async(graph) : executor.run_until_async(graph, use_the_next));
  }
  int errors = 0;
  for (const yoke::run_handle& run : runs) {
    try {
      run.wait();
    } catch (const yoke::error& refusal) {
      CHECK(doctest::String(refusal.what()) == Contains("wait for each other"));
      ++errors;
    }
  }
  CHECK(errors == 1);
}

TEST_CASE("a circle is broken when it passes through a handle's destructor, or a run's place in the order") {
  yoke::executor executor({yoke::emulated_device(), yoke::host_device(1)});
  const yoke::buffer<int> held(1);
  std::latch reads_next(1);
  std::atomic<int> errors = 0;
  const auto counting_errors = [&](const auto& call) {
    try {
      call();
    } catch (const yoke::error&) {
      ++errors;
    }
  };
  const auto read_held = [&](yoke::host_chunk /*chunk*/) {
    reads_next.count_down();
    counting_errors([&] { static_cast<void>(held.read()); });
  };
  yoke::graph reader;
  reader.task("reads", read_held).only_on({0});

  yoke::run_handle kept;
  std::function<void()> then = [&] { kept = {}; };
  SUBCASE("the destructor") {}
  SUBCASE("the order") {
    then = [&] { static_cast<void>(reader.epoch().get()); };
  }
  executor.run_until(appending(held, 1), [&] {
    kept = executor.run_async(reader);
    reads_next.wait();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Either order must do, but this one is the harder.
    counting_errors(then);
    return true;
  });
  kept = {};
  CHECK(errors == 1);
}

TEST_CASE("a body does not come after what an earlier body on its thread has launched") {
  using namespace yoke::detail;
  const run_origin run;
  program_position launched;
  {
    const body_scope first(run, nullptr);
    launched = take_position();
    CHECK(waiter_id().comes_after(launched));
  }
  CHECK_FALSE(waiter_id().comes_after(launched));
  const program_position outside = take_position();
  const body_scope second(run, nullptr);
  CHECK_FALSE(waiter_id().comes_after(launched));
  CHECK(waiter_id().comes_after(outside));
}

TEST_CASE("bodies of one run that take turns on another buffer are no such circle") {
  yoke::executor executor({yoke::host_device(1), yoke::host_device(1), yoke::host_device(1)}, yoke::policies::even{});
  const yoke::buffer<int> count(1);
  yoke::graph inner;
  inner.host_task("count", yoke::update(count), [](yoke::view<int> value) {
    std::this_thread::yield();
    ++value[0];
  });
  yoke::graph graph;
  graph.for_each("run", 3, [&](std::size_t /*i*/) { executor.run(inner, 5); });
  executor.run(graph, 40);
  CHECK(count.read()[0] == 600);
}

TEST_SUITE_END();
