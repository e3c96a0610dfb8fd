#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "addresses.hpp"

namespace cuda_double::ptx {

enum class access_kind : std::uint8_t { read, write, atomic, atomic_read };

struct interval {
  address begin = 0;
  address end = 0;
};

/// A set of bytes, to which adding is cheap when each addition follows on from the last.
class interval_set {
 public:
  void add(address begin, address end) {
    if (intervals_.empty() || begin < intervals_.back().begin || begin > intervals_.back().end) {
      add_apart(begin, end);
    } else if (end > intervals_.back().end) {
      intervals_.back().end = end;
    }
  }

  /// Sorted, with no two that touch.
  const std::vector<interval>& merged();

 private:
  void add_apart(address begin, address end);

  std::vector<interval> intervals_;
  std::size_t merged_size_ = 0;
};

/// The global memory that a kernel used.
class footprint {
 public:
  interval_set& operator[](access_kind kind) { return sets_[static_cast<std::size_t>(kind)]; }

 private:
  std::array<interval_set, 4> sets_;
};

}  // namespace cuda_double::ptx
