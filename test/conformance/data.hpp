#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "bodies.hpp"
#include "platform.hpp"

// Buffers and scalars: where their data is current, and when.
namespace conformance {

TEST_CASE("a new buffer is zero on every device, and copies of its handle share it") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(3000);
    yoke::graph graph;
    graph.for_each("add", values.rows(), yoke::update(yoke::buffer<word>(values)), add_index{});
    yoke::executor(devices).run(graph);
    CHECK_WORDS(values.read(), tabulate(3000, [](std::size_t i) { return i + 1; }));
  });
}

TEST_CASE("write() replaces the devices' copies, and read() keeps them right") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(3000);
    yoke::graph graph;
    graph.for_each("add", values.rows(), yoke::update(values), add_index{});
    yoke::executor executor(devices);
    executor.run(graph);
    CHECK(values.read().back() == 3000);
    executor.run(graph);
    for (word& value : values.write()) value *= 10;
    executor.run(graph);
    CHECK_WORDS(values.read(), tabulate(3000, [](std::size_t i) { return 21 * (i + 1); }));
  });
}

TEST_CASE("data stays on its device between runs") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer values(noise(3000));
    yoke::graph graph;
    graph.for_each("add", values.rows(), yoke::update(values), add_index{});
    yoke::executor executor(device_list{devices.back()});
    executor.run(graph);
    const yoke::device_report again = executor.run(graph).devices().front();
    CHECK(again.bytes_in + again.bytes_out == 0);
  });
}

TEST_CASE("swap_contents exchanges buffers between epochs") {
  on_every_rig([](const device_list& devices) {
    const yoke::shape size{500, 7};
    const stencil grids(size);
    yoke::graph graph;
    graph.for_each("blur", size, yoke::read(grids.u, yoke::halo(1)), yoke::overwrite(grids.v), blur{});
    std::size_t epochs = 0;
    yoke::executor(devices).run_until(graph, [&] {
      yoke::swap_contents(grids.u, grids.v);
      return ++epochs == 6;
    });
    CHECK_WORDS(grids.u.read(), grids.expected(3));
  });
}

TEST_CASE("borrowed memory is read when a run starts, and current when it returns") {
  on_every_rig([](const device_list& devices) {
    words source = noise(3000);
    words target(3000);
    yoke::graph graph;
    graph.for_each("triple", 3000, yoke::read(yoke::borrow(std::span<const word>(source))),
                   yoke::overwrite(yoke::borrow(std::span(target))), scale{3});
    yoke::executor executor(devices);
    for (int run = 0; run < 2; ++run) {
      executor.run(graph, 2);
      CHECK_WORDS(target, tabulate(3000, [&](std::size_t i) { return 3 * source[i]; }));
      std::ranges::reverse(source);
    }
  });
}

TEST_CASE("borrowed constants are never written back") {
  static constexpr std::array<word, 4> constants{1, 2, 3, 4};  // In a page that cannot be written.
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> doubled(4);
    yoke::graph graph;
    graph.for_each("double", 4, yoke::read(yoke::borrow(constants)), yoke::overwrite(doubled), scale{2});
    yoke::executor(devices).run(graph, 2);
    CHECK_WORDS(doubled.read(), {2, 4, 6, 8});
  });
}

TEST_CASE("a buffer moves between executors, and outlives them") {
  on_every_rig([](const device_list& devices) {
    stencil grids({500, 7});
    {
      yoke::executor all(devices);
      yoke::executor last(device_list{devices.back()});
      for (yoke::executor* executor : {&all, &last, &all}) executor->run(grids.graph);
    }
    yoke::executor(devices).run(grids.graph);
    CHECK_WORDS(grids.u.read(), grids.expected(4));
  });
}

TEST_CASE("a body gets scalars by value, and the epoch counts across runs") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(1000);
    const yoke::scalar<word> amount(100);
    yoke::graph graph;
    graph.for_each("add", 1000, yoke::read(amount), yoke::read(graph.epoch()), yoke::update(values), add_values{});
    yoke::executor(devices).run(graph, 3);
    CHECK(graph.epoch().get() == 3);
    amount.set(1000);
    yoke::executor(devices).run(graph, 2);
    CHECK_WORDS(values.read(), words(1000, 3 * 100 + 2 * 1000 + (0 + 1 + 2 + 3 + 4)));
  });
}

}  // namespace conformance
