#pragma once

#include <yoke/detail/util/finite.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The truth about a simulated machine and its workload. Only the simulated back end reads the speeds and costs.
// Times are in seconds.
namespace yoke::detail {

/// A speed that changes in steps, the first at time 0.
struct speed_curve {
  struct step {
    double from = 0;
    double speed = 1;
  };

  std::vector<step> steps{{}};
  double period = forever;

  /// The work done from time 0 until `time`.
  [[nodiscard]] double work_until(double time) const {
    const double cycles = is_forever(period) ? 0 : std::floor(time / period);
    return cycles > 0 ? cycles * within_cycle(period) + within_cycle(time - cycles * period) : within_cycle(time);
  }

  /// The inverse.
  [[nodiscard]] double time_for(double work) const {
    double base = 0;
    if (!is_forever(period)) {
      const double cycles = std::floor(work / within_cycle(period));
      base = cycles * period;
      work -= cycles * within_cycle(period);
    }
    std::size_t i = 0;
    for (; i + 1 < steps.size() && work > (steps[i + 1].from - steps[i].from) * steps[i].speed; ++i) {
      work -= (steps[i + 1].from - steps[i].from) * steps[i].speed;
    }
    return base + steps[i].from + work / steps[i].speed;
  }

 private:
  [[nodiscard]] double within_cycle(double time) const {
    double work = 0;
    for (std::size_t i = 0; i < steps.size() && steps[i].from < time; ++i) {
      work += ((i + 1 < steps.size() ? std::min(time, steps[i + 1].from) : time) - steps[i].from) * steps[i].speed;
    }
    return work;
  }
};

struct scenario_device {
  struct own_memory {
    std::size_t bytes = 0;
    double link_bytes_per_second = 0;
  };

  std::string name;
  speed_curve speed;
  std::optional<own_memory> memory;
  double latency = 0;  ///< From submission to the earliest start, and again from the end until it is known.
  double fixed = 0;    ///< At the start of every item and copy.
};

struct scenario_buffer {
  std::string name;
  std::size_t row_bytes = 0;
  bool fresh = false;
};

struct scenario_task {
  std::string name;
  double seconds_per_index = 0;
  std::vector<std::size_t> reads;  ///< Positions among the buffers, as are the writes.
  std::vector<std::size_t> writes;
  std::vector<double> shape{1.0};
  std::size_t halo = 0;
  double occupancy = 1;
  std::vector<double> affinity;  ///< By device, or empty.
  bool split = true;             ///< If not, it is one index that touches all of its buffers.

  /// The time for some indices of `size` on a whole device of speed 1.
  [[nodiscard]] double cost(range indices, std::size_t size) const {
    const double width = static_cast<double>(size) / static_cast<double>(shape.size());
    const auto begin = static_cast<double>(indices.begin);
    const auto end = static_cast<double>(indices.end);
    double weighted = 0;
    for (auto slice = static_cast<std::size_t>(begin / width); slice < shape.size(); ++slice) {
      const double from = static_cast<double>(slice) * width;
      if (from >= end) break;
      weighted += shape[slice] * (std::min(end, from + width) - std::max(begin, from));
    }
    return weighted * seconds_per_index;
  }
};

struct scenario {
  std::string name;
  std::size_t epochs = 1;
  std::size_t size = 0;
  std::vector<scenario_device> devices;
  std::vector<scenario_buffer> buffers;
  std::vector<scenario_task> tasks;
  double peer_bytes_per_second = 0;
};

/// Ways in which real GPUs are less kind than a scenario.
struct harshness {
  double submit_seconds = 0;      ///< The host submits one command at a time, to all devices, and each takes this long.
  double completion_seconds = 0;  ///< Added to the time until a completion is known.
  bool stretch = false;           ///< Items that overfill a device share it, and do not queue.
  double noise = 0;               ///< The relative standard deviation of reported durations.
  std::uint64_t seed = 1;
};

}  // namespace yoke::detail
