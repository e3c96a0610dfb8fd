#pragma once

#include <yoke/detail/control/split.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

// Ways to divide a global batch. None gives a device more than its limit.
namespace yoke::detail {

using local_batches = std::vector<std::size_t>;

inline std::size_t total_of(std::span<const std::size_t> parts) {
  return std::accumulate(parts.begin(), parts.end(), std::size_t{0});
}

/// Those whose slowest finishes soonest, by `seconds(device, samples)`. Empty when the limits do not hold the batch.
template <class Seconds>
local_batches fastest_batches(std::size_t batch, std::span<const std::size_t> limits, Seconds seconds) {
  const split shares = fastest_split(batch, 1, limits.size(), [&](std::size_t device, range part) {
    return part.size() <= limits[device] ? seconds(device, part.size()) : forever;
  });
  local_batches parts(shares.size());
  std::ranges::transform(shares, parts.begin(), &range::size);
  return parts;
}

/// As equal as the limits allow. They hold the batch.
inline local_batches even_batches(std::size_t batch, std::span<const std::size_t> limits) {
  std::vector<std::size_t> tightest_first(limits.size());
  std::iota(tightest_first.begin(), tightest_first.end(), std::size_t{0});
  std::ranges::sort(tightest_first, {}, [&](std::size_t device) { return std::pair(limits[device], device); });
  local_batches parts(limits.size());
  std::size_t devices_left = limits.size();
  for (const std::size_t device : tightest_first) {
    parts[device] = std::min(limits[device], divide_up(batch, devices_left--));
    batch -= parts[device];
  }
  return parts;
}

/// The same proportions for a batch that is no larger. No part grows.
inline local_batches shrunk_to(std::size_t batch, local_batches parts) {
  std::size_t total = total_of(parts);
  for (std::size_t& part : parts) {
    if (part == 0) continue;
    const std::size_t kept = (part * batch + total / 2) / total;
    total -= part;
    batch -= kept;
    part = kept;
  }
  return parts;
}

template <class Seconds>
double slowest_of(std::span<const std::size_t> parts, Seconds seconds) {
  double slowest = 0;
  for (std::size_t device = 0; device < parts.size(); ++device) {
    if (parts[device] > 0) slowest = std::max(slowest, seconds(device, parts[device]));
  }
  return slowest;
}

}  // namespace yoke::detail
