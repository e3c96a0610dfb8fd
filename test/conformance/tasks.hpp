#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "bodies.hpp"
#include "chunk_bodies.hpp"
#include "platform.hpp"

// The kinds of task, their sizes and their order.
namespace conformance {

struct add_all {
  YOKE_HD void operator()(yoke::range /*indices*/, input values, output total) const {
    for (const word value : values) total[0] += value;
  }
};

TEST_CASE("each index runs once, with none, one, or fewer than there are devices") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    for (const std::size_t n : {0, 1, 2, 4, 257, 4099}) {
      CAPTURE(n);
      const yoke::buffer<word> values(n + 2);
      yoke::graph graph;
      graph.for_each("add", n, yoke::update(values), add_index{});
      executor.run(graph, 3);
      CHECK_WORDS(values.read(), tabulate(n + 2, [&](std::size_t i) { return i < n ? 3 * (i + 1) : 0; }));
    }
  });
}

TEST_CASE("chunks tile the indices, beyond 2^32 too, and none is empty") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    for (const std::size_t n : {std::size_t{0}, std::size_t{1}, std::size_t{3}, (std::size_t{1} << 33) + 5}) {
      std::mutex mutex;
      std::vector<chunk_facts> chunks;
      yoke::graph graph;
      graph.for_chunks("tile", n, observer{[&](const chunk_facts& chunk) {
                         const std::scoped_lock lock(mutex);
                         chunks.push_back(chunk);
                       }});
      executor.run(graph);
      std::ranges::sort(chunks, {}, [](const chunk_facts& chunk) { return chunk.indices.begin; });
      std::size_t next = 0;
      for (const chunk_facts& chunk : chunks) {
        REQUIRE(chunk.indices == yoke::range{next, next + chunk.size});
        REQUIRE(chunk.size > 0);
        REQUIRE(chunk.device < devices.size());
        next += chunk.size;
      }
      CHECK(next == n);
    }
  });
}

TEST_CASE("chunks with equal device and lane never overlap, even those of different tasks") {
  on_every_rig([](const device_list& devices) {
    std::mutex mutex;
    std::set<std::pair<std::size_t, std::size_t>> occupied;
    std::size_t overlaps = 0;
    const observer occupy{[&](const chunk_facts& chunk) {
      std::unique_lock lock(mutex);
      overlaps += occupied.emplace(chunk.device, chunk.lane).second ? 0 : 1;
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
      occupied.erase({chunk.device, chunk.lane});
    }};
    yoke::graph graph;
    for (int copy = 0; copy < 3; ++copy) graph.for_chunks("occupy", 1000, occupy);
    yoke::executor(devices).run(graph, 3);
    CHECK(overlaps == 0);
  });
}

TEST_CASE("a task and a host task see whole buffers, and write scalars") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(100);
    const yoke::scalar<word> total(1);
    const yoke::scalar<word> last(0);
    yoke::graph graph;
    graph.for_each("add", 100, yoke::update(values), add_index{});
    graph.task("total", yoke::read(values), yoke::update(total), chunked<add_all>{});
    graph.host_task("last", yoke::read(values), yoke::read(total), yoke::overwrite(last),
                    [](input all, word sum, output result) { result[0] = *(all.end() - 1) + sum; });
    yoke::executor(devices).run(graph, 2);
    CHECK(total.get() == 1 + 3 * 5050);
    CHECK(last.get() == 200 + total.get());
  });
}

TEST_CASE("conflicting accesses take effect in the order added") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(2000);
    const yoke::buffer<word> before(2000);
    const yoke::buffer<word> after(2000);
    yoke::graph graph;
    graph.for_each("copy", 2000, yoke::read(values), yoke::overwrite(before), scale{});
    graph.for_each("add", 2000, yoke::update(values), add_index{});
    graph.for_each("copy", 2000, yoke::read(values), yoke::overwrite(after), scale{});
    graph.for_each("scale", 2000, yoke::read(after), yoke::overwrite(values), scale{10});
    yoke::executor(devices).run(graph, 2);
    CHECK_WORDS(before.read(), tabulate(2000, [](std::size_t i) { return 10 * (i + 1); }));
    CHECK_WORDS(after.read(), tabulate(2000, [](std::size_t i) { return 11 * (i + 1); }));
  });
}

TEST_CASE("precede makes all of one task end before any of another starts") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t n = 1000;
    std::atomic<std::size_t> finished = 0;
    std::atomic<std::size_t> started_in_time = 0;
    yoke::graph graph;
    auto second = graph.for_chunks("second", n, observer{[&](const chunk_facts& chunk) {
                                     if (finished == n) started_in_time += chunk.size;
                                   }});
    auto first = graph.for_chunks("first", n, observer{[&](const chunk_facts& chunk) { finished += chunk.size; }});
    first.precede(second);
    first.precede(second);
    yoke::executor(devices).run(graph);
    CHECK(started_in_time == n);
  });
}

TEST_CASE("precede against the data's order is a cycle that names its tasks") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(10);
    const std::string message = error_from([&] {
      yoke::graph graph;
      auto writer = graph.for_each("writer", 10, yoke::update(values), add_index{});
      yoke::node reader = graph.reduce("reader", 10, word{0}, std::plus<>{}, yoke::read(values), element{});
      reader.precede(writer);
      yoke::executor(devices).run(graph);
    });
    CHECK_MENTIONS(message, "writer");
    CHECK_MENTIONS(message, "reader");
  });
}

}  // namespace conformance
