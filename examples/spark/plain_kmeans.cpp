// The Spark job's k-means as serial loops, sharing no code with it. Prints one centre on each line.
#include <algorithm>
#include <cstddef>
#include <exception>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "input/idx.hpp"
#include "input/text.hpp"

namespace {

using point = std::vector<double>;

std::size_t count_from(const std::string& word) {
  const auto count = yoke::bench::to_number<std::size_t>(word);
  if (!count || *count == 0) throw std::runtime_error(word + " is not a positive whole number");
  return *count;
}

point image_at(const yoke::bench::image_set& images, std::size_t i) {
  point image(images.pixels_each);
  for (std::size_t p = 0; p < image.size(); ++p) {
    image[p] = static_cast<float>(images.pixels[i * image.size() + p]) / 255.0F;
  }
  return image;
}

std::size_t nearest_to(const point& image, const std::vector<point>& centres) {
  std::vector<double> distances(centres.size());
  for (std::size_t c = 0; c < centres.size(); ++c) {
    double distance = 0;
    for (std::size_t p = 0; p < image.size(); ++p) distance += (image[p] - centres[c][p]) * (image[p] - centres[c][p]);
    distances[c] = distance;
  }
  return std::ranges::min_element(distances) - distances.begin();
}

void move_centres(const yoke::bench::image_set& images, std::vector<point>& centres) {
  std::vector<point> sums(centres.size(), point(images.pixels_each));
  std::vector<double> counts(centres.size());
  for (std::size_t i = 0; i < images.count; ++i) {
    const point image = image_at(images, i);
    const std::size_t nearest = nearest_to(image, centres);
    for (std::size_t p = 0; p < image.size(); ++p) sums[nearest][p] += image[p];
    ++counts[nearest];
  }
  for (std::size_t c = 0; c < centres.size(); ++c) {
    for (std::size_t p = 0; counts[c] > 0 && p < images.pixels_each; ++p) centres[c][p] = sums[c][p] / counts[c];
  }
}

void run(const std::string& path, std::size_t clusters, std::size_t iterations) {
  const yoke::bench::image_set images = yoke::bench::read_idx_images(path);
  if (images.count < clusters) throw std::runtime_error(path + " has fewer images than there are clusters");
  std::vector<point> centres(clusters);
  for (std::size_t c = 0; c < clusters; ++c) centres[c] = image_at(images, c);
  for (std::size_t i = 0; i < iterations; ++i) move_centres(images, centres);

  std::cout << std::setprecision(17);
  for (const point& centre : centres) {
    for (std::size_t p = 0; p < centre.size(); ++p) std::cout << centre[p] << (p + 1 < centre.size() ? ' ' : '\n');
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::runtime_error("expected IDX_FILE CLUSTERS ITERATIONS");
    run(argv[1], count_from(argv[2]), count_from(argv[3]));
  } catch (const std::exception& failure) {
    std::cerr << "example-spark-plain: " << failure.what() << '\n';
    return 2;
  }
}
