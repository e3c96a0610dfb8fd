#pragma once

#include <cstdint>
#include <type_traits>

// Atomic addition for every arithmetic type, in global or shared memory. Nobody reads a sum until the kernel ends.
namespace yoke::detail {

/// For 8 and 16 bits, through the word around them. Blocks are padded, so that word is always in bounds.
template <class T>
__device__ void add_within_word(T* target, T value) {
  const auto offset = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(target) % sizeof(unsigned));
  auto* const word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(target) - offset);
  const unsigned shift = 8 * offset;
  const unsigned mask = ((1U << 8 * sizeof(T)) - 1) << shift;
  const unsigned addend = static_cast<unsigned>(value) << shift;
  unsigned seen = 0;  // A guess, since a plain read would race with other streams' additions.
  for (unsigned assumed = ~seen; assumed != seen;) {
    assumed = seen;
    seen = atomicCAS(word, assumed, (assumed & ~mask) | ((assumed + addend) & mask));
  }
}

/// For 128 bits. The halves change at different moments, but no carry is lost.
template <class T>
__device__ void add_in_halves(T* target, T value) {
  auto* const halves = reinterpret_cast<unsigned long long*>(target);
  const auto low = static_cast<unsigned long long>(value);
  const bool carry = atomicAdd(halves, low) + low < low;
  atomicAdd(halves + 1, static_cast<unsigned long long>(value >> 64) + (carry ? 1 : 0));
}

__device__ inline void add_double(double* target, double value) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600
  atomicAdd(target, value);
#else
  auto* const bits = reinterpret_cast<unsigned long long*>(target);
  unsigned long long seen = 0;
  for (unsigned long long assumed = ~seen; assumed != seen;) {
    assumed = seen;
    const double sum = __longlong_as_double(static_cast<long long>(assumed)) + value;
    seen = atomicCAS(bits, assumed, static_cast<unsigned long long>(__double_as_longlong(sum)));
  }
#endif
}

template <class T>
__device__ void atomic_add(T* target, T value) {
  if constexpr (std::is_same_v<T, float>) {
    atomicAdd(target, value);
  } else if constexpr (std::is_same_v<T, double>) {
    add_double(target, value);
  } else if constexpr (std::is_floating_point_v<T>) {
    __trap();  // GPUs have no long double, so such a task gets no kernel. Only a user's own kernel can come here.
  } else if constexpr (sizeof(T) < sizeof(unsigned)) {
    add_within_word(target, value);
  } else if constexpr (sizeof(T) > sizeof(unsigned long long)) {
    add_in_halves(target, value);
  } else {
    // In two's complement, signed and unsigned additions are the same.
    using word = std::conditional_t<sizeof(T) == sizeof(unsigned), unsigned, unsigned long long>;
    atomicAdd(reinterpret_cast<word*>(target), static_cast<word>(value));
  }
}

}  // namespace yoke::detail
