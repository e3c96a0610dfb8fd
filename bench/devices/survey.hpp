#pragma once

#include <yoke/detail/device/device_descriptor.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace yoke::bench {

struct surveyed_device {
  std::string name;
  detail::device_kind kind = detail::device_kind::host;
  std::string uuid;                         ///< Of a GPU.
  std::optional<std::size_t> budget_bytes;  ///< Empty when it works in host memory, or did not open.
  std::string problem;                      ///< Why yoke cannot use it, with advice; empty when it can.
};

/// One direction. Its ends are positions among the devices; an empty one is the host's memory.
struct surveyed_link {
  std::optional<std::size_t> from;
  std::optional<std::size_t> to;
  bool through_host = false;
  std::size_t bytes = 0;
  double seconds = 0;        ///< For a copy of `bytes`.
  double small_seconds = 0;  ///< For one of small_copy_bytes.
};

inline constexpr std::size_t small_copy_bytes = 4096;

struct survey {
  std::vector<surveyed_device> devices;
  std::vector<surveyed_link> links;
  std::vector<std::string> notes;
};

/// Opens the devices, and times their back ends' copy commands one at a time. A copy is of `bytes`, or less where a
/// memory is smaller. Throws wrong_result when one alters the data.
survey survey_devices(const std::vector<detail::device_descriptor>& descriptors, std::size_t bytes,
                      std::size_t repetitions);

}  // namespace yoke::bench
