// Constant rows that cross a narrow link while other devices run the epochs.
#include <yoke/detail/runtime/window_play.hpp>
#include <yoke/detail/schedule/replay/recorder.hpp>
#include <yoke/simulator.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "../replay_policies.hpp"

TEST_SUITE_BEGIN("prefetch");

namespace {

struct no_body {
  template <class... Arguments>
  void operator()(const Arguments&... /*unused*/) const {}
};

struct no_chunk_body {
  template <class... Views>
  void operator()(yoke::host_chunk /*chunk*/, const Views&... /*unused*/) const {}
};

/// A slow card in a wide slot, and one three times as fast on a riser.
yoke::simulator riser(double kernel_seconds) {
  yoke::simulator host({.gpus = {{.link_gb_s = 25}, {.speed = 3, .rated_speed = 3, .link_gb_s = 0.5}}});
  host.cost("scan", kernel_seconds);
  return host;
}

constexpr std::size_t rows = 100'000;
constexpr std::size_t columns = 250;
constexpr double table_bytes = rows * columns * sizeof(float);
constexpr double wide_upload = table_bytes / 25e9;
/// Of the fast card's three quarters.
constexpr double narrow_upload = 0.75 * table_bytes / 0.5e9;
constexpr double round_trip = 25e-6;

struct scanning {
  yoke::buffer<float> table{rows, columns};
  yoke::graph graph;

  scanning() {
    (void)table.write();
    graph.for_each("scan", rows, yoke::read(table), yoke::overwrite(yoke::buffer<float>(rows)), no_body{});
  }
};

/// A chain of unsplit layers, each with weights of its own.
struct layered {
  static constexpr std::size_t depth = 4;
  static constexpr double weight_bytes = depth * table_bytes;
  yoke::graph graph;

  layered() {
    const yoke::buffer<float> values(columns);
    for (std::size_t layer = 0; layer < depth; ++layer) {
      const yoke::buffer<float> weights(rows, columns);
      (void)weights.write();
      graph.task("scan", yoke::read(weights), yoke::update(values), no_chunk_body{});
    }
  }
};

yoke::report loop(yoke::simulator& host, const yoke::graph& graph, std::size_t epochs) {
  return host.run_until(graph, [&] { return --epochs == 0; });
}

}  // namespace

TEST_CASE("a loop that ends before a narrow link has delivered is as fast as without that card") {
  constexpr double kernel = 5e-3;
  constexpr std::size_t epochs = 10;
  const scanning work;
  yoke::simulator host = riser(kernel);
  const yoke::report run = loop(host, work.graph, epochs);
  CHECK(run.seconds() < 1.04 * (wide_upload + epochs * (kernel + round_trip)));
  CHECK(run.devices()[1].share == 0);
  CHECK(static_cast<double>(run.devices()[1].bytes_in) > 0.8 * 0.5e9 * run.seconds());
}

TEST_CASE("a longer run gains the card without having waited for it, however it is called") {
  for (const double kernel : {1e-3, 5e-3}) {
    for (const bool is_told : {false, true}) {
      CAPTURE(kernel);
      CAPTURE(is_told);
      const auto epochs = static_cast<std::size_t>(0.5 / kernel);
      const scanning work;
      yoke::simulator host = riser(kernel);
      const yoke::report run = is_told ? host.run(work.graph, epochs) : loop(host, work.graph, epochs);
      CHECK(run.devices()[1].share == doctest::Approx(0.75).epsilon(0.02));
      CHECK(run.seconds() < 0.95 * (narrow_upload + static_cast<double>(epochs) * (kernel / 4 + round_trip)));
      CHECK(static_cast<double>(run.devices()[1].bytes_in) < 0.77 * table_bytes);
    }
  }
}

TEST_CASE("a recording outlasts the uploads beside it") {
  const scanning work;
  yoke::simulator host = riser(1e-3);
  const std::size_t before = yoke::detail::recordings_made;
  const yoke::report run = loop(host, work.graph, 100);
  CHECK(run.devices()[1].share == 0);
  CHECK(run.replayed_epochs() > 90);
  CHECK(yoke::detail::recordings_made - before < 5);
}

TEST_CASE("rows that are too long to cross beside an epoch move at once after all") {
  constexpr std::size_t few_rows = 64;
  yoke::buffer<char> table(few_rows, 1'000'000);
  (void)table.write();
  yoke::graph graph;
  graph.for_each("scan", few_rows, yoke::read(table), no_body{});
  yoke::simulator host = riser(1e-3);
  CHECK(loop(host, graph, 100).devices()[1].share > 0.5);
}

TEST_CASE("layers run on the card in the wide slot until the faster one has their weights") {
  constexpr double epoch = layered::depth * 5e-3;
  constexpr double narrow = layered::weight_bytes / 0.5e9;
  const layered work;
  yoke::simulator host = riser(epoch / layered::depth);
  CHECK(loop(host, work.graph, 5).seconds() < 1.03 * (layered::weight_bytes / 25e9 + 5 * epoch));
  constexpr std::size_t epochs = 200;
  const yoke::report longer = host.run(work.graph, epochs);
  CHECK(longer.seconds() < 0.95 * (narrow + epochs * epoch / 3));
  CHECK(host.run(work.graph, 10).seconds() < 1.02 * 10 * epoch / 3);
}

TEST_CASE("a card that a peer can feed does not wait for its own narrow link") {
  constexpr double layer = 2e-3;
  constexpr std::size_t epochs = 100;
  const layered work;
  yoke::simulator host(
      {.gpus = {{.link_gb_s = 25}, {.speed = 3, .rated_speed = 3, .link_gb_s = 0.5}}, .peer_gb_s = 50});
  host.cost("scan", layer);
  CHECK(host.run(work.graph, epochs).seconds() < 1.2 * epochs * layered::depth * layer / 3);
}

TEST_CASE("a card that may run no layer is not taken to run them all for nothing") {
  yoke::graph graph;
  const yoke::buffer<float> weights(rows, columns);
  (void)weights.write();
  graph.task("scan", yoke::read(weights), no_chunk_body{}).only_on({1, 2});
  yoke::simulator host({.gpus = {{.link_gb_s = 25}, {.link_gb_s = 10}}, .cpu_speed = 0.01});
  host.cost("scan", 5e-3);
  CHECK(host.run(graph, 10).devices()[2].items == 0);
}

TEST_CASE("rows that wrap round a buffer are left to the task that reads them") {
  constexpr std::size_t height = 8;
  constexpr std::size_t width = 4096;
  const yoke::buffer<int> total(1);
  yoke::graph graph;
  for (int layer = 0; layer < 8; ++layer) {
    const yoke::buffer<int> weights(height, width);
    std::ranges::fill(weights.write(), 1);
    graph.task("layer", yoke::read(weights, yoke::periodic(2)), yoke::update(total),
               [](yoke::host_chunk /*chunk*/, yoke::view<const int> from, yoke::view<int> to) { to[0] += from(0, 0); });
  }
  const yoke::report run = yoke::executor({yoke::emulated_device()}).run(graph, 2);
  CHECK(total.read()[0] == 16);
  CHECK(run.devices()[0].bytes_in <= (8 * 5 * width + 1) * sizeof(int));
}

TEST_CASE("the weights of later layers arrive while earlier ones run") {
  const layered work;
  yoke::simulator host({.gpus = {{.link_gb_s = 25}, {.link_gb_s = 0.5}}});
  host.cost("scan", wide_upload);
  CHECK(host.run(work.graph).seconds() < 1.05 * (layered::depth + 1) * wide_upload);
}

TEST_CASE("a far slower device gets no task that has never been timed") {
  yoke::graph graph;
  for (int task = 0; task < 4; ++task) {
    const yoke::buffer<float> weights(rows, columns);
    (void)weights.write();
    graph.task("scan", yoke::read(weights), no_chunk_body{});
  }
  yoke::simulator host({.gpus = {{.link_gb_s = 10}}, .cpu_speed = 0.02});
  host.cost("scan", 10e-3);
  CHECK(host.run(graph).seconds() < 0.1);
}

TEST_CASE("a window ends with the pass in which a command beside it has failed") {
  using namespace yoke::detail;
  struct failing_run final : completion_sink, step_player {
    std::size_t items = 0;

    void complete(command& /*done*/, outcome /*result*/) noexcept override {}
    [[nodiscard]] bool cancelled() const noexcept override { return items >= 3; }
    void work(const recorded_step& /*step*/, outcome& /*result*/, bool /*is_timed*/) override { ++items; }
    void end_window(const replay_window& /*window*/, const thread_program& /*program*/) override {}
  };
  auto run = std::make_unique<failing_run>();
  window_play play(*run);
  replay_member thread{.player = std::move(run)};
  play.members = {&thread};
  const task job;
  const recording script{.steps = {{.what = {.job = &job, .indices = {0, 1}}}}, .threads = {{.ops = {{}}}}};
  const std::atomic<bool> stop = false;
  std::array<step_outcome, 1> outcomes;
  replay_window window{.script = &script, .passes = 100, .stop = &stop, .outcomes = outcomes};

  play.begin(window);
  play.play(0);
  play.end();
  CHECK(window.whole_passes == 3);
}

TEST_CASE("real threads give the right sums beside a prefetch, and after the host has changed its rows") {
  constexpr std::size_t size = 4096;
  constexpr std::size_t width = 64;
  constexpr std::size_t epochs = 40;
  yoke::buffer<std::size_t> table(size, width);
  const yoke::buffer<std::size_t> sums(size);
  yoke::graph graph;
  graph.for_each("sum", size, yoke::read(table), yoke::overwrite(sums),
                 [](std::size_t row, yoke::view<const std::size_t> from, yoke::view<std::size_t> to) {
                   to[row] = 0;
                   for (std::size_t column = 0; column < width; ++column) to[row] += from(row, column);
                 });
  yoke::executor executor({yoke::emulated_device({.slowdown = 3}), yoke::emulated_device({.link_gb_s = 0.02})},
                          always_replay{});
  for (std::size_t value = 1; value <= 3; ++value) {
    std::ranges::fill(table.write(), value);
    executor.run(graph, epochs);
    CHECK(std::ranges::count(sums.read(), value * width) == size);
  }
}

TEST_CASE("real threads run unsplit layers beside a prefetch, and after the host has changed their weights") {
  constexpr std::size_t size = 16'384;
  constexpr std::size_t epochs = 30;
  std::vector<yoke::buffer<std::size_t>> weights;
  const yoke::buffer<std::size_t> total(1);
  yoke::graph graph;
  for (int layer = 0; layer < 4; ++layer) {
    graph.task("layer", yoke::read(weights.emplace_back(size)), yoke::update(total),
               [](yoke::host_chunk /*chunk*/, yoke::view<const std::size_t> from, yoke::view<std::size_t> to) {
                 for (std::size_t row = 0; row < size; ++row) to[0] += from[row];
               });
  }
  yoke::executor executor({yoke::emulated_device({.slowdown = 3}), yoke::emulated_device({.link_gb_s = 0.02})},
                          always_replay{});
  for (std::size_t value = 1; value <= 3; ++value) {
    for (const auto& each : weights) std::ranges::fill(each.write(), value);
    total.write()[0] = 0;
    executor.run(graph, epochs);
    CHECK(total.read()[0] == epochs * weights.size() * size * value);
  }
}

TEST_SUITE_END();
