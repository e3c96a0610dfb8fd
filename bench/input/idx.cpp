#include "input/idx.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "input/input_file.hpp"

namespace yoke::bench {
namespace {

using word = std::array<std::uint8_t, 4>;

word read_header_word(input_file& file) {
  word bytes{};
  if (file.read(bytes) < bytes.size()) file.fail("truncated: it ends inside the IDX header");
  return bytes;
}

std::size_t read_extent(input_file& file) {
  std::size_t extent = 0;
  for (const std::uint8_t byte : read_header_word(file)) extent = extent << 8U | byte;  // Big-endian.
  if (extent == 0) file.fail("it declares a dimension of size 0");
  return extent;
}

/// Returns the number of dimensions.
int read_magic(input_file& file) {
  constexpr std::uint8_t unsigned_bytes = 0x08;
  const auto [first, second, type, dimensions] = read_header_word(file);
  if (first != 0 || second != 0) file.fail("not an IDX file: it does not start with two zero bytes");
  if (type != unsigned_bytes) file.fail("its element type is " + std::to_string(type) + ", not 8 (unsigned bytes)");
  return dimensions;
}

image_set read_header(input_file& file) {
  const int dimensions = read_magic(file);
  if (dimensions < 2) file.fail("images need two or more dimensions; is this the file of labels?");

  image_set images{.count = read_extent(file), .pixels_each = 1};
  for (int dimension = 1; dimension < dimensions; ++dimension) {
    images.pixels_each *= read_extent(file);
    if (images.pixels_each > image_set::most_pixels_each) {
      file.fail("it declares images of more than " + std::to_string(image_set::most_pixels_each) + " pixels");
    }
  }
  if (images.count * images.pixels_each > image_set::most_pixels) {
    file.fail("it declares " + std::to_string(images.count) + " images of " + std::to_string(images.pixels_each) +
              " pixels, and the limit is " + std::to_string(image_set::most_pixels) + " pixels in all");
  }
  return images;
}

/// Memory grows with what the file really holds, whatever its header says.
std::vector<std::uint8_t> read_items(input_file& file, std::size_t count, std::size_t bytes_each,
                                     const std::string& item) {
  constexpr std::size_t step = 1 << 20;
  std::vector<std::uint8_t> bytes;
  for (std::size_t held = 0; held < count * bytes_each;) {
    bytes.resize(std::min(count * bytes_each, held + step));
    held += file.read(std::span(bytes).subspan(held));
    if (held < bytes.size()) {
      file.fail("truncated: it declares " + std::to_string(count) + " " + item + "s and holds " +
                std::to_string(held / bytes_each));
    }
  }
  // Reaching the end also makes zlib test its checksum.
  if (word rest{}; file.read(rest) > 0) file.fail("there is more data after the last declared " + item);
  return bytes;
}

}  // namespace

image_set read_idx_images(const std::string& path) {
  input_file file(path);
  image_set images = read_header(file);
  images.pixels = read_items(file, images.count, images.pixels_each, "image");
  return images;
}

std::vector<std::uint8_t> read_idx_labels(const std::string& path) {
  input_file file(path);
  if (read_magic(file) != 1) file.fail("labels have one dimension; is this the file of images?");
  return read_items(file, read_extent(file), 1, "label");
}

}  // namespace yoke::bench
