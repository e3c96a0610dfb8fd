#pragma once

#include <yoke/buffer.hpp>

#include <cstdint>
#include <filesystem>

#include "perceptron.hpp"

namespace fashion {

/// Where Debian's package dataset-fashion-mnist puts the files.
inline constexpr const char* usual_folder = "/usr/share/datasets/fashion-mnist";

struct labelled_images {
  yoke::buffer<std::uint8_t> images;
  yoke::buffer<std::uint8_t> labels;
};

/// The four IDX files of Fashion-MNIST or MNIST, gzipped or plain. An error names the file and the cause.
struct data_set {
  labelled_images training;
  labelled_images test;

  explicit data_set(const std::filesystem::path& folder);

  /// A perceptron with an input for each pixel and a class for each label.
  [[nodiscard]] perceptron model(std::size_t hidden) const;
};

}  // namespace fashion
