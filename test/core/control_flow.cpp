// Inner graphs, the order of tasks and stops, where the kind of device does not matter.
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <latch>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "small_graphs.hpp"

using doctest::Contains;
using namespace small_graphs;

TEST_SUITE_BEGIN("control-flow");

TEST_CASE("precede covers all of an inner graph") {
  std::string order;
  const auto say = [&](yoke::graph& graph, char letter) {
    return graph.host_task("say", [&order, letter] { order += letter; });
  };
  yoke::graph inner;
  const yoke::node second = say(inner, 'c');
  say(inner, 'b').precede(second);
  yoke::graph graph;
  const yoke::node last = say(graph, 'd');
  const yoke::node loop = graph.repeat("loop", 2, inner).precede(last);
  const yoke::node once = graph.compose("once", inner).precede(loop);
  say(graph, 'a').precede(once);
  yoke::executor({yoke::host_device(3)}).run(graph, 4);
  CHECK(order == "abcbcbcdabcbcbcdabcbcbcdabcbcbcd");

  last.precede(loop);
  CHECK_THROWS_WITH_AS(one_thread().run(graph), Contains("\"loop\""), yoke::error);
}

TEST_CASE("an inner graph's epoch counts its passes, and its accumulations start afresh in each") {
  const yoke::buffer<std::size_t> sums(1);
  std::vector<std::size_t> seen;
  yoke::graph inner;
  inner.for_each("sum", 10, yoke::read(inner.epoch()), yoke::accumulate(sums),
                 [](std::size_t /*i*/, std::size_t pass, yoke::accumulator<std::size_t> total) { total.add(0, pass); });
  inner.host_task("look", yoke::read(sums), [&](yoke::view<const std::size_t> total) { seen.push_back(total[0]); });
  yoke::graph graph;
  graph.host_task("shifts the positions", no_work);
  graph.repeat("loop", 2, inner);
  yoke::executor({yoke::host_device(2), yoke::emulated_device()}).run(graph, 2);
  CHECK(seen == std::vector<std::size_t>{0, 10, 20, 30});
}

TEST_CASE("what cannot be composed, resized or touched is an error naming the task, and changes nothing") {
  const yoke::buffer<int> data(10);
  yoke::graph graph;
  const yoke::node loop =
      graph.for_each("loop", 4, yoke::update(data), [](std::size_t i, yoke::view<int> out) { ++out[i]; });
  CHECK_THROWS_WITH_AS(graph.compose("self", graph), Contains("\"self\""), yoke::error);
  CHECK_THROWS_WITH_AS(graph.repeat("many", SIZE_MAX, yoke::graph()), Contains("\"many\""), yoke::error);
  CHECK_THROWS_WITH_AS(loop.resize(11), Contains("exceeds buffer 1"), yoke::error);
  CHECK_THROWS_WITH_AS(graph.host_task("one", no_work).resize(2), Contains("\"one\""), yoke::error);
  CHECK_THROWS_WITH_AS(graph.host_task("t", yoke::read(data, yoke::rows(4, 11)), no_work), Contains("[4, 11)"),
                       yoke::error);
  CHECK_THROWS_WITH_AS(graph.host_task("t", yoke::read(data, yoke::rows(4, 3)), no_work), Contains("[4, 3)"),
                       yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", 2, yoke::update(data, yoke::rows(0, 5)), no_work), Contains("race"),
                       yoke::error);
  const auto grows = [&] { return graph.host_task("more", no_work), true; };
  CHECK_THROWS_WITH_AS(one_thread().run_until(graph, grows), Contains("more tasks"), yoke::error);
  CHECK((data.read()[3] == 1 && data.read()[4] == 0));
}

TEST_CASE("unsplit tasks on different rows overlap on one CPU, beyond its cores too") {
  const std::size_t count = std::thread::hardware_concurrency() + 2;
  const yoke::buffer<int> data(count);
  std::latch everyone(static_cast<std::ptrdiff_t>(count));
  yoke::graph graph;
  for (std::size_t i = 0; i < count; ++i) {
    graph.task("meet", yoke::overwrite(data, yoke::rows(i, i + 1)), [&](yoke::host_chunk chunk, yoke::view<int> own) {
      everyone.arrive_and_wait();
      *own.begin() = static_cast<int>(chunk.lane());
    });
  }
  yoke::executor({yoke::host_device(count)}).run(graph);
  CHECK(std::set(data.read().begin(), data.read().end()).size() == count);
}

TEST_CASE("the tasks planned behind one that blocks are stolen") {
  std::atomic<int> done = 0;
  std::atomic<bool> blocks = false;
  yoke::graph graph;
  for (int i = 0; i < 8; ++i) {
    graph.task("step", [&](yoke::host_chunk chunk) {
      const bool stuck = chunk.device() == 0 && blocks.exchange(false);
      do std::this_thread::sleep_for(std::chrono::milliseconds(1));
      while (stuck && done < 7);
      ++done;
    });
  }
  yoke::executor executor({yoke::host_device(1), yoke::host_device(1)});
  executor.run(graph, 5);
  done = 0;
  blocks = true;
  const yoke::report report = executor.run(graph);
  CHECK((report.devices()[0].items <= 1 && report.devices()[1].share >= 7.0 / 8));
  CHECK(done == 8);
}

TEST_CASE("a chain of 100,000 tasks needs no deep stack") {
  std::size_t count = 0;
  yoke::graph graph;
  yoke::node previous = graph.host_task("first", no_work);
  for (std::size_t i = 0; i < 100'000; ++i) {
    const yoke::node next = graph.host_task("next", [&count, i] { count += count % 100'000 == i ? 1 : 0; });
    std::exchange(previous, next).precede(next);
  }
  one_thread().run(graph, 2);
  CHECK(count == 200'000);
}

TEST_CASE("after a stop, fused or not, no further task starts and each has run wholly or not at all") {
  constexpr int count = 50;
  const yoke::buffer<int> data(count);
  std::stop_source stop;
  int stamp = 1;
  yoke::graph graph;
  yoke::node previous = graph.host_task("first", no_work);
  for (int i = 0; i < count; ++i) {
    const yoke::node next = graph.task("stamp", yoke::overwrite(data, yoke::rows(i, i + 1)),
                                       [&, i](yoke::host_chunk /*chunk*/, yoke::view<int> own) {
                                         own[i] = stamp;
                                         if (stamp == 3 && i == 9) stop.request_stop();
                                       });
    std::exchange(previous, next).precede(next);
  }
  for (const std::size_t earlier_epochs : {0U, 20U}) {
    yoke::executor executor({yoke::emulated_device()});
    stop = {};
    stamp = 1;
    executor.run(graph, earlier_epochs);
    std::ranges::fill(data.write(), 2);
    stamp = 3;
    CHECK(executor.run(graph, 1, stop.get_token()).epochs() == 0);
    CHECK((std::ranges::count(data.read(), 3) == 10 && std::ranges::count(data.read(), 2) == count - 10));
  }
}

TEST_CASE("a loop with nothing to run ends at once") {
  yoke::graph inner;
  inner.for_each("empty", 0, no_work);
  yoke::graph graph;
  graph.repeat("long", 1'000'000'000'000'000, inner);
  CHECK(one_thread().run(graph).epochs() == 1);
}

TEST_CASE("a stop cuts a loop short, and an epoch that ended anyway is counted") {
  std::stop_source stop;
  int passes = 0;
  yoke::graph inner;
  inner.host_task("count", [&] {
    if (++passes % 5 == 0) stop.request_stop();
  });
  yoke::graph graph;
  graph.repeat("long", 1'000'000'000'000, inner);
  CHECK(one_thread().run(graph, 1, stop.get_token()).epochs() == 0);
  CHECK(passes == 5);
  stop = {};
  const yoke::report report = one_thread().run(inner, 100, stop.get_token());
  CHECK((report.stopped() && report.epochs() == 5));
}

TEST_SUITE_END();
