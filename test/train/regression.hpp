#pragma once

#include <yoke/train.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <tuple>
#include <vector>

#include "train/support.hpp"

// Least squares: a model whose gradient a test can work out for itself.
namespace training {

using float_samples = yoke::train::samples<float>;

struct regression {
  yoke::buffer<float> inputs;
  yoke::buffer<float> targets;
  yoke::buffer<float> weights;

  /// The best weights are all 1.
  explicit regression(std::size_t samples, std::size_t columns = 5)
      : inputs(samples, columns), targets(samples), weights(columns) {
    conformance::random dice(3);
    const std::span<float> x = inputs.write();
    const std::span<float> y = targets.write();
    for (std::size_t i = 0; i < x.size(); ++i) y[i / columns] += x[i] = static_cast<float>(dice.below(17)) / 8 - 1;
  }

  [[nodiscard]] auto data() const { return std::tuple(inputs, targets); }
  [[nodiscard]] std::vector<float> values() const { return {weights.read().begin(), weights.read().end()}; }

  /// Of the mean loss of the chosen samples, or of all, in double precision.
  [[nodiscard]] std::vector<double> gradient(const std::vector<double>& at,
                                             std::span<const std::size_t> chosen = {}) const {
    std::vector<double> mean(at.size());
    const std::size_t count = chosen.empty() ? inputs.rows() : chosen.size();
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t row = chosen.empty() ? i : chosen[i];
      const std::span<const float> x = inputs.read().subspan(row * at.size(), at.size());
      double residual = -targets.read()[row];
      for (std::size_t j = 0; j < at.size(); ++j) residual += at[j] * x[j];
      for (std::size_t j = 0; j < at.size(); ++j) mean[j] += residual * x[j] / static_cast<double>(count);
    }
    return mean;
  }
};

YOKE_HD inline void add_gradients(yoke::range part, yoke::view<const float> weights, yoke::view<float> gradient,
                                  const float_samples& x, const float_samples& y) {
  for (std::size_t i = part.begin; i < part.end; ++i) {
    float residual = -y(i);
    for (std::size_t j = 0; j < x.columns(); ++j) residual += weights[j] * x(i, j);
    for (std::size_t j = 0; j < x.columns(); ++j) gradient[j] += residual * x(i, j);
  }
}

struct least_squares {
  /// Called after the work, at once from several devices.
  std::function<void(const yoke::host_chunk&, yoke::view<float> gradient, const float_samples&)> meddle;

  void operator()(yoke::host_chunk chunk, yoke::view<const float> weights, yoke::view<float> gradient, float_samples x,
                  float_samples y) const {
    add_gradients({chunk.begin(), chunk.end()}, weights, gradient, x, y);
    if (meddle) meddle(chunk, gradient, x);
  }
};

/// A split that no timing changes.
inline yoke::train::batch_options even_at(std::size_t batch) {
  return {.base = batch, .most = batch, .balance = false};
}

inline yoke::train::batch_options split_as(const std::vector<std::size_t>& parts) {
  yoke::train::batch_options batch = even_at(yoke::detail::total_of(parts));
  batch.most_local = parts;
  return batch;
}

inline void take_steps(yoke::train::trainer& trainer, std::size_t steps) {
  trainer.run_until([&](const yoke::train::progress& /*now*/) { return --steps == 0; });
}

template <class Expected>
void check_close(const std::vector<float>& values, const std::vector<Expected>& expected, double tolerance = 1e-5) {
  REQUIRE(values.size() == expected.size());
  double worst = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double difference = std::abs(static_cast<double>(values[i]) - expected[i]);
    if (std::isnan(difference) || difference > worst) worst = difference;
  }
  CHECK(worst < tolerance);
}

/// Two passes in steps of 10 with one poisoned sample must be plain SGD with momentum over the other steps.
template <class Kernel>
void check_skipping(yoke::executor& executor, Kernel kernel, float poison) {
  constexpr std::size_t bad_sample = 17;
  const regression problem(60);
  std::vector<double> expected(5);
  std::vector<double> velocity(5);
  std::vector<std::size_t> order(60);
  for (std::size_t first = 0; first < 2 * order.size(); first += 10) {
    yoke::detail::shuffle_samples(order, 0, first / order.size());
    const auto batch = std::span(order).subspan(first % order.size(), 10);
    if (std::ranges::count(batch, bad_sample) > 0) continue;
    const std::vector<double> slopes = problem.gradient(expected, batch);
    for (std::size_t j = 0; j < 5; ++j) expected[j] -= 0.1 * (velocity[j] = 0.5 * velocity[j] + slopes[j]);
  }

  problem.targets.write()[bad_sample] = poison;
  yoke::train::trainer fit(executor, problem.weights, problem.data(), std::move(kernel),
                           yoke::train::sgd{.momentum = 0.5},
                           {.learning_rate = 0.1, .batch = even_at(10), .most_skips_in_a_row = 2});
  CHECK(fit.run(2).steps == 10);
  CHECK(fit.progress().skipped_steps == 2);
  check_close(problem.values(), expected);
}

}  // namespace training
