#pragma once

#include <yoke/detail/memory/device_memory.hpp>
#include <yoke/detail/util/finite.hpp>

#include <cstddef>
#include <memory>
#include <string>

namespace yoke::detail {

/// All that the dispatcher is told about a device. The rest it learns from completions.
struct device_traits {
  std::string name;
  /// The same for the same hardware in any process: a GPU's UUID. Saved profiles are keyed by it.
  std::string identity;
  /// Null when the device works in host memory.
  std::shared_ptr<device_memory> memory;
  /// The first guess at its speed, in CPU cores.
  double speed_hint = 1;
  /// How many streams may run items at once.
  std::size_t max_lanes = 1;
  /// How many unsplit tasks it can run side by side, one on each lane.
  std::size_t task_lanes = 1;
  std::size_t item_threads = 1;  ///< Over which it spreads one item of a split task.
  /// Completions arrive late, so the next item must be queued before the last one ends.
  bool queues_ahead = false;
  /// A task's first item there pays for loading its code.
  bool slow_first_item = false;
  /// Under a display watchdog, the longest that an item may take.
  double max_item_seconds = forever;
  /// Its copies run beside its items, and not instead of them.
  bool copies_overlap = true;
  /// It heeds command::stop.
  bool stops_mid_item = false;
  /// GPUs that have the same round alike.
  int architecture = 0;

  /// Its commands go onto streams, which keep them in order without the host.
  [[nodiscard]] bool has_streams() const { return queues_ahead && memory != nullptr; }
};

}  // namespace yoke::detail
