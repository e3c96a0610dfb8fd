#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/impl/entry_points.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/device.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke {

YOKE_DETAIL_IMPL device host_device(std::size_t threads) {
  constexpr std::size_t most_threads = detail::most_host_threads;
  if (threads == 0 || threads > most_threads) {
    throw error("host_device needs 1 to " + std::to_string(most_threads) + " threads, not " + std::to_string(threads));
  }
  return detail::handles::make<device>(detail::describe_host(threads));
}

YOKE_DETAIL_IMPL device emulated_device(emulation options) {
  if (!detail::is_finite(options.slowdown) || options.slowdown < 1) {
    throw error("emulated_device: slowdown must be a finite number of at least 1");
  }
  if (options.memory_bytes == 0) throw error("emulated_device: memory_bytes must be positive");
  const double link_gb_s = detail::positive_limit(options.link_gb_s);
  if (link_gb_s == 0) throw error("emulated_device: link_gb_s must be positive");
  return detail::handles::make<device>(detail::describe_emulated(options.slowdown, options.memory_bytes, link_gb_s));
}

YOKE_DETAIL_IMPL std::vector<device> cuda_devices() {
  std::vector<device> found;
  for (auto& descriptor : detail::find_gpus().usable)
    found.push_back(detail::handles::make<device>(std::move(descriptor)));
  return found;
}

}  // namespace yoke
// NOLINTEND(misc-definitions-in-headers)
