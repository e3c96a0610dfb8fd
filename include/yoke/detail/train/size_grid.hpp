#pragma once

#include <yoke/detail/train/local_batches.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <span>

namespace yoke::detail {

/// The divisions of local_batches.hpp, where each part is `least` and some more `multiple`s. So is every limit.
struct size_grid {
  std::size_t multiple = 1;
  std::size_t least = 0;

  template <class Seconds>
  [[nodiscard]] local_batches fastest(std::size_t batch, std::span<const std::size_t> limits, Seconds seconds) const {
    if (batch == least * limits.size()) return even(batch, limits);
    const auto seconds_for = [&](std::size_t device, std::size_t units) { return seconds(device, size_of(units)); };
    return sizes_of(fastest_batches(spare_units(batch, limits.size()), units_of(limits), seconds_for));
  }

  [[nodiscard]] local_batches even(std::size_t batch, std::span<const std::size_t> limits) const {
    return sizes_of(even_batches(spare_units(batch, limits.size()), units_of(limits)));
  }

  /// One part is short of a multiple if the batch is. A batch too small for the least sizes ignores the grid.
  [[nodiscard]] local_batches shrunk(std::size_t batch, const local_batches& parts) const {
    if (batch < least * parts.size()) return shrunk_to(batch, parts);
    const std::size_t padded = round_up(batch, multiple);
    local_batches smaller = sizes_of(shrunk_to(spare_units(padded, parts.size()), units_of(parts)));
    *std::ranges::max_element(smaller) -= padded - batch;
    return smaller;
  }

  /// The first size on the grid that is not below `size`.
  [[nodiscard]] std::size_t above(std::size_t size) const { return std::max(round_up(size, multiple), least); }

 private:
  [[nodiscard]] std::size_t size_of(std::size_t units) const { return least + units * multiple; }

  [[nodiscard]] std::size_t spare_units(std::size_t batch, std::size_t devices) const {
    return (batch - least * devices) / multiple;
  }

  [[nodiscard]] local_batches units_of(std::span<const std::size_t> sizes) const {
    local_batches units(sizes.begin(), sizes.end());
    for (std::size_t& each : units) each = (each - least) / multiple;
    return units;
  }

  [[nodiscard]] local_batches sizes_of(local_batches units) const {
    for (std::size_t& each : units) each = size_of(each);
    return units;
  }
};

}  // namespace yoke::detail
