// The batch controller alone, on devices and gradients that exist only as numbers.
#include <yoke/train/batch_controller.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <set>
#include <utility>
#include <vector>

#include "train/queue_cases.hpp"
#include "train/support.hpp"

namespace training {
namespace {

using yoke::detail::total_of;
using yoke::train::batch_controller;
using yoke::train::batch_options;
using yoke::train::batch_shapes;
using yoke::train::rate_scaling;
using sizes = std::vector<std::size_t>;

struct virtual_device {
  double fixed = 0;
  double rate = 0;
  double slowdown = 1;
  double curve = 0;  ///< Seconds for the square of the samples, which no line fits.

  double reload = 0;  ///< Seconds more, after a step without samples.
  bool was_idle = false;

  [[nodiscard]] double seconds(std::size_t samples) {
    const double cold = std::exchange(was_idle, samples == 0) ? reload : 0;
    const auto n = static_cast<double>(samples);
    return samples == 0 ? 0 : cold + slowdown * (fixed + rate * n + curve * n * n);
  }
};

std::vector<virtual_device> unequal_devices() { return {{1e-4, 1e-5}, {2e-4, 2e-5}, {4e-4, 4e-5}, {8e-4, 8e-5}}; }

struct loop {
  std::vector<virtual_device> devices;
  batch_controller controller;
  double noise_scale = 0;
  double serial_seconds = 1e-3;
  double jitter = 0.02;
  conformance::random dice{1};
  std::size_t steps_with_stragglers = 0;

  loop(const std::vector<virtual_device>& listed, const batch_options& options,
       rate_scaling scaling = rate_scaling::linear, batch_shapes shapes = {})
      : devices(listed), controller(listed.size(), options, scaling, shapes) {}

  /// Returns the slowest device's mean time.
  double run(std::size_t steps) {
    double total = 0;
    for (std::size_t step = 0; step < steps; ++step) {
      const sizes parts = controller.local_batches();
      std::vector<double> seconds(devices.size());
      for (std::size_t i = 0; i < devices.size(); ++i)
        seconds[i] = devices[i].seconds(parts[i]) * std::exp(jitter * normal(dice));
      // Two halves with the expected norms, where the true gradient's is 1.
      const auto batch = static_cast<double>(total_of(parts));
      const sizes halves{total_of(parts) / 2, total_of(parts) - total_of(parts) / 2};
      const std::vector squares{1 + noise_scale / static_cast<double>(halves[0]),
                                1 + noise_scale / static_cast<double>(halves[1])};
      controller.observe_gradients(halves, squares, 1 + noise_scale / batch);
      controller.observe_times(parts, seconds, std::ranges::max(seconds) + serial_seconds);
      total += std::ranges::max(seconds);
      bool any = false;
      for (std::size_t i = 0; i < devices.size(); ++i) any = any || controller.straggling(i);
      steps_with_stragglers += any ? 1 : 0;
    }
    return total / static_cast<double>(steps);
  }

  /// With the true costs, and every device taking part.
  [[nodiscard]] double ideal_seconds(std::size_t batch) const {
    auto work = static_cast<double>(batch);
    double speed = 0;
    for (const virtual_device& each : devices) {
      work += each.fixed / each.rate;
      speed += 1 / (each.rate * each.slowdown);
    }
    return work / speed;
  }

  [[nodiscard]] double goodput(std::size_t batch) const {
    return 1 / (1 + noise_scale / static_cast<double>(batch)) / (serial_seconds + ideal_seconds(batch));
  }
};

batch_options fixed_at(std::size_t batch) { return {.base = batch, .most = batch}; }

TEST_SUITE_BEGIN("controller");

TEST_CASE("the noise estimator is unbiased with unequal parts") {
  constexpr std::size_t dimensions = 8;
  constexpr double deviation = 3;
  constexpr double slope = 0.5;
  constexpr int trials = 10'000;
  conformance::random dice(7);
  for (const sizes& parts : {sizes{8, 24, 96, 128}, sizes{1, 0, 255}, sizes{64, 64}}) {
    yoke::detail::noise_estimate mean;
    for (int trial = 0; trial < trials; ++trial) {
      std::vector<double> squares(parts.size());
      double whole_square = 0;
      for (std::size_t axis = 0; axis < dimensions; ++axis) {
        double whole = 0;
        for (std::size_t i = 0; i < parts.size(); ++i) {
          if (parts[i] == 0) continue;
          const auto samples = static_cast<double>(parts[i]);
          const double gradient = slope + deviation * normal(dice) / std::sqrt(samples);
          squares[i] += gradient * gradient;
          whole += gradient * samples / static_cast<double>(total_of(parts));
        }
        whole_square += whole * whole;
      }
      const auto estimate = yoke::detail::estimate_noise(parts, squares, whole_square).value();
      mean = {mean.variance + estimate.variance / trials, mean.signal + estimate.signal / trials};
    }
    // Three standard errors or more.
    CHECK(mean.variance == within(0.015, dimensions * deviation * deviation));
    CHECK(mean.signal == within(0.015, dimensions * slope * slope));
  }
}

TEST_CASE("one part tells nothing of the noise, and a signal lost in it leaves the scale finite") {
  batch_controller controller(2);
  for (int step = 0; step < 20; ++step) controller.observe_gradients(sizes{64, 0}, std::vector{1.0, 0.0}, 1);
  CHECK(controller.noise_scale() == 0);
  CHECK(controller.rate_factor(4096) == 1);
  for (int step = 0; step < 20; ++step) controller.observe_gradients(sizes{64, 64}, std::vector{1.0, 1.0}, 0);
  CHECK(controller.noise_scale() > 128);
  CHECK(controller.rate_factor(256) <= 2);
}

TEST_CASE("local batches follow fixed costs and rates") {
  // Each pair has one rate, so only the fixed cost tells them apart.
  loop training({{0, 1e-5}, {2e-3, 1e-5}, {0, 4e-5}, {2e-3, 4e-5}}, fixed_at(1000));
  training.jitter = 0.002;
  training.run(6);
  CHECK(training.run(1) < 1.02 * training.ideal_seconds(1000));
  CHECK(training.controller.batch() == 1000);
  CHECK(training.controller.local_batches()[1] == within(0.03, 300));
}

TEST_CASE("equal devices with noisy timings keep equal shares") {
  loop training({{0, 1e-5}, {0, 1e-5}}, fixed_at(1000));
  training.jitter = 0.1;
  training.run(100);
  double mean_error = 0;
  for (int step = 0; step < 500; ++step) {
    training.run(1);
    mean_error += std::abs(static_cast<double>(training.controller.local_batches()[0]) - 500) / 500;
  }
  CHECK(mean_error < 15);
}

TEST_CASE("a device whose fixed cost exceeds the step gets nothing, until it recovers") {
  loop training({{0, 1e-5}, {.fixed = 2e-4, .rate = 1e-5, .slowdown = 100, .reload = 0.01}}, fixed_at(256));
  training.run(10);
  CHECK(training.run(900) < 1.05 * training.devices[0].seconds(256));
  training.devices[1].slowdown = 1;
  training.run(1000);
  CHECK(training.run(15) < 1.08 * training.ideal_seconds(256));
}

TEST_CASE("a straggler is found, relieved, and given its share back") {
  loop training(unequal_devices(), fixed_at(1024));
  training.run(50);
  CHECK(training.steps_with_stragglers == 0);
  training.devices[0].slowdown = 4;
  training.run(2);
  CHECK(training.controller.straggling(0));
  CHECK_FALSE(training.controller.straggling(1));
  training.run(5);
  CHECK(training.run(20) < 1.08 * training.ideal_seconds(1024));

  SUBCASE("it passes") {
    training.devices[0].slowdown = 1;
    training.run(2);
  }
  SUBCASE("it lasts, and so is just a slower device") { training.run(200); }
  CHECK_FALSE(training.controller.straggling(0));
  CHECK(training.run(20) < 1.08 * training.ideal_seconds(1024));
}

TEST_CASE("one wild timing moves nothing") {
  loop training(unequal_devices(), fixed_at(1024));
  training.run(50);
  const sizes before = training.controller.local_batches();
  training.devices[0].slowdown = 500;
  training.run(1);
  CHECK(training.controller.local_batches()[0] == within(0.02, static_cast<double>(before[0])));
  CHECK(training.steps_with_stragglers == 0);
}

TEST_CASE("the global batch follows the noise scale to the best goodput") {
  for (const auto& devices : {unequal_devices(), std::vector<virtual_device>{{4e-3, 1e-5}}}) {
    loop training(devices, {.base = 128, .most = 16'384});
    for (const double noise_scale : {100, 3000, 100'000, 300}) {
      CAPTURE(noise_scale);
      training.noise_scale = noise_scale;
      training.run(500);
      double best = 0;
      for (std::size_t batch = 128; batch <= 16'384; batch += 16) best = std::max(best, training.goodput(batch));
      CHECK(training.controller.noise_scale() == within(0.02, noise_scale));
      CHECK(training.goodput(training.controller.batch()) > 0.94 * best);
    }
  }
}

TEST_CASE("the learning rate follows the batch") {
  const double gain = (1 + 1000 / 128.0) / (1 + 1000 / 512.0);
  for (const auto& [scaling, factor] :
       {std::pair(rate_scaling::linear, gain), {rate_scaling::square_root, std::sqrt(gain)}, {rate_scaling::none, 1}}) {
    loop training(unequal_devices(), {.base = 128}, scaling);
    training.noise_scale = 1000;
    training.run(20);
    CHECK(training.controller.rate_factor(128) == 1);
    CHECK(training.controller.rate_factor(512) == within(1e-9, factor));
  }
}

TEST_CASE("a change of global batch does not look like a straggler") {
  std::vector<virtual_device> devices = unequal_devices();
  for (virtual_device& each : devices) each.curve = each.rate / 1000;
  loop training(devices, {.base = 64, .most = 8192});
  training.serial_seconds = 0.02;
  training.noise_scale = 100'000;
  training.run(300);
  CHECK(training.controller.batch() >= 2048);
  training.noise_scale = 10;
  training.run(700);
  CHECK(training.controller.batch() <= 512);
  CHECK(training.steps_with_stragglers == 0);
}

TEST_CASE("a straggler does not move the global batch") {
  loop training(unequal_devices(), {.base = 64});
  training.noise_scale = 3000;
  training.run(200);
  const std::size_t settled = training.controller.batch();
  training.devices[0].slowdown = training.devices[1].slowdown = 20;
  for (int step = 0; step < 100; ++step) {
    training.run(1);
    REQUIRE(training.controller.batch() == settled);
  }
  CHECK(training.controller.straggling(0));
}

TEST_CASE("bounds and memory limits hold in every step, on random machines") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    conformance::random dice(seed);
    batch_options options{.base = dice.between(1, 200), .balance = !dice.one_in(4)};
    options.least = dice.between(1, options.base);
    options.most = options.base * dice.pick({1, 2, 50});
    std::vector<virtual_device> devices(dice.between(1, 6));
    for (virtual_device& each : devices) {
      each = {dice.pick({0.0, 1e-4, 1e-1}), dice.pick({0.0, 1e-6, 1e-3})};
      options.most_local.push_back(dice.pick<std::size_t>({0, 3, 100, std::numeric_limits<std::size_t>::max()}));
    }
    options.most_local[dice.below(devices.size())] = options.least;
    loop training(devices, options);
    training.jitter = dice.pick({0.0, 0.5});
    training.noise_scale = dice.pick({0.0, 1e6});
    bool sound = true;
    for (int step = 0; step < 80; ++step) {
      const std::size_t batch = training.controller.batch();
      const std::size_t fewer = dice.below(batch + 1);
      const sizes parts = training.controller.local_batches(fewer);
      sound = sound && batch >= options.least && batch <= options.most && total_of(parts) == fewer &&
              std::ranges::equal(parts, training.controller.local_batches(), std::less_equal{}) &&
              std::ranges::equal(training.controller.local_batches(), options.most_local, std::less_equal{});
      training.devices[dice.below(devices.size())].slowdown = dice.pick({1, 1, 1, 30});
      training.run(1);
    }
    CHECK(sound);
  }
}

TEST_CASE("local batches keep to a multiple and a least size in every step, on random machines") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    conformance::random dice(seed);
    const std::size_t multiple = dice.pick({1, 3, 8});
    const batch_shapes shapes{multiple, multiple * dice.below(3), dice.pick({0.0, 0.01})};
    std::vector<virtual_device> devices(dice.between(1, 5));
    batch_options options{.base = devices.size() * shapes.least + multiple * dice.between(1, 20), .least = 1};
    options.most = options.base * dice.pick({1, 20}) + dice.below(5);
    for (virtual_device& each : devices) {
      each = {dice.pick({0.0, 1e-4, 1e-1}), dice.pick({1e-6, 1e-3})};
      options.most_local.push_back(shapes.least + dice.pick({0, 5, 1000}));
    }
    options.most_local[dice.below(devices.size())] = options.base;
    loop training(devices, options, rate_scaling::linear, shapes);
    training.noise_scale = dice.pick({0.0, 1e6});
    const auto odd = [&](std::size_t part) { return part % multiple != 0; };
    bool sound = true;
    for (int step = 0; step < 80; ++step) {
      const sizes parts = training.controller.local_batches();
      const std::size_t fewer = dice.between(devices.size() * shapes.least, total_of(parts));
      const sizes last = training.controller.local_batches(fewer);
      sound = sound && std::ranges::none_of(parts, odd) && std::ranges::count_if(last, odd) == (odd(fewer) ? 1 : 0) &&
              std::ranges::min(last) >= shapes.least && total_of(last) == fewer && total_of(parts) <= options.most &&
              std::ranges::equal(last, parts, std::less_equal{}) &&
              std::ranges::equal(parts, options.most_local, std::less_equal{});
      training.devices[dice.below(devices.size())].slowdown = dice.pick({1, 1, 1, 30});
      training.run(1);
    }
    CHECK(sound);
  }
}

TEST_CASE("with a fixed batch and a least size, shares converge without a survey") {
  loop training({{0, 1e-5}, {2e-3, 1e-5}, {0, 4e-5}, {2e-3, 4e-5}}, fixed_at(1000), rate_scaling::none, {.least = 1});
  for (int step = 0; step < 30; ++step) REQUIRE(training.run(1) < 1.1 * training.devices[3].seconds(250));
  CHECK(training.run(50) < 1.05 * training.ideal_seconds(1000));
}

TEST_CASE("sizes change once that has paid for itself, and going back is free") {
  loop training({{0, 1e-4}, {0, 1e-4}}, fixed_at(200), rate_scaling::none, {.least = 1, .change_seconds = 1});
  training.jitter = 0.05;
  std::set<sizes> splits;
  const auto run = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      training.run(1);
      splits.insert(training.controller.local_batches());
    }
  };
  run(1000);
  CHECK(splits == std::set{sizes{100, 100}});

  training.devices[0].slowdown = 3;  // Each step now loses 15 ms.
  run(50);
  CHECK(splits.size() == 1);
  run(30);
  CHECK(training.controller.local_batches()[0] == within(0.15, 50));

  training.devices[0].slowdown = 1;
  run(5);
  CHECK(training.controller.local_batches() == sizes{100, 100});
  CHECK(splits.size() == 2);
}

TEST_CASE("the time of a step that compiles a new size is ignored") {
  batch_controller controller(2, fixed_at(200), rate_scaling::none, {.least = 1, .change_seconds = 1e-3});
  for (int step = 0; step < 3; ++step) controller.observe_times(sizes{100, 100}, std::vector{1.0, 1.0}, 1);
  for (const std::size_t size : {99, 98, 97}) controller.observe_times(sizes{size, 100}, std::vector{60.0, 1.0}, 60);
  CHECK(controller.local_batches() == sizes{100, 100});
}

TEST_CASE("the global batch too waits until a change has paid for itself") {
  for (const auto& [change_seconds, grows] : {std::pair(0.01, true), {100.0, false}}) {
    loop training(unequal_devices(), {.base = 128}, rate_scaling::linear, {8, 8, change_seconds});
    training.noise_scale = 100'000;
    training.run(200);
    CHECK((training.controller.batch() > 128) == grows);
  }
}

TEST_CASE("without balancing the split stays even") {
  loop training(unequal_devices(), {.base = 128, .most = 128, .balance = false});
  for (int step = 0; step < 30; ++step) {
    REQUIRE(training.controller.local_batches() == sizes(4, 32));
    training.run(1);
  }
}

TEST_CASE("a controller takes up where another left off") {
  loop training(unequal_devices(), {});
  training.noise_scale = 5000;
  training.run(200);
  const std::string saved = training.controller.save();

  batch_controller same(4);
  same.load(saved);
  CHECK(same.save() == saved);
  CHECK(same.batch() == training.controller.batch());
  CHECK(same.local_batches()[0] == within(0.03, static_cast<double>(training.controller.local_batches()[0])));

  batch_controller other(2, {.most = 200});
  other.load(saved);
  CHECK(other.noise_scale() == training.controller.noise_scale());
  CHECK(other.local_batches() == sizes{100, 100});

  for (std::size_t size = 0; size < saved.size(); size += 5)
    check_refusal("damaged", [&] { same.load(saved.substr(0, size)); });
  CHECK(same.save() == saved);
}

TEST_CASE("the controller refuses what makes no sense") {
  check_refusal("at least one device", [] { batch_controller(0); });
  check_refusal("from 1 to", [] { batch_controller(1, {.base = static_cast<std::size_t>(-5)}); });
  check_refusal("is not between", [] { batch_controller(1, {.base = 64, .most = 32}); });
  check_refusal("a limit for each device", [] { batch_controller(2, {.most_local = {500}}); });
  check_refusal("hold 20 samples", [] { batch_controller(2, {.most_local = {10, 10}}); });
  const auto shaped = [](const batch_options& options, batch_shapes shapes) {
    return [=] { batch_controller(2, options, rate_scaling::none, shapes); };
  };
  check_refusal("the multiple must be from 1", shaped({}, {.multiple = 0}));
  check_refusal("128, is not a multiple of 3", shaped({}, {.multiple = 3}));
  check_refusal("too small to give 72 to each of 2", shaped({}, {.multiple = 8, .least = 65}));
  check_refusal("device 1 holds 3 samples", shaped({.most_local = {200, 3}}, {.least = 4}));
  check_refusal("the devices hold 120", shaped({.most_local = {65, 63}}, {.multiple = 8}));
  check_refusal("change_seconds must be", shaped({}, {.change_seconds = -1}));

  batch_controller controller(2);
  const sizes parts{64, 64};
  check_refusal("each of 2 devices", [&] { controller.observe_times(sizes{1}, std::vector{1.0}, 1); });
  check_refusal("one time for each", [&] { controller.observe_times(parts, std::vector{1.0}, 1); });
  check_refusal("a time is negative", [&] { controller.observe_times(parts, std::vector{1.0, -1.0}, 1); });
  check_refusal("not finite", [&] { controller.observe_gradients(parts, std::vector{1.0, std::nan("")}, 1); });
  check_refusal("exceed the batch", [&] { static_cast<void>(controller.local_batches(129)); });
  check_refusal("no device 2", [&] { static_cast<void>(controller.straggling(2)); });
}

TEST_SUITE_END();

}  // namespace
}  // namespace training
