#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace yoke::bench {

/// Images of one size, one after another, with a byte for each pixel.
struct image_set {
  static constexpr std::size_t most_pixels_each = 1 << 16;
  static constexpr std::size_t most_pixels = std::size_t{1} << 34;

  std::size_t count = 0;
  std::size_t pixels_each = 0;
  std::vector<std::uint8_t> pixels;
};

/// These read the IDX format of MNIST and Fashion-MNIST, gzipped or plain. They throw bad_input.
image_set read_idx_images(const std::string& path);
std::vector<std::uint8_t> read_idx_labels(const std::string& path);

}  // namespace yoke::bench
