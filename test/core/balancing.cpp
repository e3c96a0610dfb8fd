// Faults in balancing that users of other tools report, each in virtual time.
#include <yoke/detail/observe/profile_format.hpp>
#include <yoke/detail/runtime/scenario_simulation.hpp>

#include <doctest/doctest.h>

#include <algorithm>

using namespace yoke::detail;
using doctest::Approx;

TEST_SUITE_BEGIN("balancing");

namespace {

constexpr std::size_t mebibyte = 1U << 20U;

/// GPUs of these speeds, and one task that reads 64 bytes an index and writes 4.
scenario gpus(const std::vector<double>& speeds, std::size_t size = 4'000'000, double seconds_per_index = 20e-9) {
  scenario truth{"test", 100, size, {}, {{"in", 64}, {"out", 4}}, {}, 0};
  for (const double speed : speeds) {
    truth.devices.push_back(
        {"gpu " + std::to_string(truth.devices.size()), {{{0, speed}}}, {{16384 * mebibyte, 12e9}}, 8e-6, 3e-6});
  }
  truth.tasks.push_back({"work", seconds_per_index, {0}, {1}, {1.0}, 0, 1, {}});
  return truth;
}

struct trial : scenario_simulation {
  explicit trial(const scenario& truth, const harshness& harsh = {})
      : scenario_simulation(truth, make_strategy(yoke::policies::adaptive{}, truth.devices.size()), harsh) {}

  /// The mean length of the next epochs.
  double epochs(int count) {
    double total = 0;
    for (int i = 0; i < count; ++i) total += run_epoch();
    return total / count;
  }

  /// As planned, in percent.
  [[nodiscard]] double share(std::size_t device) const {
    const task_group& group = context().layout.groups.front();
    return 100 * static_cast<double>(group.shares[device].size()) / static_cast<double>(group.size);
  }

  [[nodiscard]] const yoke::device_report& counters(std::size_t device) const { return totals().devices[device]; }

  std::size_t bytes_uploaded_in_an_epoch() {
    std::size_t bytes = 0;
    on_completion = [&](const auto& ended) {
      bytes += ended.done->step().what == action::upload ? ended.done->step().bytes : 0;
    };
    run_epoch();
    on_completion = nullptr;
    return bytes;
  }
};

}  // namespace

TEST_CASE("a small job on devices at 10:1 is within 5% of the fast one alone") {
  for (const std::size_t size : {100U, 10'000U, 100'000U}) {
    CAPTURE(size);
    scenario both = gpus({1, 10}, size);
    both.devices[0].latency = 60e-6;
    trial shared(both);
    trial alone(gpus({10}, size));
    shared.epochs(10);
    alone.epochs(10);
    CHECK(shared.epochs(200) < 1.05 * alone.epochs(200));
  }
}

TEST_CASE("a device that would take 30 s for one of ten indices declines") {
  for (const auto& speeds : {std::vector{15.0, 1.0}, std::vector{1.0, 15.0}}) {
    trial run(gpus(speeds, 10, 30));
    run.epochs(2);
    CHECK(run.epochs(10) == Approx(20).epsilon(0.001));
  }
}

TEST_CASE("on links at 16:1, a copy-bound task splits 94/6 and a compute-bound one 50/50") {
  for (const auto& [seconds_per_index, expected] : {std::pair{0.1e-9, 94.1}, std::pair{200e-9, 50.0}}) {
    scenario truth = gpus({1, 1}, 4'000'000, seconds_per_index);
    truth.buffers[0].fresh = true;
    truth.devices[0].memory->link_bytes_per_second = 16e9;
    truth.devices[1].memory->link_bytes_per_second = 1e9;
    trial run(truth);
    run.epochs(6);
    CHECK(std::abs(run.share(0) - expected) < 1);
    CHECK(std::abs(100 * run.counters(0).share - expected) < 1);
  }
}

TEST_CASE("equal devices whose timings vary by 10% keep shares of 50 +/- 2") {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    trial run(gpus({1, 1}), {.noise = 0.1, .seed = seed});
    for (int epoch = 0; epoch < 60; ++epoch) {
      run.run_epoch();
      REQUIRE(std::abs(run.share(0) - 50) <= 2);
    }
  }
}

TEST_CASE("one timing that is 500 times too long moves no share by five points") {
  for (const int wild_item : {3, 8, 20, 41, 90, 150, 151, 152, 300}) {
    CAPTURE(wild_item);
    trial run(gpus({1, 1}));
    int items = 0;
    run.on_completion = [&](simulated_completion& ended) {
      if (ended.done->step().what != action::run || ended.done->step().device != 0 || ++items != wild_item) return;
      ended.reported.end = ended.start + 500 * (ended.end - ended.start);
    };
    double furthest = 0;
    for (int epoch = 0; epoch < 20; ++epoch) {
      run.run_epoch();
      furthest = std::max({furthest, std::abs(run.share(0) - 50), std::abs(100 * run.counters(0).share - 50)});
    }
    CHECK(items > wild_item);
    CHECK(furthest < 5);
  }
}

TEST_CASE("a stall in any of the first items costs later epochs nothing") {
  for (int stalled = 1; stalled <= 24; ++stalled) {
    CAPTURE(stalled);
    scenario truth = gpus({8, 4, 2, 1}, 16384, 36e-6);
    for (scenario_device& device : truth.devices) device.fixed = 50e-6;
    trial run(truth);
    int items = 0;
    run.on_completion = [&](simulated_completion& ended) {
      if (ended.done->step().what == action::run && ++items == stalled) ended.reported.end += 2e-3;
    };
    run.run_epoch();
    CHECK(run.epochs(4) < 1.05 * 16384 * 36e-6 / 15);
  }
}

TEST_CASE("with 1 ms of fixed cost, items grow until the device is at 90% of its peak") {
  for (const std::size_t size : {2000U, 4'000'000U}) {
    CAPTURE(size);
    scenario truth = gpus({1, 1}, size, 0.2 / static_cast<double>(size));
    truth.devices[0].fixed = 1e-3;
    trial run(truth);
    run.epochs(3);
    const std::size_t items = run.counters(0).items;
    const double seconds = run.epochs(10);
    CHECK(static_cast<double>(run.counters(0).items - items) / 10 * 1e-3 < 0.1 * seconds);
    CHECK(run.share(0) > 47);
  }
}

TEST_CASE("shares follow a device to a quarter of its speed, and back, within five epochs") {
  scenario truth = gpus({1, 1});
  truth.devices[0].speed.steps = {{0, 1}, {0.5, 0.25}, {1.5, 1}};
  trial run(truth);
  while (run.seconds() < 0.5) run.run_epoch();
  run.epochs(4);
  CHECK(std::abs(run.share(0) - 20) < 1);
  while (run.seconds() < 1.5) run.run_epoch();
  run.epochs(4);
  CHECK(std::abs(run.share(0) - 50) < 1);
}

TEST_CASE("a device without a share is probed, for under 2% of the time, and gets one when it recovers") {
  scenario truth = gpus({1, 1}, 20, 1e-3);
  truth.devices[1].speed.steps = {{0, 0.02}, {10, 1}};
  trial run(truth);
  run.epochs(3);
  REQUIRE(run.share(1) == 0);
  const std::size_t items = run.counters(1).items;
  CHECK(run.epochs(400) < 1.02 * 20e-3);
  CHECK(run.counters(1).items > items);
  while (run.seconds() < 20) run.run_epoch();
  CHECK(run.share(1) == 50);
}

TEST_CASE("once the split has settled, an epoch moves only halos") {
  scenario truth = gpus({8, 4, 2, 1}, 16384, 1400e-9);
  truth.epochs = 1000;
  truth.buffers = {{"u", 65536}, {"v", 65536}};
  truth.tasks = {{"forward", 1400e-9, {0}, {1}, {1.0}, 1, 1, {}}, {"back", 1400e-9, {1}, {0}, {1.0}, 1, 1, {}}};
  trial run(truth);
  run.epochs(40);
  for (int epoch = 0; epoch < 20; ++epoch) CHECK(run.bytes_uploaded_in_an_epoch() == 2 * 3 * 2 * 65536);
}

TEST_CASE("items that take turns on a full GPU count for their sum, and items side by side for one") {
  const auto seconds_for_ends = [](const std::vector<double>& ends) {
    batch done;
    done.width = ends.size();
    command item;
    for (const double end : ends) done.end_item(item, {.start = 0, .end = end});
    device_state state;
    return exclusive_seconds(state, done);
  };
  CHECK(seconds_for_ends({1, 2}) == Approx(2));
  CHECK(seconds_for_ends({1, 1, 1, 2}) == Approx(2));
  CHECK(seconds_for_ends({0.9, 1, 1.1}) == Approx(1));
}

TEST_CASE("a copy that waited for another GPU's copy from the same source does not make its link look slow") {
  const device_traits gpu{.memory = std::make_shared<simulated_memory>(mebibyte)};
  device_table table({gpu, gpu, gpu});
  learn_from_copy(table, {.what = action::peer, .device = 0, .bytes = 9'000'000, .source_device = 2}, 9e-3, 9e-3);
  learn_from_copy(table, {.what = action::peer, .device = 1, .bytes = 1'000'000, .source_device = 2}, 10e-3, 10e-3);
  for (const std::size_t device : {0U, 1U}) CHECK(table.devices[device].link_from_peers.seconds(1e9, {}) == Approx(1));
}

TEST_CASE("a peer link that has not been timed is taken to be like one that has") {
  const device_traits gpu{.memory = std::make_shared<simulated_memory>(mebibyte)};
  device_table table({gpu, gpu, gpu});
  table.copies.allow_peer_copies(2, 1);
  learn_from_copy(table, {.what = action::peer, .device = 0, .bytes = 1'000'000, .source_device = 2}, 1e-3, 1e-3);
  CHECK(table.copy_seconds(2, 1, 1e9) == Approx(1));
}

TEST_CASE("pinned ratios stay pinned") {
  trial run(gpus({1, 8}));
  run.tasks().front().limits.ratios = {3, 1};
  for (int epoch = 0; epoch < 10; ++epoch) {
    run.run_epoch();
    CHECK(run.counters(0).share == 0.75);
  }
}

TEST_CASE("with a saved profile, the first epoch is within 10% of the steady state") {
  // A slow device's first item alone would take longer than a steady epoch.
  scenario truth = gpus({15, 1, 7}, 24, 30e-3);
  truth.buffers = {{"in", 0}, {"out", 0}};
  truth.devices[1].speed.steps = {{0, 0.2}};
  trial earlier(truth);
  const double cold = earlier.run_epoch();
  earlier.epochs(3);
  const double steady = earlier.epochs(5);
  REQUIRE(cold > 2 * steady);

  const auto saved = profile_to_json(earlier.table(), earlier.learnt(), "a CPU");
  std::ranges::reverse(truth.devices);  // The profile follows the devices, not their positions.
  trial later(truth);
  later.learnt() = loaded_profile(json_field(saved, "saved"), later.table(), "a CPU").learnt;
  CHECK(later.run_epoch() < 1.1 * steady);
}

TEST_CASE("28 units of data on devices of 8 and 24 fit without streaming, in either order") {
  for (const std::size_t small : {0U, 1U}) {
    scenario truth = gpus({1, 1}, 28 * 1024, 100e-9);
    truth.buffers = {{"data", mebibyte}};
    truth.tasks[0].writes = {0};
    truth.devices[small].memory->bytes = 8 * 1024 * mebibyte;
    truth.devices[1 - small].memory->bytes = 24 * 1024 * mebibyte;
    trial run(truth);
    run.run_epoch();
    CHECK(run.bytes_uploaded_in_an_epoch() < 128 * mebibyte);  // The rows of the other device's trial.
    for (int epoch = 0; epoch < 12; ++epoch) CHECK(run.bytes_uploaded_in_an_epoch() == 0);
  }
}

TEST_CASE("a share that does not fit streams behind the work on the rows that do") {
  scenario truth = gpus({1}, 4'000'000, 4e-9);  // Copying a row takes longer than computing it.
  truth.devices[0].memory->bytes = 160 * mebibyte;
  trial run(truth);
  run.epochs(3);
  CHECK(run.epochs(5) < 1.1 * 16e-3);
  CHECK(run.bytes_uploaded_in_an_epoch() < 0.6 * 64 * 4'000'000);
  CHECK(run.table().devices[0].traits.memory->peak() <= 160 * mebibyte);
}

TEST_SUITE_END();
