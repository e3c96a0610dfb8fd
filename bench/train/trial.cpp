#include "train/trial.hpp"

#include <yoke/train.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>

#include "timing.hpp"

namespace yoke::bench {
namespace {

constexpr std::size_t tests_per_pass = 10;

double thread_cpu_seconds() {
  timespec used{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) * 1e-9;
}

/// The perceptron's kernel, which one device may be slow to finish.
struct hindered_kernel {
  fashion::perceptron model;
  const std::optional<std::size_t>* straggler;  // It changes between steps.
  std::atomic<double>* cpu_seconds;

  void operator()(host_chunk chunk, view<const float> parameters, view<float> gradient, fashion::byte_samples images,
                  fashion::byte_samples labels) const {
    const auto start = std::chrono::steady_clock::now();
    const double used_before = thread_cpu_seconds();
    model(chunk, parameters, gradient, images, labels);
    *cpu_seconds += thread_cpu_seconds() - used_before;
    if (*straggler == chunk.device()) std::this_thread::sleep_for(3 * (std::chrono::steady_clock::now() - start));
  }
};

std::optional<std::size_t> straggler_at(double seconds, std::size_t devices) {
  const auto quarter = static_cast<std::size_t>(seconds / 0.25);
  return quarter % 2 == 1 ? std::optional(quarter / 2 % devices) : std::nullopt;
}

}  // namespace

trial_result run_trial(const training_problem& problem, const training_setup& setup, std::uint64_t seed,
                       const trial_limit& limit) {
  const auto& [training, test] = problem.data;
  executor runner = problem.devices.open({});
  const buffer parameters(problem.model.initial_parameters(seed));
  std::optional<std::size_t> straggler;
  std::atomic<double> kernel_seconds = 0;
  const train::batch_options batch{.base = setup.batch,
                                   .most = setup.scale_batch ? 0 : setup.batch,
                                   .most_local = setup.parts,
                                   .balance = setup.balance};
  train::trainer trainer(runner, parameters, std::tuple(training.images, training.labels),
                         hindered_kernel{problem.model, &straggler, &kernel_seconds}, train::adam{},
                         {.learning_rate = setup.rate, .batch = batch, .seed = seed});

  trial_result result;
  const std::size_t samples = training.images.rows();
  std::size_t tests = 0;
  const train::progress& last = trainer.run_until([&](const train::progress& now) {
    const std::size_t seen = now.passes * samples + now.position;
    const double passes = static_cast<double>(seen) / static_cast<double>(samples);
    trainer.set_learning_rate(setup.rate * std::max(0.0, 1 - passes / static_cast<double>(problem.passes)));
    if (setup.stragglers) straggler = straggler_at(now.seconds, now.local_batches.size());

    const bool finished = now.passes == problem.passes;
    const bool test_is_due = seen * tests_per_pass / samples > tests && result.seconds_to_target == never;
    if (test_is_due || finished) {
      tests = seen * tests_per_pass / samples;
      result.accuracy = problem.model.evaluate(parameters.read(), test.images.read(), test.labels.read()).accuracy;
    }
    if (test_is_due && result.accuracy >= problem.target) {
      result.seconds_to_target = now.seconds;
      result.passes_to_target = passes;
      result.steps_to_target = static_cast<double>(now.steps);
      if (limit.stop_at_target) return true;
    }
    return finished || now.seconds > limit.seconds;
  });
  result.seconds = last.seconds;
  const double passes = static_cast<double>(last.passes * samples + last.position) / static_cast<double>(samples);
  result.seconds_per_pass = last.seconds / passes;
  result.kernel_seconds_per_pass = kernel_seconds / passes;
  result.batch = static_cast<double>(last.batch);
  result.controller_fraction = last.controller_seconds / last.seconds;
  return result;
}

std::vector<double> speeds_alone(const training_problem& problem, std::size_t batch) {
  constexpr std::size_t timed_steps = 15;
  const std::optional<std::size_t> no_straggler;
  std::atomic<double> kernel_seconds = 0;
  const auto& training = problem.data.training;
  std::vector<double> speeds(problem.devices.descriptors().size());
  for (std::size_t device = 0; device < speeds.size(); ++device) {
    executor runner = problem.devices.open({});
    const buffer parameters(problem.model.initial_parameters(1));
    std::vector<std::size_t> parts(speeds.size());
    parts[device] = batch;
    train::trainer trainer(runner, parameters, std::tuple(training.images, training.labels),
                           hindered_kernel{problem.model, &no_straggler, &kernel_seconds}, train::adam{},
                           {.batch = {.base = batch, .most = batch, .most_local = parts, .balance = false}});
    std::vector<double> seconds;
    double so_far = 0;
    trainer.run_until([&](const train::progress& now) {
      seconds.push_back(now.seconds - std::exchange(so_far, now.seconds));
      return seconds.size() == timed_steps;
    });
    speeds[device] = 1 / median(seconds);
  }
  return speeds;
}

}  // namespace yoke::bench
