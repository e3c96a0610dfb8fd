#pragma once

#include <atomic>
#include <cfenv>
#include <cstddef>
#include <functional>
#include <sstream>
#include <string>
#include <thread>

#include "bodies.hpp"
#include "chunk_bodies.hpp"
#include "platform.hpp"

// Runs, their predicates and reports, and what an exception leaves behind.
namespace conformance {

struct own_exception {};

TEST_CASE("a report accounts for every epoch, device and index") {
  on_every_rig([](const device_list& devices) {
    stencil grids({500, 3});
    yoke::executor executor(devices);
    CHECK(executor.run(grids.graph, 0).epochs() == 0);
    const yoke::report report = executor.run(grids.graph, 3);
    CHECK(report.epochs() == 3);
    REQUIRE(report.devices().size() == devices.size());
    std::size_t indices = 0;
    double shares = 0;
    for (const yoke::device_report& device : report.devices()) {
      indices += device.indices;
      shares += device.share;
    }
    CHECK(indices == 3 * 2 * 500);
    CHECK(shares == doctest::Approx(1));
    std::ostringstream printed;
    printed << report;
    CHECK_MENTIONS(printed.str(), devices.back().name());
  });
}

TEST_CASE("a predicate runs after each epoch, and may read and write buffers and scalars") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(1000);
    const yoke::scalar<word> amount(1);
    yoke::graph graph;
    graph.for_each("add", 1000, yoke::read(amount), yoke::read(amount), yoke::update(values), add_values{});
    const auto sum = graph.reduce("sum", 1000, word{0}, std::plus<>{}, yoke::read(values), element{});
    words sums;
    const yoke::report report = yoke::executor(devices).run_until(graph, [&] {
      sums.push_back(sum.get());
      amount.set(values.read().front());
      values.write().back() = 0;
      return sums.size() == 3;
    });
    CHECK(report.epochs() == 3);
    CHECK_WORDS(sums, {1000 * 2, 999 * 6 + 4, 999 * 18 + 12});
  });
}

TEST_CASE("an exception comes out of run as it is, and the next run works") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    const observer throw_midway{[](const chunk_facts& chunk) {
      if (chunk.indices.begin <= 250 && 250 < chunk.indices.end) throw own_exception{};
    }};
    stencil in_chunk({500, 3});
    in_chunk.graph.for_chunks("throw", 500, yoke::read(in_chunk.v), throw_midway);
    stencil in_host_task({500, 3});
    in_host_task.graph.host_task("throw", [] { throw own_exception{}; });
    stencil healthy({500, 3});

    CHECK_THROWS_AS(executor.run(in_chunk.graph, 2), own_exception);
    CHECK_THROWS_AS(executor.run(in_host_task.graph, 2), own_exception);
    CHECK_THROWS_AS(executor.run_until(healthy.graph, []() -> bool { throw own_exception{}; }), own_exception);
    executor.run(healthy.graph, 2);
    CHECK_WORDS(healthy.u.read(), healthy.expected(3));
  });
}

TEST_CASE("every device calls its chunks in the caller's floating-point modes, and yoke raises no trap") {
  on_every_rig([](const device_list& devices) {
    std::atomic<int> in_other_modes = 0;
    stencil grids({500, 3});
    grids.graph.for_chunks("look", 500, observer{[&](const chunk_facts& /*chunk*/) {
                             if (std::fegetround() != FE_UPWARD || ::fegetexcept() != FE_INVALID) ++in_other_modes;
                           }});
    yoke::executor executor(devices);
    executor.run(grids.graph);
    CHECK(in_other_modes.exchange(0) > 0);

    std::fenv_t before;
    std::feholdexcept(&before);
    std::fesetround(FE_UPWARD);
    ::feenableexcept(FE_INVALID);
    executor.run(grids.graph, 5);
    std::fesetenv(&before);
    CHECK(in_other_modes == 0);
    CHECK_WORDS(grids.u.read(), grids.expected(6));
  });
}

TEST_CASE("runs on two buffers over one memory see each other's results") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> owner(1000);
    const auto lent = yoke::borrow(owner.write());
    yoke::graph through_owner;
    through_owner.for_each("add", 1000, yoke::update(owner), add_index{});
    yoke::graph through_lent;
    through_lent.for_each("add", 1000, yoke::update(lent), add_index{});
    yoke::executor executor(devices);
    for (int round = 0; round < 2; ++round) {
      const yoke::run_handle first = executor.run_async(through_owner, 2);
      executor.run(through_lent, 3);
    }
    executor.run(through_owner);
    const words expected = tabulate(1000, [](std::size_t i) { return 11 * (i + 1); });
    CHECK_WORDS(lent.read(), expected);
    CHECK_WORDS(owner.read(), expected);
  });
}

TEST_CASE("runs from two threads that share a buffer take turns") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(1000);
    yoke::executor executor(devices);
    const auto add_five_times = [&] {
      yoke::graph graph;
      graph.for_each("add", 1000, yoke::update(values), add_index{});
      for (int run = 0; run < 5; ++run) executor.run(graph);
    };
    std::thread other(add_five_times);
    add_five_times();
    other.join();
    CHECK_WORDS(values.read(), tabulate(1000, [](std::size_t i) { return 10 * (i + 1); }));
  });
}

}  // namespace conformance
