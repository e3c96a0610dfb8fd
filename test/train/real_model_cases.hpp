#pragma once

#include <yoke/train.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <vector>

#include "data_set.hpp"
#include "train/regression.hpp"

namespace training {

/// A small perceptron, a little way into its training on part of Fashion-MNIST.
struct real_model {
  static constexpr std::size_t samples = 2048;

  yoke::buffer<std::uint8_t> images{samples, 784};
  yoke::buffer<std::uint8_t> labels{samples};
  fashion::perceptron model{.hidden = 8};
  yoke::buffer<float> parameters{model.initial_parameters(1)};
  yoke::executor executor{std::vector(4, yoke::emulated_device())};

  real_model() {
    const fashion::data_set data(fashion::usual_folder);
    std::copy_n(data.training.images.read().begin(), samples * 784, images.write().begin());
    std::copy_n(data.training.labels.read().begin(), samples, labels.write().begin());
    trainer_with({.batch = even_at(128)}).run(1);
  }

  yoke::train::trainer trainer_with(const yoke::train::options& options) {
    return {executor, parameters, std::tuple(images, labels), model, yoke::train::adam{}, options};
  }

  [[nodiscard]] std::vector<float> gradient_of(std::size_t sample) const {
    std::vector<float> values(parameters.read().begin(), parameters.read().end());
    std::vector<float> gradient(values.size());
    const auto bound = [](std::vector<float>& all) {
      return yoke::view<float>({reinterpret_cast<std::byte*>(all.data()), {0, all.size()}, all.size(), 1}, false);
    };
    model(yoke::host_chunk(yoke::detail::launch{.indices = {0, 1}}), bound(values), bound(gradient),
          {images.read().data(), 784, &sample, false}, {labels.read().data(), 1, &sample, false});
    return gradient;
  }

  void check_gradient_against_loss() const {
    const std::vector<float> gradient = gradient_of(0);
    std::vector<float> values(parameters.read().begin(), parameters.read().end());
    const auto loss_with = [&](std::size_t i, float change) {
      const float kept = std::exchange(values[i], values[i] + change);
      const double loss = model.evaluate(values, images.read().first(784), labels.read().first(1)).loss;
      values[i] = kept;
      return loss;
    };
    std::vector<float> analytic;
    std::vector<double> numeric;
    for (std::size_t i = 0; i < values.size(); i += i < model.hidden_biases() - 101 ? 101 : 1) {
      analytic.push_back(gradient[i]);
      numeric.push_back((loss_with(i, 1e-3F) - loss_with(i, -1e-3F)) / 2e-3);
    }
    CHECK(std::ranges::max(analytic) > 0.1);
    check_close(analytic, numeric, 2e-3);
  }

  /// From the gradient of each sample alone.
  [[nodiscard]] double exact_noise_scale() const {
    std::vector<double> mean(model.size());
    double mean_square = 0;
    for (std::size_t sample = 0; sample < samples; ++sample) {
      const std::vector<float> gradient = gradient_of(sample);
      for (std::size_t i = 0; i < mean.size(); ++i) {
        mean[i] += gradient[i] / double{samples};
        mean_square += gradient[i] * gradient[i] / double{samples};
      }
    }
    const double square_of_mean = std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.0);
    const double variance = (mean_square - square_of_mean) * samples / (samples - 1);
    return variance / (square_of_mean - variance / samples);
  }
};

TEST_CASE("on the real model, the noise scale agrees with per-sample gradients" * doctest::test_suite("real-model") *
          doctest::skip(!std::filesystem::exists(fashion::usual_folder))) {
  real_model real;
  real.check_gradient_against_loss();

  yoke::train::trainer frozen = real.trainer_with({.learning_rate = 0, .batch = split_as({4, 12, 48, 64})});
  double estimate = 0;
  take_steps(frozen, 50);
  frozen.run_until([&](const yoke::train::progress& now) {
    estimate += now.noise_scale / 400;
    return now.steps == 450;
  });
  const double exact = real.exact_noise_scale();
  MESSAGE("noise scale: ", estimate, " estimated, ", exact, " from per-sample gradients");
  CHECK(estimate == within(0.05, exact));
}

}  // namespace training
