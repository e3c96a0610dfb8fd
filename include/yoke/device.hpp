#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/config.hpp>
#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/detail/util/handles.hpp>
#include <yoke/error.hpp>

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
  device(detail::handles /*library*/, detail::device_descriptor descriptor) : state_(std::move(descriptor)) {}

  detail::device_descriptor state_;
};

/// The CPU, running up to `threads` bodies at once in host memory.
YOKE_DETAIL_IMPL device host_device(std::size_t threads = detail::count_usable_cores());

struct emulation {
  double slowdown = 1;  ///< A body takes this many times as long.
  std::size_t memory_bytes = std::numeric_limits<std::size_t>::max();
  double link_gb_s = detail::true_infinity;  ///< 10^9 bytes a second, each way.
};

/// A stand-in for a GPU: a CPU thread that runs host bodies in a private memory, with real copies and a throttle.
YOKE_DETAIL_IMPL device emulated_device(emulation options = {});

/// Every usable GPU. Empty without a driver, or when no file of the program includes the CUDA back end.
YOKE_DETAIL_IMPL std::vector<device> cuda_devices();

}  // namespace yoke

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/impl/device.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
