#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "input/idx.hpp"
#include "output.hpp"
#include "workloads/random.hpp"
#include "workloads/workload.hpp"

// Lloyd's algorithm on images. Centres are rounded to whole grey levels, so all the arithmetic is in integers.
namespace yoke::bench::kmeans {

using pixel = std::uint8_t;
using total = std::uint64_t;

inline constexpr std::size_t clusters = 10;
static_assert(image_set::most_pixels_each * 255 * 255 <= std::numeric_limits<std::uint32_t>::max());

YOKE_HD inline std::size_t nearest_centre(const pixel* image, const pixel* centres, std::size_t pixels) {
  std::size_t nearest = 0;
  std::uint32_t least = ~0U;
  for (std::size_t centre = 0; centre < clusters; ++centre) {
    std::uint32_t distance = 0;
    for (std::size_t p = 0; p < pixels; ++p) {
      const int gap = image[p] - centres[centre * pixels + p];
      distance += static_cast<std::uint32_t>(gap * gap);
    }
    if (distance < least) {
      least = distance;
      nearest = centre;
    }
  }
  return nearest;
}

/// An empty cluster keeps its centre.
inline void move_centres(const total* sums, const total* counts, pixel* centres, std::size_t pixels) {
  for (std::size_t i = 0; i < clusters * pixels; ++i) {
    const total count = counts[i / pixels];
    if (count > 0) centres[i] = static_cast<pixel>((sums[i] + count / 2) / count);
  }
}

struct assign_image {
  YOKE_HD void operator()(std::size_t i, view<const pixel> images, view<const pixel> centres, accumulator<total> sums,
                          accumulator<total> counts) const {
    const pixel* const image = &images(i, 0);
    const std::size_t nearest = nearest_centre(image, &centres(0, 0), images.columns());
    for (std::size_t p = 0; p < images.columns(); ++p) sums.add(nearest, p, image[p]);
    counts.add(nearest, 1);
  }
};

struct recentre {
  void operator()(view<const total> sums, view<const total> counts, view<pixel> centres) const {
    move_centres(sums.data(), counts.data(), centres.data(), centres.columns());
  }
};

/// Noisy copies of a few patterns, each the size of a Fashion-MNIST image.
inline image_set generated_images(std::size_t count) {
  constexpr std::size_t pixels = std::size_t{28} * 28;
  image_set images{count, pixels, std::vector<pixel>(count * pixels)};
  for (std::size_t i = 0; i < images.pixels.size(); ++i) {
    const std::size_t pattern = random_bits(i / pixels) % clusters;
    images.pixels[i] = static_cast<pixel>(random_bits(~(pattern * pixels + i % pixels)) % 64 + random_bits(i) % 192);
  }
  return images;
}

inline image_set images_for(const workload_input& input) {
  if (input.file.empty()) return generated_images(input.size);
  image_set images = read_idx_images(input.file);
  if (images.count < clusters) {
    throw bad_input(input.file + ": " + std::to_string(images.count) + " images are too few for " +
                    std::to_string(clusters) + " clusters");
  }
  return images;
}

class job final : public workload {
 public:
  explicit job(const workload_input& input)
      : source_(images_for(input)),
        images_(source_.count, source_.pixels_each),
        centres_(clusters, source_.pixels_each),
        sums_(clusters, source_.pixels_each) {
    std::ranges::copy(source_.pixels, images_.write().begin());
  }

  [[nodiscard]] std::string problem() const override {
    return std::to_string(source_.count) + " images of " + std::to_string(source_.pixels_each) + " pixels, " +
           std::to_string(clusters) + " clusters";
  }

  void add_tasks(graph& tasks) const override {
    tasks.for_each("assign", source_.count, read(images_), read(centres_, whole), accumulate(sums_),
                   accumulate(counts_), assign_image{});
    tasks.host_task("recentre", read(sums_), read(counts_), update(centres_), recentre{});
  }

  void restart() const override { std::ranges::copy(first_centres(), centres_.write().begin()); }

  [[nodiscard]] std::vector<double> result() const override {
    return joined(centres_.read(), sums_.read(), counts_.read());
  }

  [[nodiscard]] std::vector<double> serial_result(std::size_t epochs) const override {
    const std::size_t pixels = source_.pixels_each;
    std::vector<pixel> centres = first_centres();
    std::vector<total> sums;
    std::vector<total> counts;
    for (std::size_t epoch = 0; epoch < epochs; ++epoch) {
      sums.assign(clusters * pixels, 0);
      counts.assign(clusters, 0);
      for (std::size_t i = 0; i < source_.count; ++i) {
        const pixel* const image = &source_.pixels[i * pixels];
        const std::size_t nearest = nearest_centre(image, centres.data(), pixels);
        for (std::size_t p = 0; p < pixels; ++p) sums[nearest * pixels + p] += image[p];
        ++counts[nearest];
      }
      move_centres(sums.data(), counts.data(), centres.data(), pixels);
    }
    return joined(centres, sums, counts);
  }

  [[nodiscard]] std::string finding() const override {
    const auto [least, most] = std::ranges::minmax(counts_.read());
    return "clusters of " + std::to_string(least) + " to " + std::to_string(most) + " images";
  }

 private:
  [[nodiscard]] std::vector<pixel> first_centres() const {
    return {source_.pixels.data(), source_.pixels.data() + clusters * source_.pixels_each};
  }

  image_set source_;
  buffer<pixel> images_;
  buffer<pixel> centres_;
  buffer<total> sums_;
  buffer<total> counts_{clusters};
};

inline constexpr workload_kind kind{
    "kmeans",   "Cluster images with Lloyd's algorithm",         "Generated images", clusters, 60'000,
    10'000'000, "Images in IDX format, such as Fashion-MNIST's", make_workload<job>};

}  // namespace yoke::bench::kmeans
