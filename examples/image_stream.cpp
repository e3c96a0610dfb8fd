// Filters a stream of photographs, a batch in each epoch: blurs them, takes away the running mean of all so far, and
// finds the edges. The stages of different batches overlap.
//
//   example-image-stream [IDX file of square images]
#include <yoke/progress_bar.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "input/idx.hpp"

using std::size_t;
using in = yoke::view<const int>;
using out = yoke::view<int>;

/// Outside the image, the nearest pixel.
int pixel(const int* image, int side, int y, int x) {
  return image[std::clamp(y, 0, side - 1) * side + std::clamp(x, 0, side - 1)];
}

void blur(const int* from, int* to, int side) {
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const auto row = [&](int at) {
        return pixel(from, side, at, x - 1) + 2 * pixel(from, side, at, x) + pixel(from, side, at, x + 1);
      };
      to[y * side + x] = row(y - 1) + 2 * row(y) + row(y + 1);
    }
  }
}

void subtract_mean(const int* from, int* mean, int* to, int side) {
  for (int i = 0; i < side * side; ++i) {
    mean[i] += (from[i] - mean[i]) / 32;
    to[i] = from[i] - mean[i];
  }
}

void find_edges(const int* from, int* to, int side) {
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      to[y * side + x] = std::abs(pixel(from, side, y, x + 1) - pixel(from, side, y, x - 1)) +
                         std::abs(pixel(from, side, y + 1, x) - pixel(from, side, y - 1, x));
    }
  }
}

int main(int count, char** arguments) try {
  const std::string path = count > 1 ? arguments[1] : "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz";
  if (count == 1 && !std::filesystem::exists(path)) {
    std::cerr << "Install Debian's dataset-fashion-mnist, or name an IDX file of images.\n";
    return 77;
  }
  const yoke::bench::image_set images = yoke::bench::read_idx_images(path);
  const size_t pixels = images.pixels_each;
  const int side = static_cast<int>(std::lround(std::sqrt(pixels)));
  if (std::cmp_not_equal(side * side, pixels)) throw yoke::error(path + ": the images are not square");

  const size_t batch = 50;
  const yoke::buffer<int> raw(batch, pixels);
  const yoke::buffer<int> blurred(batch, pixels);
  const yoke::buffer<int> centred(batch, pixels);
  const yoke::buffer<int> edges(batch, pixels);
  const yoke::buffer<int> mean(pixels);
  std::vector<int> results;

  yoke::graph graph;
  graph.host_task("load", yoke::read(graph.epoch()), yoke::overwrite(raw), [&](size_t epoch, out to) {
    const size_t first = epoch * batch * pixels;
    for (size_t i = 0; i < batch * pixels; ++i) to[i] = first + i < images.pixels.size() ? images.pixels[first + i] : 0;
  });
  graph.for_each("blur", batch, yoke::read(raw), yoke::overwrite(blurred),
                 [side](size_t i, in from, out to) { blur(&from(i, 0), &to(i, 0), side); });
  graph.task("subtract the mean", yoke::read(blurred), yoke::update(mean), yoke::overwrite(centred),
             [side](yoke::host_chunk, in from, out state, out to) {
               for (size_t i = 0; i < from.rows(); ++i) subtract_mean(&from(i, 0), state.data(), &to(i, 0), side);
             });
  graph.for_each("edges", batch, yoke::read(centred), yoke::overwrite(edges),
                 [side](size_t i, in from, out to) { find_edges(&from(i, 0), &to(i, 0), side); });
  graph.host_task("store", yoke::read(edges),
                  [&](in from) { results.insert(results.end(), from.begin(), from.end()); });

  yoke::executor executor;
  executor.attach(std::make_shared<yoke::progress_bar>("batches"));
  std::cout << executor.run(graph, (images.count + batch - 1) / batch, yoke::in_flight{4});

  std::vector<int> state(pixels);
  std::vector<int> scratch(pixels);
  for (size_t i = 0; i < images.count; ++i) {
    std::vector<int> image(&images.pixels[i * pixels], &images.pixels[i * pixels] + pixels);
    blur(image.data(), scratch.data(), side);
    subtract_mean(scratch.data(), state.data(), scratch.data(), side);
    find_edges(scratch.data(), image.data(), side);
    if (!std::equal(image.begin(), image.end(), &results[i * pixels]))
      throw yoke::error("image " + std::to_string(i) + " is wrong");
  }
  std::cout << "All " << images.count << " images equal those of plain loops.\n";
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
