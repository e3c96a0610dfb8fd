#pragma once

#include <yoke/config.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace yoke::detail {

class backend;
class completion_sink;

enum class device_kind : std::uint8_t { host, emulated, cuda };

/// How to open a device. Each executor opens its own, with its own memory.
struct device_descriptor {
  device_kind kind = device_kind::host;
  std::string name;
  /// Throws yoke::error when the device turns out to be unusable.
  std::function<std::unique_ptr<backend>(completion_sink&)> open;
  std::string identity;  ///< Of a GPU: its UUID.
};

/// What a layer that places its own tasks needs to know of an open device.
struct device_info {
  std::string name;
  device_kind kind = device_kind::host;
  std::size_t threads = 1;       ///< That run host bodies.
  std::size_t memory_bytes = 0;  ///< Its budget, unless it works in host memory.
  double speed_hint = 1;
};

struct gpu_discovery {
  std::vector<device_descriptor> usable;
  std::vector<std::string> notes;  ///< Each GPU left out, or the lack of any, with the reason.
};

/// Set by any file of the program that includes the CUDA back end. Calling it creates no context.
YOKE_DETAIL_SHARED inline std::atomic<gpu_discovery (*)()> gpu_discovery_hook{nullptr};

inline gpu_discovery find_gpus() {
  const auto take = gpu_discovery_hook.load();
  return take != nullptr ? take() : gpu_discovery{};
}

}  // namespace yoke::detail
