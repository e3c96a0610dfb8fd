#pragma once

#include <cstddef>
#include <cstdint>

#include "addresses.hpp"
#include "footprint.hpp"

namespace cuda_double::ptx {

/// What an access may overlap with in time, and yet be no race.
enum class tolerance : std::uint8_t {
  none,
  strong_accesses,  ///< It is atomic or volatile itself.
  any_read,         ///< Those, and plain reads: the usual loop around a compare-and-swap starts with one.
};

/// One thread's use of memory.
struct access {
  address at = 0;
  std::size_t bytes = 0;
  access_kind kind = access_kind::read;
  tolerance tolerates = tolerance::none;
  const std::byte* stored = nullptr;  ///< What a store is about to write.
};

}  // namespace cuda_double::ptx
