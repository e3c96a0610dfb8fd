#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <stop_token>
#include <utility>
#include <vector>

#include "bodies.hpp"
#include "chunk_bodies.hpp"
#include "platform.hpp"

// Replayed epochs and passes keep every promise of the dynamic path.
namespace conformance {

struct next_factor {
  YOKE_HD void operator()(word sum, std::size_t epoch, output factor) const { factor[0] = 3 * factor[0] + sum + epoch; }
};

struct count_down {
  YOKE_HD void operator()(output left, yoke::view<bool> goes_on) const { goes_on[0] = --left[0] > 0; }
};

struct tenth {
  YOKE_HD float operator()(std::size_t i, input values) const { return 0.1F * static_cast<float>(values[i] % 1000); }
};

/// Like a solver: a halo, a reduction, arithmetic on its result, and an update by that.
struct iteration {
  static constexpr std::size_t rows = 60;

  yoke::buffer<word> u{noise(rows)};
  yoke::buffer<word> v{rows};
  yoke::scalar<word> factor{1};
  yoke::graph graph;
  yoke::node spread =
      graph.for_each("blur", yoke::shape{rows, 1}, yoke::read(u, yoke::halo(1)), yoke::overwrite(v), blur{});
  yoke::scalar<word> sum = graph.reduce("sum", rows, word{0}, std::plus<>{}, yoke::read(v), element{});

  // The same in plain loops.
  words expected = noise(rows);
  word expected_factor = 1;
  word expected_sum = 0;
  std::size_t epoch = 0;

  iteration() {
    graph.scalar_task("factor", yoke::read(sum), yoke::read(graph.epoch()), yoke::update(factor), next_factor{});
    graph.for_each("step", rows, yoke::read(sum), yoke::read(factor), yoke::update(u), add_values{});
  }

  void expect(std::size_t epochs) {
    for (; epochs > 0; --epochs) {
      const words blurred_once = blurred(expected, 1, 1);
      expected_sum = std::accumulate(blurred_once.begin(), blurred_once.end(), word{0});
      expected_factor = 3 * expected_factor + expected_sum + epoch++;
      for (word& each : expected) each += expected_sum + expected_factor;
    }
  }

  void check() const {
    CHECK(factor.get() == expected_factor);
    CHECK(sum.get() == expected_sum);
    CHECK_WORDS(u.read(), expected);
  }
};

TEST_CASE("epochs are replayed however they are called for, and after the host has written") {
  on_every_rig([](const device_list& devices) {
    iteration work;
    yoke::executor executor(devices, replay_evenly{});
    const yoke::report at_once = executor.run(work.graph, 16);
    CHECK((at_once.epochs() == 16 && at_once.replayed_epochs() == 16 - dynamic_epochs));
    std::size_t indices = 0;
    for (const yoke::device_report& each : at_once.devices()) indices += each.indices;
    CHECK(indices == 16 * 3 * iteration::rows);
    work.expect(16);
    work.check();

    for (std::size_t row = 0; row < 3; ++row) {
      work.u.write()[row] = work.expected[row] = 7;
      work.factor.set(work.expected_factor = row);
      CHECK(executor.run(work.graph).replayed_epochs() == 1);
      work.expect(1);
    }
    const auto is_done = [&] {
      work.expect(1);
      CHECK(work.sum.get() == work.expected_sum);
      return work.epoch == 23;
    };
    CHECK(executor.run_until(work.graph, is_done).replayed_epochs() == 4);
    work.check();
    CHECK(work.graph.epoch().get() == 23);
  });
}

TEST_CASE("buffers that change places between epochs are replayed, and a new size is obeyed") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> from(30, 3);
    std::ranges::copy(noise(90), from.write().begin());
    const yoke::buffer<word> to(30, 3);
    yoke::graph graph;
    const yoke::node task =
        graph.for_each("blur", yoke::shape{30, 3}, yoke::read(from, yoke::halo(1)), yoke::overwrite(to), blur{});
    yoke::executor executor(devices, replay_evenly{});
    std::size_t epochs = 0;
    const auto is_done = [&] {
      yoke::swap_contents(from, to);
      return ++epochs == 10;
    };
    CHECK(executor.run_until(graph, is_done).replayed_epochs() == 10 - dynamic_epochs);
    CHECK_WORDS(from.read(), blurred(noise(90), 3, 10));

    task.resize(10);
    CHECK(executor.run(graph, 5).replayed_epochs() == 5 - dynamic_epochs);
    words expected = blurred(noise(90), 3, 9);
    std::copy_n(blurred(noise(90), 3, 11).begin(), 30, expected.begin());
    CHECK_WORDS(to.read(), expected);
  });
}

TEST_CASE("the passes of a loop are replayed within one epoch, and end when its flag says so") {
  on_every_rig([](const device_list& devices) {
    iteration work;
    const yoke::scalar<word> left(14);
    const yoke::scalar<bool> goes_on(true);
    work.graph.scalar_task("count", yoke::update(left), yoke::overwrite(goes_on), count_down{});
    yoke::graph outer;
    outer.repeat_while("solve", goes_on, 1000, work.graph);
    CHECK(yoke::executor(devices, replay_evenly{}).run(outer).replayed_passes() == 14 - dynamic_epochs);
    work.expect(14);
    work.check();
  });
}

TEST_CASE("so are those of a loop without a flag") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(40);
    yoke::graph pass;
    pass.for_each("add", 40, yoke::update(values), add_index{});
    yoke::graph counted;
    counted.repeat("passes", 20, pass);
    CHECK(yoke::executor(devices, replay_evenly{}).run(counted).replayed_passes() == 20 - dynamic_epochs);
    CHECK_WORDS(values.read(), tabulate(40, [](std::size_t i) { return 20 * (i + 1); }));
  });
}

TEST_CASE("a replayed reduction has the bits of a dynamic one") {
  on_every_rig([](const device_list& devices) {
    for (const std::size_t size : {1U, 9U, 777U, 4099U}) {
      CAPTURE(size);
      yoke::graph graph;
      const auto sum = graph.reduce("sum", size, 0.5F, std::plus<>{}, yoke::read(yoke::buffer(noise(size))), tenth{});
      yoke::executor executor(devices, replay_evenly{});
      executor.run(graph);
      const float first = sum.get();
      CHECK(executor.run(graph, dynamic_epochs + 1).replayed_epochs() == 2);
      CHECK(sum.get() == first);
    }
  });
}

TEST_CASE("what a body throws in a replayed epoch comes out, after the epochs before it") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(50);
    std::atomic<std::size_t> calls = 0;
    yoke::graph graph;
    const yoke::node count = graph.for_chunks("count", 1, observer{[&](const chunk_facts& /*chunk*/) {
                                                if (++calls == 12) throw std::domain_error("the twelfth");
                                              }});
    count.precede(graph.for_each("add", 50, yoke::update(values), add_index{}));
    yoke::executor executor(devices, replay_evenly{});
    CHECK_THROWS_WITH_AS(executor.run(graph, 40), "the twelfth", std::domain_error);
    CHECK((calls == 12 && graph.epoch().get() == 11));
    CHECK(executor.run(graph, 4).epochs() == 4);
    CHECK_WORDS(values.read(), tabulate(50, [](std::size_t i) { return 15 * (i + 1); }));
  });
}

TEST_CASE("a stop ends a replayed run within the epoch in which it is asked for") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(50);
    std::stop_source stop;
    std::atomic<std::size_t> calls = 0;
    yoke::graph graph;
    const yoke::node count = graph.for_chunks("count", 1, observer{[&](const chunk_facts& /*chunk*/) {
                                                if (++calls == 12) stop.request_stop();
                                              }});
    count.precede(graph.for_each("add", 50, yoke::update(values), add_index{}));
    const yoke::report made = yoke::executor(devices, replay_evenly{}).run(graph, 40, stop.get_token());
    CHECK((made.stopped() && calls == 12 && (made.epochs() == 11 || made.epochs() == 12)));
    CHECK_WORDS(values.read(), tabulate(50, [&](std::size_t i) { return made.epochs() * (i + 1); }));
  });
}

TEST_CASE("tasks keep their order in a replay that follows a stopped epoch") {
  std::stop_source stop;
  std::vector<int> ran;
  yoke::graph graph;
  yoke::node last = graph.host_task("first", [&] { ran = {}; });
  for (int i = 0; i < 6; ++i) {
    const yoke::node next = graph.host_task("next", [&, i] {
      ran.push_back(i);
      if (i == 2 && graph.epoch().get() == dynamic_epochs - 1) stop.request_stop();
    });
    std::exchange(last, next).precede(next);
  }
  yoke::executor executor({yoke::host_device(1)}, replay_evenly{});
  CHECK(executor.run(graph, 10, stop.get_token()).epochs() == dynamic_epochs - 1);
  CHECK(executor.run(graph, 3).replayed_epochs() == 2);
  CHECK(ran == std::vector{0, 1, 2, 3, 4, 5});
}

TEST_CASE("an observer hears of every replayed epoch, and sees its data unless it only watches") {
  struct listener final : yoke::observer {
    std::function<void(std::size_t)> look;
    std::size_t heard = 0;

    [[nodiscard]] bool only_watches() const noexcept override { return !look; }
    void on_epoch(const yoke::run_progress& now) override {
      CHECK(now.epochs == ++heard);
      if (look) look(heard);
    }
  };
  on_every_rig([](const device_list& devices) {
    for (const bool looks : {false, true}) {
      const yoke::buffer<word> values(20);
      yoke::graph graph;
      graph.for_each("add", 20, yoke::update(values), add_index{});
      const auto told = std::make_shared<listener>();
      if (looks) told->look = [&](std::size_t epochs) { CHECK(values.read()[19] == 20 * epochs); };
      yoke::executor executor(devices, replay_evenly{});
      executor.attach(told);
      CHECK(executor.run(graph, 14).replayed_epochs() == 14 - dynamic_epochs);
      CHECK(told->heard == 14);
    }
  });
}

TEST_CASE("a scalar task refuses a buffer") {
  yoke::graph graph;
  const yoke::scalar<word> one(1);
  CHECK_THROWS_WITH_AS(graph.scalar_task("bad", yoke::read(one), yoke::read(graph.epoch()),
                                         yoke::update(yoke::buffer<word>(2)), next_factor{}),
                       doctest::Contains("takes only scalars, and buffer 3 (2 rows) is none"), yoke::error);
}

}  // namespace conformance
