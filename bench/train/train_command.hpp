#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace yoke::bench {

struct train_options {
  std::string folder;  ///< Empty: where Debian puts Fashion-MNIST.
  std::string devices = "emulated,emulated:slowdown=2,emulated:slowdown=4,emulated:slowdown=8";
  std::size_t hidden = 128;
  std::size_t passes = 5;
  double target = 0.87;
  std::size_t seeds = 3;
  std::size_t batch = 256;
  double rate = 0.004;
  bool compare = false;
  std::vector<std::size_t> batches{128, 256, 512};
  std::vector<double> rates{0.004, 0.008, 0.016};
  bool ablation = false;
  bool json = false;
};

/// Times a perceptron's training to a test accuracy.
void run_train(const train_options& options);

}  // namespace yoke::bench
