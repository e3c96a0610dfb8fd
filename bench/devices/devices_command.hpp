#pragma once

#include <cstddef>
#include <string>

namespace yoke::bench {

struct devices_options {
  std::string devices;  ///< Empty: those of a default executor.
  std::size_t mebibytes = 64;
  std::size_t repetitions = 5;
  bool json = false;
};

/// Lists the devices, measures their links, and says why any GPU cannot be used.
void run_devices(const devices_options& options);

}  // namespace yoke::bench
