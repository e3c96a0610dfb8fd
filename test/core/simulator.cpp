#include <yoke/profile.hpp>
#include <yoke/simulator.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <stop_token>
#include <utility>
#include <vector>

TEST_SUITE_BEGIN("simulator");

namespace {

using doctest::Contains;

doctest::Approx about(double seconds, double part = 1e-6) { return doctest::Approx(seconds).scale(0).epsilon(part); }

struct add_one {
  void operator()(std::size_t i, yoke::view<float> x) const { x[i] += 1; }
};

/// One task over 4 MB that starts as zeros.
struct stepping {
  static constexpr std::size_t size = 1'000'000;
  yoke::buffer<float> x{size};
  yoke::graph graph;
  yoke::node step = graph.for_each("step", size, yoke::update(x), add_one{});
};

yoke::simulator one_gpu() { return yoke::simulator({.gpus = {{}}}, yoke::policies::even{}); }

}  // namespace

TEST_CASE("a kernel's epoch costs its time, and the host's calls and wake-ups") {
  stepping work;
  yoke::simulator host = one_gpu();
  host.cost("step", 100e-6);
  host.run(work.graph);
  // Waking the stream's thread, an event, the launch, its way to the GPU, its start, the news, and waking the caller.
  CHECK(host.run(work.graph).seconds() == about((5 + 0.7 + 2.5 + 5 + 3 + 100 + 10 + 5) * 1e-6));
}

TEST_CASE("a second card is found to be what it is, whatever its rating") {
  stepping work;
  yoke::simulator host({.gpus = {{}, {.speed = 0.5, .rated_speed = 2}}});
  host.cost("step", 30e-3);
  host.run(work.graph, 10);
  const yoke::report run = host.run(work.graph, 10);
  CHECK(run.seconds() == about(10 * 20e-3, 0.02));
  REQUIRE(run.devices().size() == 2);
  CHECK(run.devices()[1].share == about(1.0 / 3, 0.03));
}

TEST_CASE("a task whose indices are longer than the shortest batch does not stay at one for each item") {
  constexpr std::size_t indices = 90'000;
  for (const std::size_t gpus : {1U, 3U}) {
    yoke::simulator host({.gpus = std::vector<yoke::simulated_gpu>(gpus)});
    const auto run = [&](std::size_t size, double seconds) {
      const yoke::buffer<float> x(size);
      yoke::graph graph;
      graph.for_each("step", size, yoke::update(x), add_one{});
      host.cost("step", seconds);
      return host.run(graph);
    };
    // Its namesakes are too small to tell a fixed cost from a rate.
    run(1, 10e-6);
    run(1, 10e-6);
    const yoke::report large = run(indices, 10);
    for (const yoke::device_report& each : large.devices()) CHECK(each.items < indices / 100);
    CHECK(large.seconds() < 1.01 * 10 / static_cast<double>(gpus));
  }
}

TEST_CASE("a CPU with a speed is the last device, and a host task takes its own time on any") {
  for (const double cpu_speed : {0.0, 0.1}) {
    yoke::graph graph;
    graph.host_task("log", [] {});
    yoke::simulator host({.gpus = {{}}, .cpu_speed = cpu_speed});
    host.cost("log", 1e-3);
    const yoke::report run = host.run(graph, 3);
    CHECK(run.devices().size() == (cpu_speed > 0 ? 2 : 1));
    CHECK(run.seconds() == about(3e-3));
  }
}

TEST_CASE("a reduction's cost counts once, though its join has the same name") {
  stepping work;
  work.graph.reduce("sum", stepping::size, 0.0F, std::plus<>{}, yoke::read(work.x),
                    [](std::size_t i, yoke::view<const float> x) { return x[i]; });
  yoke::simulator host = one_gpu();
  host.cost("sum", 10e-3);
  CHECK(host.run(work.graph).seconds() == about(10e-3, 0.02));
}

TEST_CASE("the host's reads and writes are charged, between epochs and between runs") {
  constexpr double copy = 4e6 / 25e9;
  stepping work;
  yoke::simulator host = one_gpu();
  host.run(work.graph);
  const double plain = host.run(work.graph).seconds();
  static_cast<void>(work.x.read());
  const double reading = host.run(work.graph).seconds() - plain;
  CHECK((reading > copy && reading < copy + 100e-6));

  int epochs = 0;
  const auto rewrite = [&] {
    static_cast<void>(work.x.write());
    return ++epochs == 10;
  };
  CHECK(host.run_until(work.graph, rewrite).seconds() > 10 * plain + 19 * copy);
}

TEST_CASE("peer links keep halos off the host") {
  const auto epoch_seconds = [](double peer_gb_s) {
    const yoke::buffer<float> a(1000, 100'000);
    const yoke::buffer<float> b(1000, 100'000);
    yoke::graph graph;
    const auto nothing = [](std::size_t /*i*/, yoke::view<const float> /*from*/, yoke::view<float> /*to*/) {};
    graph.for_each("there", 1000, yoke::read(a, yoke::halo(1)), yoke::overwrite(b), nothing);
    graph.for_each("back", 1000, yoke::read(b, yoke::halo(1)), yoke::overwrite(a), nothing);
    yoke::simulator host({.gpus = {{.link_gb_s = 1}, {.link_gb_s = 1}}, .peer_gb_s = peer_gb_s},
                         yoke::policies::even{});
    host.run(graph, 2);
    return host.run(graph).seconds();
  };
  CHECK(epoch_seconds(0) > 4 * 400e-6);
  CHECK(epoch_seconds(100) < 400e-6);
}

TEST_CASE("a loop makes the passes that it is given, within its bound, and says when it was given none") {
  stepping pass;
  yoke::graph graph;
  graph.repeat_while("solve", yoke::scalar<bool>(false), 20, pass.graph);
  yoke::simulator host = one_gpu();
  host.cost("step", 1);
  const yoke::report unsaid = host.run(graph);
  CHECK(unsaid.seconds() == about(1, 0.01));
  REQUIRE(unsaid.notes().size() == 1);
  CHECK(unsaid.notes()[0] == "loops and branches without passes make one: \"solve\"");
  for (const auto& [given, made] : {std::pair{7U, 7}, {100U, 20}}) {
    host.passes("solve", given);
    const yoke::report run = host.run(graph);
    CHECK(run.seconds() == about(made, 0.01));
    CHECK(run.notes().empty());
  }
}

TEST_CASE("a task without a cost is noted") {
  stepping work;
  yoke::simulator host = one_gpu();
  work.graph.host_task("log", [] {});
  host.cost("setp", 1);
  CHECK(host.run(work.graph).notes().at(0) == "tasks without a cost take no time: \"log\", \"step\"");
}

TEST_CASE("a simulation leaves the data and the count of epochs for a real run") {
  stepping work;
  yoke::executor real({yoke::emulated_device()});
  real.run(work.graph, 2);  // Its results are still on the device.
  {
    yoke::simulator host({.gpus = {{}, {}}});
    CHECK(host.run_until(work.graph, [&] { return work.graph.epoch().get() == 7; }).epochs() == 5);
  }
  CHECK(work.graph.epoch().get() == 2);
  real.run(work.graph);
  CHECK(std::ranges::count(work.x.read(), 3.0F) == stepping::size);
}

TEST_CASE("one simulation changes no other's answer, nor what a real run has to copy") {
  stepping work;
  yoke::simulator first = one_gpu();
  const double cold = first.run(work.graph).seconds();
  CHECK(one_gpu().run(work.graph).seconds() == about(cold));
  CHECK(first.run(yoke::graph{}).seconds() == 0);
  CHECK(yoke::executor({yoke::emulated_device()}).run(work.graph).devices()[0].bytes_in == 0);
}

TEST_CASE("what the host writes after a simulation is no longer taken for zeros") {
  stepping work;
  one_gpu().run(work.graph);
  work.x.write()[5] = 41;
  one_gpu().run(work.graph);
  yoke::executor({yoke::emulated_device()}).run(work.graph);
  CHECK(work.x.read()[5] == 42);
}

TEST_CASE("a stop ends a simulation between epochs") {
  stepping work;
  std::stop_source stop;
  const yoke::report run = one_gpu().run_until(work.graph, [&] { return !stop.request_stop(); }, stop.get_token());
  CHECK((run.stopped() && run.epochs() == 1));
}

TEST_CASE("a profile gives the costs, with one of its devices as speed 1") {
  const std::string file = YOKE_SAMPLES "/profile-v1.json";
  yoke::graph graph;
  graph.for_each("sweep", 10, [](std::size_t /*i*/) {});
  yoke::simulator host({.cpu_speed = 1});
  yoke::load_costs(host, file);
  CHECK(host.run(graph).seconds() == about((2e-3 + 0.4e-3) / 2));
  CHECK_THROWS_WITH_AS(yoke::load_costs(host, file, 9), Contains("has no device 9"), yoke::error);
  CHECK_THROWS_WITH_AS(yoke::load_costs(host, "nonesuch.json"), Contains("nonesuch.json"), yoke::error);
}

TEST_CASE("a host or a cost that makes no sense is refused by name") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<std::pair<yoke::simulated_host, const char*>> cases{
      {{}, "needs a GPU or a cpu_speed"},
      {{.gpus = {{}, {.speed = 0}}}, "GPU 1: speed"},
      {{.gpus = {{.rated_speed = nan}}}, "GPU 0: rated_speed"},
      {{.gpus = {{.link_gb_s = -1}}}, "GPU 0: link_gb_s"},
      {{.gpus = {{.memory_bytes = 0}}}, "GPU 0: memory_bytes"},
      {{.gpus = {{}}, .cpu_speed = -1}, "cpu_speed"},
      {{.gpus = {{}}, .peer_gb_s = nan}, "peer_gb_s"}};
  for (const auto& each : cases) CHECK_THROWS_WITH_AS(yoke::simulator{each.first}, Contains(each.second), yoke::error);
  CHECK_THROWS_WITH_AS(one_gpu().cost("step", -1), Contains("\"step\""), yoke::error);
  CHECK_THROWS_WITH_AS(yoke::simulator({.gpus = {{}}}, yoke::policies::static_weighted{{1, 2}}),
                       Contains("2 weights for 1"), yoke::error);
}

TEST_SUITE_END();
