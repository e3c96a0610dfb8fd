// Epochs that overlap. The random graphs check their results; these check what else is promised.
#include <yoke/simulator.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <numeric>
#include <semaphore>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "small_graphs.hpp"

using doctest::Contains;
using small_graphs::no_work;
using std::size_t;

namespace {

using input = yoke::view<const size_t>;
using output = yoke::view<size_t>;

/// Numbers its frames, keeps a running total of them on a device, and collects the totals.
struct totalling {
  yoke::buffer<size_t> frame;
  yoke::buffer<size_t> state{1};
  yoke::buffer<size_t> total{1};
  yoke::scalar<bool> more;
  yoke::graph graph;
  std::vector<size_t> totals;
  std::atomic<size_t> sunk = 0;
  size_t frames = SIZE_MAX;
  size_t most_ahead = 0;  // Epochs that had begun and not ended.
  std::function<void(size_t)> in_stage = no_work;

  explicit totalling(size_t frame_rows = 1) : frame(frame_rows) {
    graph.host_task("source", yoke::read(graph.epoch()), yoke::overwrite(frame), yoke::overwrite(more),
                    [this](size_t epoch, output next, yoke::view<bool> goes_on) {
                      most_ahead = std::max(most_ahead, epoch + 1 - sunk);
                      std::ranges::fill(next, epoch);
                      goes_on[0] = epoch < frames;
                    });
    graph.task("add", yoke::read(frame), yoke::update(state), yoke::overwrite(total),
               [this](yoke::host_chunk /*chunk*/, input next, output sum, output copy) {
                 in_stage(next[0]);
                 copy[0] = sum[0] += next[0];
               });
    graph.host_task("sink", yoke::read(total), [this](input sum) {
      totals.push_back(sum[0]);
      ++sunk;
    });
  }

  [[nodiscard]] bool has_first_totals(size_t count) const {
    std::vector<size_t> expected(count);
    std::iota(expected.begin(), expected.end(), size_t{0});
    std::partial_sum(expected.begin(), expected.end(), expected.begin());
    return totals == expected;
  }
};

yoke::executor two_devices() { return yoke::executor(std::vector(2, yoke::emulated_device())); }

struct epoch_counter : yoke::observer {
  bool watches = false;
  std::function<void()> on_each = no_work;
  size_t heard = 0;
  size_t reported = 0;

  [[nodiscard]] bool only_watches() const noexcept override { return watches; }
  void on_epoch(const yoke::run_progress& /*now*/) override {
    ++heard;
    on_each();
  }
  void on_end(const yoke::run_progress& now) noexcept override { reported = now.epochs; }
};

/// The virtual seconds for each of many epochs through stages that carry state, but for one that may be split.
double seconds_per_frame(const std::vector<double>& speeds, const std::vector<double>& costs, size_t in_flight,
                         size_t split_stage = SIZE_MAX) {
  yoke::simulated_host host;
  for (const double speed : speeds) host.gpus.push_back({.speed = speed});
  yoke::simulator simulator(host);
  yoke::graph graph;
  std::vector<yoke::buffer<float>> frames{yoke::buffer<float>(1 << 18)};
  graph.host_task("source", yoke::overwrite(frames.back()), no_work);
  for (const double cost : costs) {
    const std::string name = "stage " + std::to_string(frames.size());
    frames.emplace_back(1 << 18);
    const size_t stage = frames.size() - 2;
    if (stage == split_stage) {
      graph.for_each(name, 1 << 18, yoke::read(frames[stage]), yoke::overwrite(frames.back()),
                     [](size_t /*i*/, yoke::view<const float> /*in*/, yoke::view<float> /*out*/) {});
    } else {
      graph.task(name, yoke::read(frames[stage]), yoke::update(yoke::buffer<float>(1 << 24)),
                 yoke::overwrite(frames.back()), [](yoke::host_chunk /*chunk*/, auto... /*views*/) {});
    }
    simulator.cost(name, cost);
  }
  constexpr size_t epochs = 600;
  return simulator.run(graph, epochs, yoke::in_flight(in_flight)).seconds() / epochs;
}

}  // namespace

TEST_SUITE_BEGIN("streams");

TEST_CASE("as many epochs overlap as were asked for, and no more") {
  yoke::executor executor = two_devices();
  totalling stream;
  std::counting_semaphore<> sourced(0);
  stream.graph.host_task("tell", yoke::read(stream.frame), [&](input /*frame*/) { sourced.release(); });
  stream.in_stage = [&](size_t epoch) {
    for (int i = 0; i < 4 && epoch == 0; ++i) CHECK(sourced.try_acquire_for(std::chrono::seconds(60)));
  };
  CHECK(executor.run(stream.graph, 75, yoke::in_flight{4}).epochs() == 75);
  CHECK(executor.run_async(stream.graph, 10, yoke::in_flight{4}).wait().epochs() == 10);
  CHECK(stream.most_ahead == 4);
  CHECK(stream.has_first_totals(85));
  CHECK((stream.frame.read()[0] == 84 && stream.total.read()[0] == stream.totals.back()));
  CHECK(stream.graph.epoch().get() == 85);
}

TEST_CASE("a source ends its stream, and what is in flight is finished") {
  for (const size_t in_flight : {1, 3}) {
    for (const size_t frames : {0, 1, 2, 4, 5, 6, 7, 36, 50}) {
      CAPTURE(in_flight);
      CAPTURE(frames);
      yoke::executor executor = two_devices();
      totalling stream;
      stream.frames = frames;
      const yoke::report made = executor.run_while(stream.graph, stream.more, yoke::in_flight(in_flight));
      CHECK((made.epochs() == frames && !made.stopped() && stream.has_first_totals(frames)));
      CHECK((stream.frame.read()[0] == frames && !stream.more.get()));
      CHECK(stream.total.read()[0] == (frames > 0 ? stream.totals.back() : 0));

      stream.frames += 5;
      CHECK(executor.run_while_async(stream.graph, stream.more, yoke::in_flight(in_flight)).wait().epochs() == 5);
      CHECK(stream.has_first_totals(frames + 5));
    }
  }
}

TEST_CASE("after a throw or a stop, the epochs that are counted have finished whole") {
  yoke::executor executor = two_devices();
  const auto counter = std::make_shared<epoch_counter>();
  counter->watches = true;
  executor.attach(counter);
  totalling stream;
  std::stop_source stop;
  bool throws = false;
  SUBCASE("a stop") {}
  SUBCASE("a throw") { throws = true; }
  stream.in_stage = [&](size_t epoch) {
    if (epoch == 20 && throws) throw std::out_of_range("a bad frame");
    if (epoch == 20) stop.request_stop();
  };
  const auto run = [&] { return executor.run(stream.graph, 100, yoke::in_flight{3}, stop.get_token()); };
  if (throws) {
    CHECK_THROWS_AS(run(), std::out_of_range);
  } else {
    const yoke::report made = run();
    CHECK((made.stopped() && made.epochs() == stream.graph.epoch().get()));
  }
  const size_t whole = stream.graph.epoch().get();
  CHECK((whole >= 18 && whole <= 20));
  CHECK(counter->reported == whole);
  CHECK((stream.totals.size() >= whole && stream.has_first_totals(stream.totals.size())));
  // The last whole epoch's, unless the one that took over its version had begun.
  CHECK((stream.frame.read()[0] == whole - 1 || stream.frame.read()[0] == whole + 2));
}

TEST_CASE("fewer epochs fly where their versions of the buffers would not fit") {
  constexpr size_t budget = 28'000;
  yoke::executor executor({yoke::emulated_device({.memory_bytes = budget})});
  totalling stream(1000);
  const yoke::report made = executor.run(stream.graph, 40, yoke::in_flight{8});
  CHECK(stream.has_first_totals(40));
  CHECK(stream.most_ahead <= 3);
  CHECK(made.devices()[0].peak_memory_bytes <= budget);
  REQUIRE(made.notes().size() == 1);
  CHECK(made.notes()[0].starts_with("in_flight is lowered to 3"));
}

TEST_CASE("an observer that may touch the data sees each epoch alone") {
  yoke::executor executor = two_devices();
  totalling stream;
  stream.frames = 12;
  const auto counter = std::make_shared<epoch_counter>();
  counter->on_each = [&] { CHECK(stream.frame.read()[0] == counter->heard - 1); };
  executor.attach(counter);
  executor.run(stream.graph, 6, yoke::in_flight{3});
  executor.run_while(stream.graph, stream.more, yoke::in_flight{3});
  CHECK((counter->heard == 12 && stream.most_ahead == 1));
}

TEST_CASE("a stream that makes no sense is refused") {
  CHECK_THROWS_WITH_AS(yoke::in_flight{0}, Contains("at least one"), yoke::error);
  CHECK_THROWS_WITH_AS(yoke::in_flight{SIZE_MAX}, Contains("negative"), yoke::error);
  totalling stream;
  yoke::executor executor = two_devices();
  CHECK_THROWS_WITH_AS(executor.run_while(stream.graph, yoke::scalar<bool>(true), yoke::in_flight{2}),
                       Contains("writes its flag"), yoke::error);
  CHECK(executor.run(stream.graph, 3, {}).epochs() == 3);
  CHECK(executor.run(stream.graph, 3, yoke::in_flight{1'000'000}).epochs() == 3);
  CHECK(executor.run(yoke::graph(), 9, yoke::in_flight{2}).epochs() == 9);
}

// These two use no threads, so they are in a suite that ThreadSanitizer skips.
TEST_CASE("stages are placed for throughput, and copies overlap kernels" * doctest::test_suite("simulator")) {
  CHECK(seconds_per_frame({1, 1, 1}, {10e-3, 10e-3, 10e-3}, 1) > 30e-3);
  CHECK(seconds_per_frame({1, 1, 1}, {10e-3, 10e-3, 10e-3}, 5) < 10e-3 / 0.9);
  CHECK(seconds_per_frame({1, 2, 4}, {20e-3, 40e-3, 10e-3}, 5) < 10e-3 / 0.9);
  CHECK(seconds_per_frame({4, 2, 1}, {8e-3, 16e-3, 6e-3, 12e-3, 4e-3, 10e-3}, 8) < 8e-3 / 0.9);
}

TEST_CASE("a split stage fills the gaps that the others leave" * doctest::test_suite("simulator")) {
  CHECK(seconds_per_frame({1, 1, 1}, {8e-3, 20e-3, 4e-3}, 4, 1) < 32e-3 / 3 / 0.95);
  CHECK(seconds_per_frame({4, 2, 1}, {20e-3, 30e-3, 10e-3}, 4, 1) < 60e-3 / 7 / 0.95);
}

TEST_CASE("only the epochs in flight have partial sums") {
  constexpr size_t rows = 1U << 14U;
  const yoke::buffer<int> sums(rows);
  yoke::graph graph;
  graph.for_each("add", 64, yoke::accumulate_into(sums), [](size_t i, yoke::accumulator<int> into) { into.add(i, 1); });
  const yoke::report run = yoke::executor({yoke::emulated_device()}).run(graph, 60, yoke::in_flight{2});
  CHECK(sums.read()[63] == 60);
  CHECK(run.devices()[0].peak_memory_bytes < 4 * rows * sizeof(int));
}

TEST_SUITE_END();
