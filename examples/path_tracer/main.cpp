// A progressive path tracer: each epoch adds one sample to every pixel, and the picture has the same bits however the
// rows are shared out. Compiled by nvcc, it uses the GPUs too.
#include <yoke/yoke.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <exception>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "ppm.hpp"
#include "scene.hpp"
#include "trace.hpp"

namespace {

struct rendering {
  explicit rendering(yoke::shape size) : sums(size.rows, size.columns) {
    const yoke::buffer spheres(room::furniture());
    task = graph.for_each("trace", size, yoke::read(graph.epoch()), yoke::read(spheres, yoke::whole),
                          yoke::update(sums), add_sample{});
  }

  yoke::buffer<vec3> sums;
  yoke::graph graph;
  yoke::node task;
};

/// Renders a small picture on one thread, and again in several other ways.
void check_that_splits_agree() {
  constexpr yoke::shape size{120, 160};
  constexpr std::size_t samples = 6;
  const rendering alone(size);
  yoke::executor({yoke::host_device(1)}).run(alone.graph, samples);
  const auto expected = alone.sums.read();
  const auto is_finite = [](vec3 sum) { return std::isfinite(sum.x + sum.y + sum.z); };
  const auto is_lit = [](vec3 sum) { return sum.x > 0; };
  if (!std::ranges::all_of(expected, is_finite) || std::ranges::count_if(expected, is_lit) < std::ssize(expected) / 2) {
    throw std::runtime_error("the picture is dark, or not finite");
  }

  const auto compare = [&](const std::string& how, yoke::executor executor, const std::vector<double>& ratios) {
    const rendering shared(size);
    if (!ratios.empty()) shared.task.pin(ratios);
    executor.run(shared.graph, samples);
    if (!std::ranges::equal(std::as_bytes(shared.sums.read()), std::as_bytes(expected))) {
      throw std::runtime_error("the picture differs " + how);
    }
    std::cout << "The same bits as on one thread " << how << '\n';
  };
  const std::vector mixed{yoke::host_device(2), yoke::emulated_device(), yoke::emulated_device({.slowdown = 3})};
  compare("on three devices, split 1:1:1", yoke::executor(mixed), {1, 1, 1});
  compare("on three devices, split 1:9:4", yoke::executor(mixed), {1, 9, 4});
  compare("on three devices, balanced", yoke::executor(mixed), {});
  compare("on all of this host", yoke::executor(), {});
  for (const yoke::device& gpu : yoke::cuda_devices()) compare("on " + gpu.name(), yoke::executor({gpu}), {});
}

/// The sums stay on the devices. They are read to write the file, each time that the samples have doubled.
void render(const std::string& file, std::size_t samples) {
  const rendering picture({480, 640});
  yoke::executor executor;
  for (std::size_t done = 0; done < samples;) {
    const yoke::report report = executor.run(picture.graph, std::clamp<std::size_t>(done, 1, samples - done));
    done += report.epochs();
    write_ppm(file, picture.sums, done);
    std::cout << '\n' << file << " has " << done << " of " << samples << " samples; " << report << std::flush;
  }
}

std::size_t to_samples(const std::string& text) {
  std::size_t samples = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, samples).ptr != end || samples == 0) {
    throw std::invalid_argument("the samples must be a positive whole number, not " + text);
  }
  return samples;
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.size() > 2 || (!arguments.empty() && arguments[0].starts_with('-'))) {
    throw std::invalid_argument("usage: example-path-tracer [FILE.ppm [SAMPLES]]");
  }
  const std::size_t samples = arguments.size() == 2 ? to_samples(arguments[1]) : 64;
  check_that_splits_agree();
  render(arguments.empty() ? "room.ppm" : arguments[0], samples);
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
