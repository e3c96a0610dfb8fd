#include "data_set.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "input/idx.hpp"

namespace fashion {
namespace {

std::string find_file(const std::filesystem::path& folder, const std::string& name) {
  for (const char* ending : {".gz", ""}) {
    if (std::filesystem::exists(folder / (name + ending))) return folder / (name + ending);
  }
  throw std::runtime_error(folder.string() + " has no " + name + "; Debian's package is dataset-fashion-mnist");
}

labelled_images read_part(const std::filesystem::path& folder, const std::string& part) {
  const auto read = yoke::bench::read_idx_images(find_file(folder, part + "-images-idx3-ubyte"));
  const std::string labels_file = find_file(folder, part + "-labels-idx1-ubyte");
  const yoke::buffer labels(yoke::bench::read_idx_labels(labels_file));
  if (labels.rows() != read.count) {
    throw std::runtime_error(labels_file + ": it has " + std::to_string(labels.rows()) + " labels for " +
                             std::to_string(read.count) + " images");
  }
  const yoke::buffer<std::uint8_t> images(read.count, read.pixels_each);
  std::ranges::copy(read.pixels, images.write().begin());
  return {images, labels};
}

}  // namespace

data_set::data_set(const std::filesystem::path& folder)
    : training(read_part(folder, "train")), test(read_part(folder, "t10k")) {
  if (training.images.columns() != test.images.columns())
    throw std::runtime_error(folder.string() + ": the training images and the test images differ in size");
}

perceptron data_set::model(std::size_t hidden) const {
  const std::size_t last = std::max(std::ranges::max(training.labels.read()), std::ranges::max(test.labels.read()));
  return {training.images.columns(), hidden, last + 1};
}

}  // namespace fashion
