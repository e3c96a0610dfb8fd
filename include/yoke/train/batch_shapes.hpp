#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/train/local_batches.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>
#include <yoke/range.hpp>
#include <yoke/train/batch_options.hpp>

#include <algorithm>
#include <cstddef>
#include <string>

namespace yoke::train {

/// The sizes that a local batch may have, for frameworks that tune or compile their kernels for each.
struct batch_shapes {
  std::size_t multiple = 1;
  std::size_t least = 0;  ///< Rounded up to the multiple. With 0, a device may get nothing.
  /// What a size costs when a device first has it. Sizes change once keeping them has lost that much.
  double change_seconds = 0;
};

}  // namespace yoke::train

namespace yoke::detail {

inline train::batch_shapes settled(train::batch_shapes shapes) {
  const auto refuse = [](const std::string& cause) { throw error("batch_shapes: " + cause); };
  if (shapes.multiple == 0 || shapes.multiple > largest_batch)
    refuse("the multiple must be from 1 to " + std::to_string(largest_batch));
  if (shapes.least > largest_batch) refuse("the least size must be from 0 to " + std::to_string(largest_batch));
  if (!is_finite(shapes.change_seconds) || shapes.change_seconds < 0)
    refuse("change_seconds must be finite and not negative");
  shapes.least = round_up(shapes.least, shapes.multiple);
  return shapes;
}

/// Settled options, with every bound moved inwards to one that the settled shapes can meet.
inline train::batch_options fitted(train::batch_options options, const train::batch_shapes& shapes) {
  const auto refuse = [](const std::string& cause) { throw error("batch_shapes: " + cause); };
  const std::string base = "the base batch, " + std::to_string(options.base);
  const std::size_t devices = options.most_local.size();
  if (options.base % shapes.multiple != 0) refuse(base + ", is not a multiple of " + std::to_string(shapes.multiple));
  if (options.base < devices * shapes.least) {
    refuse(base + ", is too small to give " + std::to_string(shapes.least) + " to each of " + std::to_string(devices) +
           " devices");
  }
  options.least = std::max(round_up(options.least, shapes.multiple), devices * shapes.least);
  options.most = round_down(options.most, shapes.multiple);
  for (std::size_t device = 0; device < devices; ++device) {
    std::size_t& limit = options.most_local[device];
    if (limit < shapes.least) {
      refuse("device " + std::to_string(device) + " holds " + std::to_string(limit) +
             " samples, and the least size is " + std::to_string(shapes.least));
    }
    limit = round_down(limit, shapes.multiple);
  }
  if (const std::size_t held = total_of(options.most_local); held < options.least) {
    refuse("in multiples of " + std::to_string(shapes.multiple) + " the devices hold " + std::to_string(held) +
           " samples, and the least batch is " + std::to_string(options.least));
  }
  return options;
}

}  // namespace yoke::detail

#include <yoke/detail/util/restore_macros.hpp>
