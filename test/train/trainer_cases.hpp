#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <limits>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <vector>

#include "train/regression.hpp"

namespace training {

using yoke::emulated_device;
using yoke::host_device;
using yoke::train::adam;
using yoke::train::progress;
using yoke::train::sgd;
using yoke::train::trainer;

/// Every way to hold the data: in host memory, on the device, and gathered for each step.
inline std::vector<yoke::device> mixed_devices() {
  return {emulated_device(), host_device(2), emulated_device({.memory_bytes = 8'000}), host_device(1)};
}

TEST_SUITE_BEGIN("trainer");

TEST_CASE("any split gives the one-device gradient") {
  constexpr std::size_t samples = 256;
  conformance::random dice(1);
  yoke::executor executor(mixed_devices());
  std::vector<std::vector<std::size_t>> splits{{256, 0, 0, 0}, {0, 256, 0, 0}, {1, 1, 1, 253}, {8, 24, 96, 128}};
  for (int more = 0; more < 12; ++more) {
    std::vector<std::size_t>& parts = splits.emplace_back(std::vector{dice.below(80), dice.below(80), dice.below(80)});
    parts.push_back(samples - yoke::detail::total_of(parts));
  }
  for (const auto& parts : splits) {
    const regression problem(samples, 11);
    trainer fit(executor, problem.weights, problem.data(), least_squares{}, sgd{.momentum = 0},
                {.learning_rate = 1, .batch = split_as(parts)});
    CHECK(fit.run_to_pass(1).local_batches == parts);
    std::vector<double> expected = problem.gradient(std::vector<double>(11));
    CHECK(fit.progress().gradient_norm ==
          within(1e-5, std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0))));
    for (double& each : expected) each = -each;
    check_close(problem.values(), expected);
  }
}

TEST_CASE("every sample is used once in each pass, in a new order, while the regulators work") {
  constexpr std::size_t samples = 1009;
  for (const auto& devices : {mixed_devices(), {emulated_device({.memory_bytes = 8'000})}}) {
    const regression problem(samples);
    const std::span<const float> inputs = problem.inputs.read();
    std::mutex lock;
    std::vector<std::size_t> used;
    bool rows_match = true;
    const least_squares kernel{[&](const yoke::host_chunk& chunk, yoke::view<float>, const float_samples& x) {
      const std::scoped_lock mine(lock);
      for (std::size_t i = chunk.begin(); i < chunk.end(); ++i) {
        used.push_back(x.index(i));
        rows_match = rows_match && std::equal(x.row(i), x.row(i) + x.columns(), &inputs[x.index(i) * x.columns()]);
      }
    }};
    yoke::executor executor(devices);
    trainer fit(executor, problem.weights, problem.data(), kernel, adam{}, {.batch = {.base = 24, .least = 5}});
    std::vector<std::size_t> all(samples);
    std::iota(all.begin(), all.end(), std::size_t{0});
    std::vector<std::size_t> last_start;
    for (std::size_t pass = 1; pass <= 4; ++pass) {
      CHECK(fit.run_to_pass(pass).position == 0);
      std::vector<std::size_t> start(used.begin(), used.begin() + 200);
      std::ranges::sort(start);
      std::vector<std::size_t> shared;
      std::ranges::set_intersection(start, last_start, std::back_inserter(shared));
      last_start = start;
      CHECK(shared.size() < 80);  // 40 by chance.
      std::ranges::sort(used);
      CHECK(std::exchange(used, {}) == all);
    }
    CHECK(rows_match);
    CHECK(fit.progress().noise_scale > 0);
  }
}

TEST_CASE("the order of samples is the same everywhere, and a pass has no tiny last step") {
  std::vector<std::size_t> order(8);
  yoke::detail::shuffle_samples(order, 5, 2);
  CHECK(order == std::vector<std::size_t>{0, 4, 3, 7, 6, 5, 1, 2});
  CHECK(yoke::detail::next_step_size(1024, 256) == 256);
  CHECK(yoke::detail::next_step_size(1025, 256) == 205);
}

TEST_CASE("SGD and Adam follow their formulas") {
  constexpr std::size_t size = 1030;  // More than a block.
  constexpr double rate = 0.01;
  const regression problem(8, size);
  yoke::executor executor({emulated_device(), host_device(1)});
  const yoke::train::options options{.learning_rate = rate, .batch = even_at(8)};
  std::vector<double> expected(size);
  std::vector<double> first(size);
  std::vector<double> second(size);

  SUBCASE("SGD") {
    trainer(executor, problem.weights, problem.data(), least_squares{}, sgd{0.5F, 2}, options).run(3);
    for (int step = 1; step <= 3; ++step) {
      const std::vector<double> gradient = problem.gradient(expected);
      for (std::size_t j = 0; j < size; ++j)
        expected[j] -= rate * ((first[j] = 0.5 * first[j] + gradient[j]) + 2 * expected[j]);
    }
  }
  SUBCASE("Adam") {
    trainer(executor, problem.weights, problem.data(), least_squares{}, adam{0.75F, 0.5F, 0.125F, 2}, options).run(3);
    for (int step = 1; step <= 3; ++step) {
      const std::vector<double> gradient = problem.gradient(expected);
      for (std::size_t j = 0; j < size; ++j) {
        first[j] = 0.75 * first[j] + 0.25 * gradient[j];
        second[j] = 0.5 * second[j] + 0.5 * gradient[j] * gradient[j];
        const double root = std::sqrt(second[j] / (1 - std::pow(0.5, step)));
        expected[j] -= rate * (first[j] / (1 - std::pow(0.75, step)) / (root + 0.125) + 2 * expected[j]);
      }
    }
  }
  check_close(problem.values(), expected);
}

TEST_CASE("a step of the user's own keeps its state, and sees the scaled rate") {
  const regression problem(300);
  std::vector<yoke::train::step_info> steps;
  const auto count = [&](yoke::host_chunk, yoke::train::step_info step, yoke::view<float> weights,
                         yoke::view<const float> /*gradient*/, yoke::view<float> state) {
    steps.push_back(step);
    weights[0] = state(2, 4) += 1;
  };
  yoke::executor executor(mixed_devices());
  trainer fit(executor, problem.weights, problem.data(), least_squares{},
              yoke::train::custom_step{count, std::size_t{3}}, {.learning_rate = 0.5, .batch = {.base = 16}});
  double noise = 0;
  std::size_t scaled = 0;
  fit.run_until([&](const progress& now) {
    const double expected = 0.5 * (1 + noise / 16) / (1 + noise / static_cast<double>(now.batch));
    scaled += expected != 0.5 && now.learning_rate == doctest::Approx(expected).epsilon(1e-9) ? 1 : 0;
    noise = now.noise_scale;
    CHECK(steps.back().number == now.steps);
    CHECK(steps.back().batch == now.batch);
    CHECK(steps.back().learning_rate == static_cast<float>(now.learning_rate));
    return now.steps == 40;
  });
  CHECK(steps.front().learning_rate == 0.5F);
  CHECK(scaled > 0);
  CHECK(problem.values()[0] == 40);
}

TEST_CASE("run counts on from the passes so far, and equal bounds fix the batch and the rate") {
  const regression problem(1025);
  yoke::executor executor(mixed_devices());
  trainer fit(executor, problem.weights, problem.data(), least_squares{}, sgd{},
              {.batch = {.least = 256, .most = 256}});
  CHECK(fit.run(1).passes == 1);
  CHECK(fit.run(5).passes == 6);
  CHECK((fit.progress().batch <= 256 && fit.progress().learning_rate == 1e-3));
}

TEST_CASE("on every thread of a CPU, a kernel may read the data set directly") {
  const regression problem(64);
  std::atomic<std::size_t> seen = 0;
  const auto look = [&](yoke::host_chunk chunk, yoke::view<const float> /*weights*/, yoke::view<float> /*gradient*/,
                        yoke::train::samples<float> /*inputs*/, yoke::train::samples<float> /*targets*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // So that another thread takes the other chunk.
    seen += std::get<1>(problem.data()).read().empty() ? 0 : chunk.size();
  };
  yoke::executor executor({yoke::host_device(2)});
  trainer(executor, problem.weights, problem.data(), look, sgd{}, {.batch = even_at(8)}).run(1);
  CHECK(seen == 64);
}

TEST_CASE("training finds the best weights, with everything on") {
  const regression problem(2000);
  yoke::executor executor(mixed_devices());
  trainer fit(executor, problem.weights, problem.data(), least_squares{}, sgd{},
              {.learning_rate = 0.02, .batch = {.base = 16, .most = 64}});
  fit.run_to_pass(8);
  check_close(problem.values(), std::vector<float>(5, 1), 1e-3);
  const std::size_t steps = fit.progress().steps;
  CHECK(fit.run_to_pass(8).steps == steps);
}

TEST_CASE("data and parameters stay on the devices, and data that does not fit comes a batch at a time") {
  const regression problem(4000, 50);
  std::vector<float> lent(problem.inputs.read().begin(), problem.inputs.read().end());
  const auto inputs = yoke::borrow(std::span<const float>(lent), 50);
  const auto writes_of = [](const auto& buffer) { return yoke::detail::handles::state(buffer)->host_writes(); };
  yoke::executor executor({emulated_device(), emulated_device({.memory_bytes = 40'000})});
  std::vector<const float*> homes(2);
  std::atomic<std::size_t> in_place = 0;
  const least_squares kernel{[&](const yoke::host_chunk& chunk, yoke::view<float>, const float_samples& x) {
    const float* const home = x.row(0) - x.index(0) * x.columns();
    in_place += std::exchange(homes[chunk.device()], home) == home && chunk.device() == 0 ? 1 : 0;
  }};
  trainer fit(executor, problem.weights, std::tuple(inputs, problem.targets), kernel, adam{}, {.batch = even_at(100)});
  take_steps(fit, 20);
  CHECK(in_place == 19);
  CHECK(writes_of(inputs) == 1);
  CHECK_FALSE(yoke::detail::handles::state(problem.weights)->current_on_host());
  const auto devices = executor.run(yoke::graph{}).devices();
  CHECK(devices[0].peak_memory_bytes > lent.size() * sizeof(float));
  CHECK(devices[1].peak_memory_bytes < 60 * 51 * sizeof(float) + 3000);
}

TEST_CASE("memory bounds the local batches") {
  const regression problem(3000);
  yoke::executor executor(
      {emulated_device({.memory_bytes = 30'000}), emulated_device({.slowdown = 4, .memory_bytes = 300'000})});
  trainer fit(executor, problem.weights, problem.data(), least_squares{}, adam{},
              {.batch = {.base = 100}, .scratch_bytes = 1000});
  fit.run_until([](const progress& now) {
    CHECK(now.local_batches[0] < 30);
    CHECK(now.local_batches[1] < 300);
    return now.steps == 50;
  });
  check_refusal("the least batch is 1000", [&] {
    trainer(executor, problem.weights, problem.data(), least_squares{}, adam{},
            {.batch = {.base = 1000}, .scratch_bytes = 1000});
  });
}

TEST_CASE("where no device has room for the optimiser, the host keeps it") {
  const auto train_on = [](const yoke::device& each) {
    const regression problem(12, 1000);
    yoke::executor executor({each, each, each});
    trainer(executor, problem.weights, problem.data(), least_squares{}, adam{}, {.batch = even_at(3)}).run(2);
    return problem.values();
  };
  CHECK(train_on(emulated_device({.memory_bytes = 20'000})) == train_on(emulated_device()));
}

TEST_CASE("a bad gradient or an exception undoes its step, and training can go on") {
  const auto train_with = [](const std::function<void(float&)>& harm, const std::function<void(trainer&)>& expect) {
    const regression problem(100);
    bool armed = false;
    const least_squares kernel{[&](const yoke::host_chunk& chunk, yoke::view<float> gradient, const float_samples&) {
      if (armed && chunk.device() == 1) harm(gradient[4]);
    }};
    yoke::executor executor({emulated_device(), emulated_device()});
    trainer fit(executor, problem.weights, problem.data(), kernel, adam{}, {.batch = even_at(10)});
    take_steps(fit, 6);
    const std::vector<float> last_good = problem.values();
    armed = true;
    expect(fit);
    CHECK(problem.values() == last_good);
    CHECK(fit.progress().steps == 6);
    armed = false;
    fit.run_to_pass(2);
    return problem.values();
  };
  const std::vector<float> unharmed = train_with({}, [](trainer&) {});
  for (const float poison : {std::nanf(""), -std::numeric_limits<float>::infinity(), 1e30F}) {
    CHECK(unharmed == train_with([=](float& slope) { slope = poison; },
                                 [](trainer& fit) {
                                   check_refusal("step 7: the gradient from device 1 (emulated 1/1) is not finite",
                                                 [&] { fit.run_to_pass(2); });
                                 }));
  }
  CHECK(unharmed == train_with([](float&) { throw std::domain_error("the kernel's own"); },
                               [](trainer& fit) { CHECK_THROWS_AS(fit.run_to_pass(2), std::domain_error); }));
}

TEST_CASE("a data set smaller than the batch, or than the list of devices, is one step") {
  yoke::executor executor(mixed_devices());
  for (const std::size_t samples : {1, 3}) {
    const regression problem(samples);
    trainer fit(executor, problem.weights, problem.data(), least_squares{}, adam{});
    CHECK(fit.run_to_pass(30).steps == 30);
    CHECK(fit.progress().batch == samples);
  }
}

TEST_CASE("the trainer refuses what makes no sense") {
  const regression problem(10);
  yoke::executor executor({emulated_device()});
  const auto make = [&](const yoke::buffer<float>& weights, const yoke::buffer<float>& targets, const auto& optimiser,
                        const yoke::train::options& options = {}) {
    trainer(executor, weights, std::tuple(problem.inputs, targets), least_squares{}, optimiser, options);
  };
  check_refusal("9 and 10 rows", [&] { make(problem.weights, yoke::buffer<float>(9), adam{}); });
  check_refusal("no parameters", [&] { make(yoke::buffer<float>(0), problem.targets, adam{}); });
  check_refusal("also part of the data set", [&] { make(problem.targets, problem.targets, adam{}); });
  check_refusal("beta2", [&] { make(problem.weights, problem.targets, adam{.beta2 = 1}); });
  check_refusal("epsilon", [&] { make(problem.weights, problem.targets, adam{.epsilon = 0}); });
  check_refusal("momentum", [&] { make(problem.weights, problem.targets, sgd{.momentum = std::nanf("")}); });
  check_refusal("weight_decay", [&] { make(problem.weights, problem.targets, sgd{.weight_decay = -1}); });
  check_refusal("learning rate", [&] { make(problem.weights, problem.targets, sgd{}, {.learning_rate = -1}); });
  check_refusal("no samples",
                [&] { trainer(executor, problem.weights, regression(0).data(), least_squares{}, sgd{}); });
  executor = yoke::executor({emulated_device({.memory_bytes = 50})});
  check_refusal("no device has room", [&] { make(problem.weights, problem.targets, sgd{}); });
}

TEST_SUITE_END();

}  // namespace training
