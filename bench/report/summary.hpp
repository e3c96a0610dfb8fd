#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "report/trace.hpp"

namespace yoke::bench {

/// What one device did in one epoch.
struct epoch_part {
  double indices = 0;
  double bytes = 0;  ///< Of the copies that it carried out.
};

struct epoch_summary {
  double start = 0;
  double end = 0;
  std::map<std::size_t, epoch_part> parts;  ///< By position among the devices.
};

struct device_summary {
  std::string name;
  std::size_t items = 0;
  std::size_t copies = 0;
  double indices = 0;
  double busy = 0;     ///< With at least one item running.
  double copying = 0;  ///< Likewise for copies.
  double bytes_in = 0;
  double bytes_out = 0;
};

/// The sums over a trace. Times are its own, in microseconds.
struct trace_summary {
  double start = 0;
  double end = 0;
  std::size_t items = 0;
  std::size_t copies = 0;
  double bytes = 0;
  bool has_bytes = true;  ///< Every copy gives its size.
  std::vector<device_summary> devices;
  std::map<double, epoch_summary> epochs;
};

trace_summary summarise(const trace& run);

}  // namespace yoke::bench
