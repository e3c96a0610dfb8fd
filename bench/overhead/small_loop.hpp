#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "workloads/check.hpp"

namespace yoke::bench {

/// The data of y[i] += x[i]: so little work that an epoch is nearly all overhead.
struct small_loop {
  std::vector<std::uint32_t> x;
  std::vector<std::uint32_t> y;

  explicit small_loop(std::size_t size) : x(size), y(size) { std::iota(x.begin(), x.end(), 1U); }

  /// Throws wrong_result unless each index has run that often.
  void check(const std::string& scheduler, std::size_t epochs) const {
    std::vector<std::uint32_t> serial = x;
    for (std::uint32_t& value : serial) value *= static_cast<std::uint32_t>(epochs);
    require_equal("the loop of " + scheduler, y, serial);
  }
};

}  // namespace yoke::bench
