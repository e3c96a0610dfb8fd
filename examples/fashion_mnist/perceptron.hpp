#pragma once

#include <yoke/chunk.hpp>
#include <yoke/train/samples.hpp>
#include <yoke/view.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace fashion {

using byte_samples = yoke::train::samples<std::uint8_t>;

/// One hidden layer of ReLUs, then softmax and cross-entropy. The parameters are each layer's weights, with a column
/// for each input, and then its biases.
struct perceptron {
  std::size_t inputs = 784;
  std::size_t hidden = 128;
  std::size_t classes = 10;

  /// Pixels are scaled to about zero mean and unit variance over Fashion-MNIST.
  YOKE_HD static float input(std::uint8_t pixel) { return (static_cast<float>(pixel) - 73) * (1 / 90.0F); }

  [[nodiscard]] YOKE_HD std::size_t hidden_biases() const { return hidden * inputs; }
  [[nodiscard]] YOKE_HD std::size_t output_weights() const { return hidden_biases() + hidden; }
  [[nodiscard]] YOKE_HD std::size_t output_biases() const { return output_weights() + classes * hidden; }
  [[nodiscard]] YOKE_HD std::size_t size() const { return output_biases() + classes; }

  [[nodiscard]] std::vector<float> initial_parameters(std::uint64_t seed) const;

  /// The kernel for CPUs: adds the gradient of each sample's loss.
  void operator()(yoke::host_chunk chunk, yoke::view<const float> parameters, yoke::view<float> gradient,
                  byte_samples images, byte_samples labels) const;

  struct score {
    double accuracy = 0;
    double loss = 0;  ///< The mean.
  };

  /// Uses every core.
  [[nodiscard]] score evaluate(std::span<const float> parameters, std::span<const std::uint8_t> images,
                               std::span<const std::uint8_t> labels) const;
};

}  // namespace fashion
