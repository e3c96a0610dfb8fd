#include <yoke/detail/control/replay_governor.hpp>
#include <yoke/detail/process/leave_core.hpp>
#include <yoke/detail/util/fixed_divisor.hpp>
#include <yoke/simulator.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>
#include <sched.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <utility>

TEST_SUITE_BEGIN("replay");

namespace {

using yoke::detail::replay_governor;

/// Plays windows until the governor wants a dynamic pass, or `most` have gone by. Returns the passes.
std::size_t replay(replay_governor& governor, double pass_seconds, std::size_t most, bool has_rivals = false) {
  std::size_t passes = 0;
  while (governor.is_due() && passes < most) {
    const std::size_t next = governor.window_passes();
    governor.observe_window(next, static_cast<double>(next) * pass_seconds, has_rivals);
    passes += next;
  }
  return passes;
}

/// Returns how many dynamic passes it takes.
std::size_t settle(replay_governor& governor, double pass_seconds) {
  std::size_t passes = 0;
  for (; !governor.is_due(); ++passes) governor.observe_dynamic(pass_seconds, false);
  return passes;
}

struct costless_body {
  template <class... Arguments>
  double operator()(const Arguments&... /*unused*/) const {
    return 0;
  }
};

/// A sweep with a halo, and a sum.
yoke::graph sweeps() {
  const yoke::buffer<float> u(4096, 64);
  const yoke::buffer<float> v(4096, 64);
  yoke::graph graph;
  graph.for_each("step", 4096, yoke::read(u, yoke::halo(1)), yoke::overwrite(v), costless_body{});
  graph.for_each("step", 4096, yoke::read(v, yoke::halo(1)), yoke::overwrite(u), costless_body{});
  graph.reduce("step", 4096, 0.0, std::plus<>{}, yoke::read(u), costless_body{});
  return graph;
}

}  // namespace

TEST_CASE("replay that is slower than the dynamic path ends, and is tried ever more rarely") {
  replay_governor governor;
  for (const std::size_t wait : {3U, 12U, 48U}) {
    CHECK(settle(governor, 100e-6) >= wait);
    CHECK(replay(governor, 120e-6, 1000) < 100);
  }
}

TEST_CASE("replay that loses by much is tried so seldom that it costs 1% of the time") {
  replay_governor governor;
  settle(governor, 100e-6);
  const auto lost_passes = 0.5 * static_cast<double>(replay(governor, 150e-6, 1000));
  CHECK(static_cast<double>(settle(governor, 100e-6)) == doctest::Approx(100 * lost_passes).epsilon(0.01));
}

TEST_CASE("faster replay goes on in windows of a few milliseconds, with a rare dynamic pass if there are rivals") {
  replay_governor governor;
  settle(governor, 100e-6);
  CHECK(replay(governor, 50e-6, 100'000) >= 100'000);
  CHECK(governor.window_passes() <= 160);
  replay(governor, 50e-6, 100'000, true);
  CHECK(settle(governor, 100e-6) == 1);
  CHECK(replay(governor, 50e-6, 100'000, true) >= 1600);
}

TEST_CASE("two windows that stray from the last sample bring the next one forward") {
  replay_governor governor;
  settle(governor, 1e-3);
  replay(governor, 100e-6, 5000);
  while (!governor.samples(1)) governor.observe_window(1, 100e-6, false);
  governor.observe_window(1, 100e-6, false);
  governor.observe_window(1, 200e-6, false);
  CHECK_FALSE(governor.samples(1));
  governor.observe_window(1, 200e-6, false);
  CHECK(governor.samples(1));
}

TEST_CASE("short tasks are replayed, and long ones are left to stealing") {
  for (const auto& [seconds, is_replayed] : {std::pair(100e-6, true), std::pair(50e-3, false)}) {
    yoke::simulator host({.gpus = {{}, {}}});
    host.cost("step", seconds);
    CHECK((host.run(sweeps(), 100).replayed_epochs() > 80) == is_replayed);
  }
  yoke::simulator host({.gpus = {{}}}, yoke::policies::adaptive{{.replay = false}});
  CHECK(host.run(sweeps(), 100).replayed_epochs() == 0);
}

TEST_CASE("the split is found inside one long loop") {
  yoke::graph outer;
  outer.repeat("passes", 2000, sweeps());
  yoke::simulator host({.gpus = {{}, {.speed = 0.25}}, .peer_gb_s = 25});
  host.cost("step", 500e-6);
  const yoke::report made = host.run(outer);
  CHECK(made.replayed_passes() > 1900);
  CHECK(made.devices()[0].share == doctest::Approx(0.8).epsilon(0.01));
  CHECK(made.seconds() < 1.05 * 2000 * 3 * 500e-6 / 1.25);
}

TEST_CASE("a replayed report has the counts and the busy time of a dynamic one") {
  const auto run = [](bool replays) {
    yoke::simulator host({.gpus = {{}, {}}},
                         yoke::policies::adaptive{{.steal = false, .retune = false, .replay = replays}});
    host.cost("step", 200e-6);
    const yoke::graph graph = sweeps();
    host.run(graph, 30);
    return host.run(graph, 200);
  };
  const yoke::report dynamic = run(false);
  const yoke::report replayed = run(true);
  REQUIRE(replayed.replayed_epochs() == 200);
  CHECK(replayed.devices()[1].indices == dynamic.devices()[1].indices);
  CHECK(replayed.devices()[1].bytes_in == dynamic.devices()[1].bytes_in);
  CHECK(replayed.devices()[1].busy_seconds ==
        doctest::Approx(dynamic.devices()[1].busy_seconds).scale(0).epsilon(0.05));
  CHECK(replayed.devices()[1].busy_seconds < replayed.seconds());
}

TEST_CASE("sums that the CPU adds for a GPU are replayed too") {
  const yoke::buffer<double> sums(4);
  yoke::graph graph;
  graph.task("add", yoke::accumulate(sums), [](yoke::host_chunk /*chunk*/, yoke::accumulator<double> /*to*/) {})
      .only_on({1});
  graph.for_each("use", 100, yoke::read(sums, yoke::whole), costless_body{}).only_on({0});
  yoke::simulator host({.gpus = {{}}, .cpu_speed = 1});
  host.run(graph, 10);
  CHECK(host.run(graph, 100).replayed_epochs() == 100);
}

TEST_CASE("a GPU's epoch is timed anew when the host has changed its input") {
  const yoke::scalar<int> amount;
  yoke::graph graph;
  graph.for_each("work", 100, yoke::read(amount), costless_body{});
  yoke::simulator host({.gpus = {{}}});
  host.cost("work", 100e-6);
  host.run(graph, 500);
  host.cost("work", 110e-6);
  amount.set(1);
  const yoke::report made = host.run(graph);
  REQUIRE(made.replayed_epochs() == 1);
  CHECK(made.devices()[0].busy_seconds == doctest::Approx(113e-6).scale(0));
}

TEST_CASE("a reduction that is large enough to prefetch has the bits of one that is not") {
  const yoke::shape cells{1100, 1001};
  const yoke::buffer<double> values(cells.rows, cells.columns);
  double next = 0;
  for (double& each : values.write()) each = 1 / ++next;
  const double* const untracked = values.read().data();
  yoke::graph graph;
  const auto fetched = graph.reduce("view", cells, 0.0, std::plus<>{}, yoke::read(values, yoke::halo(1)),
                                    [](std::size_t i, std::size_t j, yoke::view<const double> in) { return in(i, j); });
  const auto plain = graph.reduce("pointer", cells, 0.0, std::plus<>{},
                                  [=](std::size_t i, std::size_t j) { return untracked[i * cells.columns + j]; });
  yoke::executor({yoke::host_device(2)}).run(graph);
  CHECK(fetched.get() == plain.get());
}

TEST_CASE("a thread leaves its core if it has another, and keeps its affinity") {
  cpu_set_t before;
  REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
  bool has_moved = false;
  for (int attempt = 0; attempt < 100 && !has_moved; ++attempt) {  // Linux may move it back at any time.
    const int core = sched_getcpu();
    yoke::detail::leave_core(core);
    has_moved = sched_getcpu() != core;
  }
  CHECK(has_moved == (CPU_COUNT(&before) > 1));
  cpu_set_t after;
  REQUIRE(sched_getaffinity(0, sizeof after, &after) == 0);
  CHECK(CPU_EQUAL(&before, &after));
}

TEST_CASE_TEMPLATE("a fixed divisor divides exactly", Word, std::uint32_t, std::uint64_t) {
  constexpr Word most = std::numeric_limits<Word>::max() / 2;
  for (const Word by : {Word{1}, Word{2}, Word{3}, Word{7}, Word{641}, Word{1024}, Word{1025}, most / 2 + 1, most}) {
    const yoke::detail::fixed_divisor divisor(by);
    for (const Word number : {Word{0}, by - 1, by, most / by * by - 1, most / by * by, most})
      CHECK(divisor.quotient(number) == number / by);
  }
}

TEST_SUITE_END();
