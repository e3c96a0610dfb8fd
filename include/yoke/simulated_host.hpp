#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <cstddef>
#include <vector>

namespace yoke {

struct simulated_gpu {
  double speed = 1;
  /// What the card's properties would suggest. The scheduler is told this and the memory's size, and nothing else.
  double rated_speed = 1;
  double link_gb_s = 25;  ///< To the host, in 10^9 bytes a second each way.
  std::size_t memory_bytes = std::size_t{16} << 30U;
};

/// Its devices are the GPUs in order, then the CPU if it has a speed. Host tasks run in any case.
struct simulated_host {
  std::vector<simulated_gpu> gpus;
  double cpu_speed = 0;
  double peer_gb_s = 0;  ///< Between any two GPUs. Without it, data goes through the host.
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
