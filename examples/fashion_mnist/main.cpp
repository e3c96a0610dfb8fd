// Trains a multilayer perceptron on Fashion-MNIST: on the GPUs when nvcc compiled this and there are some, and
// otherwise on four emulated devices of unequal speed. With a checkpoint, kill it at any moment and start it again.
#include <yoke/train.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <filesystem>
#include <iostream>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "data_set.hpp"
#include "journal.hpp"
#include "perceptron.hpp"
#ifdef __CUDACC__
#include "gpu_perceptron.cuh"
#endif

namespace {

constexpr std::size_t passes = 5;
constexpr std::size_t tests_per_pass = 10;
constexpr double learning_rate = 0.002;

std::vector<yoke::device> choose_devices() {
  std::vector<yoke::device> devices = yoke::cuda_devices();
  if (!devices.empty()) return devices;
  for (const double slowdown : {1, 2, 4, 8}) devices.push_back(yoke::emulated_device({.slowdown = slowdown}));
  return devices;
}

auto gradient_kernel(const fashion::perceptron& model) {
#ifdef __CUDACC__
  return yoke::kernels{model, fashion::gpu_perceptron(model)};
#else
  return model;
#endif
}

/// Returns the test accuracy.
double train(const std::string& folder, const std::string& checkpoint, const std::string& plot) {
  const fashion::data_set data(folder);
  const fashion::perceptron model = data.model(128);
  const yoke::buffer parameters(model.initial_parameters(1));
  const auto accuracy = [&] {
    return model.evaluate(parameters.read(), data.test.images.read(), data.test.labels.read()).accuracy;
  };

  const std::vector<yoke::device> devices = choose_devices();
  yoke::executor executor(devices);
  yoke::train::trainer trainer(executor, parameters, std::tuple(data.training.images, data.training.labels),
                               gradient_kernel(model), yoke::train::adam{},
                               {.learning_rate = learning_rate, .batch = {.base = 128}});
  if (!checkpoint.empty() && trainer.load(checkpoint))
    std::cout << "resuming after step " << trainer.progress().steps << '\n';
  if (trainer.progress().passes >= passes) return accuracy();

  fashion::journal journal(devices);
  const std::size_t samples = data.training.images.rows();
  trainer.run_until([&](const yoke::train::progress& now) {
    const std::size_t seen = now.passes * samples + now.position;
    const double done = static_cast<double>(seen) / static_cast<double>(samples);
    trainer.set_learning_rate(learning_rate * (1 - done / passes));
    journal.note_step(now);
    if (seen * tests_per_pass / samples > (seen - now.batch) * tests_per_pass / samples) {
      journal.note_accuracy(now, done, accuracy());
      if (!checkpoint.empty()) trainer.save(checkpoint);
    }
    return now.passes == passes;
  });
  journal.plot(plot);
  std::cout << "the plot is in " << plot << '\n';
  return accuracy();
}

}  // namespace

int main(int count, char** arguments) {
  std::map<std::string, std::string> options{
      {"--data", fashion::usual_folder}, {"--checkpoint", ""}, {"--plot", "fashion-mnist.svg"}};
  for (int i = 1; i < count; i += 2) {
    if (!options.contains(arguments[i]) || i + 1 == count) {
      std::cerr << "usage: " << arguments[0] << " [--data FOLDER] [--checkpoint FILE] [--plot FILE.svg]\n";
      return 2;
    }
    options[arguments[i]] = arguments[i + 1];
  }
  try {
    if (options["--data"] == fashion::usual_folder && !std::filesystem::exists(fashion::usual_folder)) {
      std::cout << "skipped: this example needs Debian's package dataset-fashion-mnist, or --data\n";
      return 77;
    }
    const double accuracy = train(options["--data"], options["--checkpoint"], options["--plot"]);
    std::cout << "test accuracy " << accuracy << '\n';
    return accuracy >= 0.87 ? 0 : 1;
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 2;
  }
}
