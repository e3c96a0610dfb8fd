#include "perceptron.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <random>

namespace fashion {
namespace {

using matrix = Eigen::MatrixXf;

/// Samples go through the layers so many at a time, which keeps their activations in the cache.
constexpr std::size_t tile = 256;

Eigen::Index extent(std::size_t count) { return static_cast<Eigen::Index>(count); }

/// Parameters or their gradient, as matrices.
template <class Matrix>
struct layers {
  Eigen::Map<Matrix> hidden_weights;
  Eigen::Map<Matrix> hidden_biases;
  Eigen::Map<Matrix> output_weights;
  Eigen::Map<Matrix> output_biases;

  layers(const perceptron& model, auto* values)
      : hidden_weights(values, extent(model.hidden), extent(model.inputs)),
        hidden_biases(values + model.hidden_biases(), extent(model.hidden), 1),
        output_weights(values + model.output_weights(), extent(model.classes), extent(model.hidden)),
        output_biases(values + model.output_biases(), extent(model.classes), 1) {}
};

/// Each has a column for each sample.
struct activations {
  matrix inputs;
  matrix hidden;
  matrix chances;
};

template <class ImageAt>
activations forward(const layers<const matrix>& net, std::size_t samples, ImageAt image_at) {
  activations out{matrix(net.hidden_weights.cols(), extent(samples)), {}, {}};
  for (std::size_t i = 0; i < samples; ++i) {
    const std::uint8_t* const image = image_at(i);
    std::transform(image, image + out.inputs.rows(), out.inputs.col(extent(i)).data(),
                   [](std::uint8_t pixel) { return perceptron::input(pixel); });
  }
  out.hidden.noalias() = net.hidden_weights * out.inputs;
  out.hidden = (out.hidden.colwise() + net.hidden_biases.col(0)).cwiseMax(0.0F);
  out.chances.noalias() = net.output_weights * out.hidden;
  for (auto scores : out.chances.colwise()) {
    scores += net.output_biases.col(0);
    scores = (scores.array() - scores.maxCoeff()).max(-50.0F).exp();  // Smaller chances lead to subnormal numbers.
    scores /= scores.sum();
  }
  return out;
}

}  // namespace

std::vector<float> perceptron::initial_parameters(std::uint64_t seed) const {
  std::mt19937_64 bits(seed);
  std::vector<float> values(size());
  const auto scatter = [&](std::size_t begin, std::size_t end, std::size_t fan_in) {
    const float reach = 1 / std::sqrt(static_cast<float>(fan_in));
    for (std::size_t i = begin; i < end; ++i) values[i] = reach * (static_cast<float>(bits() >> 40U) * 0x1p-23F - 1);
  };
  scatter(0, hidden_biases(), inputs);
  scatter(output_weights(), output_biases(), hidden);
  return values;
}

void perceptron::operator()(yoke::host_chunk chunk, yoke::view<const float> parameters, yoke::view<float> gradient,
                            byte_samples images, byte_samples labels) const {
  const layers<const matrix> net(*this, parameters.data());
  layers<matrix> sums(*this, gradient.data());
  for (std::size_t first = chunk.begin(); first < chunk.end(); first += tile) {
    const std::size_t count = std::min(tile, chunk.end() - first);
    auto [in, active, error] = forward(net, count, [&](std::size_t i) { return images.row(first + i); });
    for (std::size_t i = 0; i < count; ++i) error(labels(first + i), extent(i)) -= 1;
    sums.output_weights.noalias() += error * active.transpose();
    sums.output_biases += error.rowwise().sum();

    matrix blame = net.output_weights.transpose() * error;
    blame = (active.array() > 0).select(blame, 0.0F);
    sums.hidden_weights.noalias() += blame * in.transpose();
    sums.hidden_biases += blame.rowwise().sum();
  }
}

perceptron::score perceptron::evaluate(std::span<const float> parameters, std::span<const std::uint8_t> images,
                                       std::span<const std::uint8_t> labels) const {
  const layers<const matrix> net(*this, parameters.data());
  std::vector<score> tiles((labels.size() + tile - 1) / tile);
  tbb::parallel_for(std::size_t{0}, tiles.size(), [&](std::size_t which) {
    const std::size_t first = which * tile;
    const std::size_t count = std::min(tile, labels.size() - first);
    const matrix chances = forward(net, count, [&](std::size_t i) { return &images[(first + i) * inputs]; }).chances;
    for (std::size_t i = 0; i < count; ++i) {
      Eigen::Index guess = 0;
      chances.col(extent(i)).maxCoeff(&guess);
      tiles[which].accuracy += guess == labels[first + i] ? 1 : 0;
      tiles[which].loss -= std::log(chances(labels[first + i], extent(i)));
    }
  });
  score total;
  for (const score& each : tiles) total = {total.accuracy + each.accuracy, total.loss + each.loss};
  const auto samples = static_cast<double>(labels.size());
  return {total.accuracy / samples, total.loss / samples};
}

}  // namespace fashion
