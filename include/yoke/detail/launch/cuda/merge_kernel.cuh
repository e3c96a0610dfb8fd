#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/launch/cuda/launch_kernel.cuh>
#include <yoke/range.hpp>

#include <cstddef>
#include <cstdint>

namespace yoke::detail {

/// Adds some devices' partial sums to the totals, in the order that the host would, and leaves them zero, so that the
/// next pass needs no fill. One kernel serves all types.
struct merge_kernel {
  static constexpr std::size_t most_parts = 16;

  struct part {
    std::byte* data;
    range elements;  ///< Counted from the first of the totals.
  };

  std::byte* totals;
  std::size_t count;
  std::size_t element_bytes;
  bool is_real;
  bool keeps_totals;
  std::size_t part_count;
  part parts[most_parts];  // NOLINT(modernize-avoid-c-arrays)

  __device__ void operator()() const {
    const std::size_t i = std::size_t{blockIdx.x} * block_threads + threadIdx.x;
    if (i >= count) return;
    // In two's complement, signed and unsigned additions are the same.
    switch (element_bytes) {
      case 1: add<std::uint8_t>(i); break;
      case 2: add<std::uint16_t>(i); break;
      case 4: is_real ? add<float>(i) : add<std::uint32_t>(i); break;
      default: is_real ? add<double>(i) : add<std::uint64_t>(i); break;
    }
  }

 private:
  template <class T>
  __device__ void add(std::size_t i) const {
    T* const total = reinterpret_cast<T*>(totals) + i;
    T sum = keeps_totals ? *total : T{};
    for (std::size_t k = 0; k < part_count; ++k) {
      if (i < parts[k].elements.begin || i >= parts[k].elements.end) continue;
      T& added = reinterpret_cast<T*>(parts[k].data)[i - parts[k].elements.begin];
      sum = static_cast<T>(sum + added);
      added = T{};
    }
    *total = sum;
  }
};

}  // namespace yoke::detail
