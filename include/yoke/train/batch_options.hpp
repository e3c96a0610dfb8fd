#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/train/local_batches.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace yoke::train {

/// How the learning rate follows the gain of a step, which is its worth in steps of the base batch.
enum class rate_scaling : std::uint8_t {
  linear,       ///< For SGD.
  square_root,  ///< For Adam and its kin.
  none,
};

struct batch_options {
  /// The first global batch, and the one that the learning rate was chosen for. 0: the nearest to 128 within the
  /// bounds.
  std::size_t base = 0;
  std::size_t least = 0;                ///< 0: the base.
  std::size_t most = 0;                 ///< 0: 32 times the base. Equal bounds fix the batch.
  std::vector<std::size_t> most_local;  ///< For each device, the most that its memory holds. Empty: no limits.
  bool balance = true;                  ///< False: the even split, whatever the devices' speeds.
};

}  // namespace yoke::train

namespace yoke::detail {

inline constexpr std::size_t largest_batch = std::size_t{1} << 31U;

inline std::size_t base_of(const train::batch_options& options) {
  constexpr std::size_t usual = 128;
  if (options.base != 0) return options.base;
  return std::max(options.least, options.most == 0 ? usual : std::min(options.most, usual));
}

/// With the defaults filled in. The upper bound may exceed what the devices hold, and the lower does not.
inline train::batch_options settled(std::size_t devices, train::batch_options options) {
  const auto refuse = [](const std::string& cause) { throw error("batch_options: " + cause); };
  if (devices == 0) refuse("there must be at least one device");
  options.base = base_of(options);
  if (std::max(options.base, options.most) > largest_batch)
    refuse("a batch must be from 1 to " + std::to_string(largest_batch));
  if (options.least == 0) options.least = options.base;
  if (options.most == 0) options.most = std::min(32 * options.base, largest_batch);
  if (options.base < options.least || options.base > options.most) {
    refuse("the base batch, " + std::to_string(options.base) + ", is not between the least, " +
           std::to_string(options.least) + ", and the most, " + std::to_string(options.most));
  }
  if (options.most_local.empty()) options.most_local.assign(devices, options.most);
  if (options.most_local.size() != devices) refuse("most_local needs a limit for each device, or none");
  for (std::size_t& limit : options.most_local) limit = std::min(limit, options.most);
  if (const std::size_t held = total_of(options.most_local); held < options.least) {
    refuse("the devices hold " + std::to_string(held) + " samples at once, and the least batch is " +
           std::to_string(options.least));
  }
  return options;
}

}  // namespace yoke::detail

#include <yoke/detail/util/restore_macros.hpp>
