#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "address_space.hpp"

// What makes a race: two uses of the same bytes that do not commute, and no order between them.
namespace cuda_double {

/// Reads commute with reads, and atomics with atomics. An atomic read is both.
enum class touch_kind : std::uint8_t { read, write, atomic, atomic_read };

/// Bytes that an operation uses.
struct touch {
  address begin = 0;
  std::size_t bytes = 0;
  touch_kind kind = touch_kind::read;
};

/// Whether the two lists, each sorted by `begin`, use some byte in ways that do not commute. Linear in their lengths.
[[nodiscard]] bool conflict(std::span<const touch> first, std::span<const touch> second);

/// For each queue, how many of its operations are known to have ended.
class vector_clock {
 public:
  [[nodiscard]] std::uint64_t at(std::size_t queue) const { return queue < counts_.size() ? counts_[queue] : 0; }
  void raise(std::size_t queue, std::uint64_t count);
  void join(const vector_clock& other);

 private:
  std::vector<std::uint64_t> counts_;
};

}  // namespace cuda_double
