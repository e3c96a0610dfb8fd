// Unsplit tasks in virtual time: where they go, what is learnt about them, and when they are fused.
#include <yoke/detail/observe/profile_format.hpp>
#include <yoke/detail/runtime/scenario_simulation.hpp>

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

using namespace yoke::detail;
using doctest::Approx;

TEST_SUITE_BEGIN("placement");

namespace {

/// GPUs of these speeds, and a graph in which each task writes a buffer of its own.
struct workflow : scenario {
  explicit workflow(const std::vector<double>& speeds) : scenario{"test", 100, 1, {}, {}, {}, 0} {
    for (const double speed : speeds)
      devices.push_back({"gpu", {{{0, speed}}}, {{std::size_t{1} << 34U, 12e9}}, 8e-6, 1e-6});
  }

  std::size_t add(double seconds, std::vector<std::size_t> after = {}, std::size_t bytes = 8) {
    const std::size_t id = tasks.size();
    buffers.push_back({"out", bytes});
    tasks.push_back({"task " + std::to_string(id), seconds, std::move(after), {id}, {1.0}, 0, 1, {}, false});
    return id;
  }

  std::size_t add_chain(int length, double seconds, std::vector<std::size_t> after = {}, std::size_t bytes = 8) {
    for (int i = 0; i < length; ++i) after = {add(seconds, after, bytes)};
    return after.front();
  }
};

struct replay : scenario_simulation {
  explicit replay(const scenario& truth)
      : scenario_simulation(truth, make_strategy(yoke::policies::adaptive{}, truth.devices.size())) {}

  /// The length of the last.
  double after_epochs(int count) {
    while (--count > 0) run_epoch();
    return run_epoch();
  }

  std::size_t in_an_epoch(action what) {
    std::size_t count = 0;
    on_completion = [&](const auto& ended) { count += ended.done->step().what == what ? 1 : 0; };
    run_epoch();
    on_completion = nullptr;
    return count;
  }
};

}  // namespace

TEST_CASE("the critical path goes first, on the fast device, wherever it stands in the graph") {
  workflow graph({1, 4});
  for (int i = 0; i < 10; ++i) graph.add(0.01);
  graph.add_chain(10, 0.04);
  CHECK(replay(graph).after_epochs(8) == Approx(0.1).epsilon(0.01).scale(0));
}

TEST_CASE("each task goes to the device that suits it") {
  workflow graph({1, 1});
  for (const auto& affinity : {std::vector{1.0, 5.0}, std::vector{5.0, 1.0}})
    graph.tasks[graph.add(0.05)].affinity = affinity;
  CHECK(replay(graph).after_epochs(5) == Approx(0.01).epsilon(0.01).scale(0));
}

TEST_CASE("chains with large results stay on their devices") {
  workflow graph({1, 1.1});
  for (int chain = 0; chain < 2; ++chain) graph.add_chain(10, 0.001, {}, 100'000'000);
  replay run(graph);
  CHECK(run.after_epochs(20) == Approx(0.01).epsilon(0.01).scale(0));
  CHECK(run.in_an_epoch(action::upload) == 0);
}

TEST_CASE("a chain on a GPU does not wait for the host between its tasks") {
  workflow graph({1});
  graph.add_chain(200, 19e-6);
  CHECK(replay(graph).after_epochs(5) == Approx(200 * 20e-6).epsilon(0.02).scale(0));
}

TEST_CASE("stealing covers a device that slows down, and the plan follows it down and up again") {
  workflow graph({1, 1});
  for (int i = 0; i < 200; ++i) graph.add(0.001);
  graph.devices[0].speed.steps = {{0, 1}, {1.0, 0.1}, {3.0, 1}};
  replay run(graph);
  while (run.seconds() < 0.95) run.run_epoch();
  while (run.seconds() < 2.8) CHECK(run.run_epoch() < 1.06 * 0.2 / 1.1);
  CHECK(run.after_epochs(6) == Approx(0.1).epsilon(0.02).scale(0));
}

TEST_CASE("a device that was too slow to use is tried again") {
  workflow graph({1, 1});
  graph.add_chain(20, 0.001);
  graph.devices[1].speed.steps = {{0, 0.2}, {1.0, 4}};
  replay run(graph);
  CHECK(run.after_epochs(20) < 0.025);
  CHECK(run.after_epochs(200) < 0.01);
}

TEST_CASE("tiny tasks are fused, and come apart when they grow") {
  workflow graph({1});
  graph.add_chain(100, 1e-6);
  graph.devices[0].speed.steps = {{0, 1}, {0.01, 0.01}};
  replay run(graph);
  CHECK(run.in_an_epoch(action::run) == 100);
  run.after_epochs(3);
  CHECK(run.in_an_epoch(action::run) <= 4);
  while (run.seconds() < 0.01) run.run_epoch();
  run.after_epochs(3);
  CHECK(run.in_an_epoch(action::run) == 100);
}

TEST_CASE("clusters stay whole on a device that is slower than the one that timed their tasks") {
  workflow graph({1, 0.1});
  for (int i = 0; i < 1000; ++i) graph.add(2e-6);
  replay run(graph);
  run.after_epochs(10);
  for (int epoch = 0; epoch < 30; ++epoch) CHECK(run.in_an_epoch(action::run) < 50);
}

TEST_CASE("fusing holds up no large task") {
  workflow graph({1, 1});
  const std::size_t large = graph.add(0.01);
  graph.add_chain(20, 1e-6, {large});
  graph.add(0.01, {graph.add_chain(20, 1e-6)});
  replay run(graph);
  CHECK(run.after_epochs(10) == Approx(0.01).epsilon(0.02).scale(0));
  CHECK(run.in_an_epoch(action::run) == 4);
}

TEST_CASE("with a saved profile, the first epoch follows a good plan") {
  workflow graph({1, 4});
  for (int i = 0; i < 10; ++i) graph.add(0.01);
  graph.add_chain(10, 0.04);
  replay earlier(graph);
  const double settled = earlier.after_epochs(8);
  const auto saved = profile_to_json(earlier.table(), earlier.learnt(), "a CPU");
  replay later(graph);
  later.learnt() = loaded_profile(json_field(saved, "saved"), later.table(), "a CPU").learnt;
  CHECK(later.run_epoch() < 1.1 * settled);
  CHECK(replay(graph).run_epoch() > 1.1 * settled);
}

TEST_CASE("a resized task starts from the split that it had learnt") {
  scenario truth{"test", 100, 4'000'000, workflow({1, 4}).devices, {}, {{"work", 20e-9, {}, {}, {1.0}, 0, 1, {}}}, 0};
  replay run(truth);
  run.after_epochs(5);
  run.tasks().front().size = 1'000'000;
  CHECK(run.run_epoch() == Approx(0.004).epsilon(0.03).scale(0));
  CHECK(static_cast<double>(run.context().layout.groups.front().shares[1].size()) == Approx(800'000).epsilon(0.01));
}

TEST_SUITE_END();
