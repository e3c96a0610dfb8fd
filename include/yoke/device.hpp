#pragma once

#include <yoke/backend/registry.hpp>
#include <yoke/error.hpp>
#include <yoke/runtime/entry_points.hpp>
#include <yoke/runtime/shared_storage.hpp>

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/runtime.hpp>
#endif

#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <utility>
#include <vector>

namespace yoke {

/// Describes a processor. Each place it takes in an executor's list is a device of its own, with its own memory.
class device {
 public:
  [[nodiscard]] const std::string& name() const { return state_.name; }

 private:
  friend struct detail::handles;
  device(detail::handles /*library*/, detail::device_recipe recipe) : state_(std::move(recipe)) {}

  detail::device_recipe state_;
};

/// The CPU, running up to `threads` bodies at once in host memory.
inline device host_device(std::size_t threads = detail::count_usable_cores()) {
  constexpr std::size_t most_threads = detail::most_host_threads;
  if (threads == 0 || threads > most_threads) {
    throw error("host_device needs 1 to " + std::to_string(most_threads) + " threads, not " + std::to_string(threads));
  }
  return detail::handles::make<device>(detail::host_recipe(threads));
}

struct emulation {
  double slowdown = 1;  ///< A body takes this many times as long.
  std::size_t memory_bytes = std::numeric_limits<std::size_t>::max();
  double link_gb_s = std::numeric_limits<double>::infinity();  ///< 10^9 bytes a second, each way.
};

/// A stand-in for a GPU: a CPU thread that runs host bodies in a private memory, with real copies and a brake.
inline device emulated_device(emulation options = {}) {
  if (!std::isfinite(options.slowdown) || options.slowdown < 1) {
    throw error("emulated_device: slowdown must be a finite number of at least 1");
  }
  if (options.memory_bytes == 0) throw error("emulated_device: memory_bytes must be positive");
  if (std::isnan(options.link_gb_s) || options.link_gb_s <= 0)
    throw error("emulated_device: link_gb_s must be positive");
  return detail::handles::make<device>(
      detail::emulated_recipe(options.slowdown, options.memory_bytes, options.link_gb_s));
}

/// Every usable GPU. Empty without a driver, or when no file of the program includes the CUDA back end.
inline std::vector<device> cuda_devices() {
  std::vector<device> found;
  for (auto& recipe : detail::find_gpus().usable) found.push_back(detail::handles::make<device>(std::move(recipe)));
  return found;
}

}  // namespace yoke
