#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <numeric>
#include <stop_token>
#include <thread>
#include <vector>

#include "bodies.hpp"
#include "chunk_bodies.hpp"
#include "platform.hpp"
#include "random.hpp"

// Graphs of many unsplit tasks, graphs inside graphs, and runs that meet each other.
namespace conformance {

/// Each output depends on all of the input, on its own old value and on the order of the tasks.
struct stir {
  word salt = 0;

  YOKE_HD void operator()(yoke::range /*indices*/, input from, output to) const {
    word sum = salt;
    for (const word value : from) sum = 3 * sum + value;
    for (word& value : to) value = 5 * value + sum++;
  }
};

TEST_CASE("unsplit tasks on random fixed rows equal their serial result, fused or not") {
  std::uint64_t seed = seeds().begin;
  on_every_rig([&](const device_list& devices) {
    constexpr std::size_t size = 64;
    constexpr std::size_t epochs = 6;
    random dice(seed++);
    const std::vector data{yoke::buffer<word>(size), yoke::buffer<word>(size), yoke::buffer<word>(size)};
    std::vector<words> serial(data.size(), words(size));
    std::vector<std::function<void()>> steps;
    const auto some_rows = [&] {
      const std::size_t first = dice.below(size);
      return yoke::range{first, std::min(size, first + dice.below(9))};
    };
    yoke::graph graph;
    for (word salt = 0; salt < 60; ++salt) {
      const std::size_t from = dice.below(3);
      const std::size_t to = (from + 1 + dice.below(2)) % 3;
      const yoke::range read = some_rows();
      const yoke::range written = some_rows();
      graph.task("stir", yoke::read(data[from], yoke::rows(read.begin, read.end)),
                 yoke::update(data[to], yoke::rows(written.begin, written.end)), chunked<stir>{{salt}});
      steps.emplace_back([=, &serial] {
        word sum = salt;
        for (std::size_t i = read.begin; i < read.end; ++i) sum = 3 * sum + serial[from][i];
        for (std::size_t i = written.begin; i < written.end; ++i) serial[to][i] = 5 * serial[to][i] + sum++;
      });
      if (dice.below(10) > 0) continue;
      graph.for_each("add", size, yoke::update(data[to]), add_index{});
      steps.emplace_back([=, &serial] {
        for (std::size_t i = 0; i < size; ++i) serial[to][i] += i + 1;
      });
    }
    yoke::executor(devices).run(graph, epochs);
    for (std::size_t step = 0; step < epochs * steps.size(); ++step) steps[step % steps.size()]();
    for (std::size_t i = 0; i < data.size(); ++i) CHECK_WORDS(data[i].read(), serial[i]);
  });
}

TEST_CASE("a composed graph runs in the order added, and a repeated one that many times") {
  on_every_rig([](const device_list& devices) {
    const stencil grids({300, 2});
    yoke::graph twice;
    twice.repeat("twice", 2, grids.graph);
    yoke::graph graph;
    graph.compose("once", grids.graph);
    graph.repeat("never", 0, grids.graph);
    graph.repeat("three times", 3, twice);
    const auto sum = graph.reduce("sum", 300, word{0}, std::plus<>{}, yoke::read(grids.u, yoke::whole), element{});
    yoke::executor(devices).run(graph, 3);
    const words expected = grids.expected(3 * (1 + 3 * 2));
    CHECK_WORDS(grids.u.read(), expected);
    CHECK(sum.get() == std::accumulate(expected.begin(), expected.begin() + 300, word{0}));
  });
}

TEST_CASE("a loop ends when its flag is false or at its bound, and a branch follows its flag") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(100);
    const yoke::buffer<word> taken(100);
    const yoke::scalar<bool> short_of_goal(true);
    yoke::graph step;
    step.for_each("add", 100, yoke::update(values), add_index{});
    const auto sum = step.reduce("sum", 100, word{0}, std::plus<>{}, yoke::read(values), element{});
    step.host_task("judge", yoke::read(sum), yoke::overwrite(short_of_goal),
                   [](word total, yoke::view<bool> flag) { flag[0] = total < 10 * 5050; });
    yoke::graph branch;
    branch.for_each("count", 100, yoke::update(taken), add_index{});
    yoke::graph graph;
    graph.repeat_while("loop", short_of_goal, 4, step);
    graph.when("not there yet", short_of_goal, branch);

    words passes;
    yoke::executor(devices).run_until(graph, [&] {
      passes.push_back(values.read()[0]);
      return passes.size() == 5;
    });
    CHECK_WORDS(passes, {4, 8, 10, 10, 10});
    CHECK_WORDS(taken.read(), tabulate(100, [](std::size_t i) { return 2 * (i + 1); }));
  });
}

TEST_CASE("a predicate may resize a loop and a reduction") {
  on_every_rig([](const device_list& devices) {
    const std::vector<std::size_t> sizes{5000, 10, 0, 9000, 9000, 9000, 1, 4097};
    const yoke::buffer<word> values(9000);
    yoke::graph graph;
    const yoke::node add = graph.for_each("add", sizes[0], yoke::update(values), add_index{});
    const auto sum = graph.reduce("sum", sizes[0], word{7}, std::plus<>{}, yoke::read(values), element{});
    words serial(9000);
    std::size_t epoch = 0;
    yoke::executor(devices).run_until(graph, [&] {
      word total = 7;
      for (std::size_t i = 0; i < sizes[epoch]; ++i) total += serial[i] += i + 1;
      CHECK(sum.get() == total);
      if (++epoch == sizes.size()) return true;
      add.resize(sizes[epoch]);
      yoke::node(sum).resize(sizes[epoch]);
      return false;
    });
    CHECK_WORDS(values.read(), serial);
  });
}

TEST_CASE("bodies on any device may run another graph on the same executor") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    const stencil inner({200, 2});
    std::atomic<std::size_t> runs = 0;
    yoke::graph outer;
    outer.for_chunks("outer", 6,
                     observer{[&](const chunk_facts& /*chunk*/) { runs += executor.run(inner.graph).epochs(); }});
    outer.host_task("outer", [&] { runs += executor.run_async(inner.graph).wait().epochs(); });
    executor.run(outer, 2);
    CHECK(runs >= 4);
    CHECK_WORDS(inner.u.read(), inner.expected(runs));
  });
}

TEST_CASE("runs that share nothing go on side by side") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    const stencil first({300, 2});
    const stencil second({200, 3});
    std::latch both(2);
    const auto meeting_after_one_epoch = [&] {
      return [&, epochs = 0]() mutable {
        if (++epochs == 1) both.arrive_and_wait();
        return epochs == 5;
      };
    };
    const yoke::run_handle background = executor.run_until_async(first.graph, meeting_after_one_epoch());
    executor.run_until(second.graph, meeting_after_one_epoch());
    CHECK_WORDS(first.u.read(), first.expected(5));
    CHECK_WORDS(second.u.read(), second.expected(5));
    CHECK(background.wait().epochs() == 5);
  });
}

TEST_CASE("a stop from another thread ends the run once the items in flight have, and the next run works") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    std::stop_source stop;
    std::latch started(1);
    std::latch asked(1);
    bool ended = false;
    bool went_on = false;
    yoke::graph graph;
    const yoke::node blocked = graph.task("blocked", observer{[&](const chunk_facts& /*chunk*/) {
                                            started.count_down();
                                            asked.wait();
                                            ended = true;
                                          }});
    blocked.precede(graph.host_task("later", [&] { went_on = true; }));
    const std::jthread canceller([&] {
      started.wait();
      stop.request_stop();
      asked.count_down();
    });
    const yoke::report report = executor.run(graph, 100, stop.get_token());
    CHECK((report.stopped() && report.epochs() == 0));
    CHECK((ended && !went_on));

    const stencil healthy({300, 2});
    CHECK_FALSE(executor.run(healthy.graph, 2).stopped());
    CHECK_WORDS(healthy.u.read(), healthy.expected(2));
  });
}

}  // namespace conformance
