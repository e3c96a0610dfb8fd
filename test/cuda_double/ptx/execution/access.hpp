#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "addresses.hpp"
#include "footprint.hpp"

namespace cuda_double::ptx {

/// What an access may overlap with in time, and yet be no race.
enum class tolerance : std::uint8_t {
  none,
  strong_accesses,  ///< It is atomic or volatile itself.
  any_read,         ///< Those, and plain reads: programs peek before a compare-and-swap, a minimum or a maximum.
};

/// One thread's use of memory.
struct access {
  address at = 0;
  std::size_t bytes = 0;
  access_kind kind = access_kind::read;
  tolerance tolerates = tolerance::none;
  const std::byte* stored = nullptr;  ///< What a store is about to write.

  [[nodiscard]] bool changes_nothing_in(const std::byte* data) const {
    return stored != nullptr && std::equal(data, data + bytes, stored);
  }
  [[nodiscard]] access_kind kind_for_other_kernels() const {
    if (tolerates == tolerance::none) return kind;
    return kind == access_kind::read ? access_kind::atomic_read : access_kind::atomic;
  }
};

}  // namespace cuda_double::ptx
