#pragma once

#include <yoke/detail/launch/accumulation_rules.hpp>
#include <yoke/detail/launch/cuda/atomic_add.cuh>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace yoke::detail {

/// By compare-and-swap on the word around the target. Blocks are padded, so that word is always in bounds.
template <class T>
__device__ void join_within_word(accumulation kind, T* target, T value) {
  using word = std::conditional_t<sizeof(T) <= sizeof(unsigned), unsigned, unsigned long long>;
  using bits =
      std::conditional_t<sizeof(T) == 1, std::uint8_t, std::conditional_t<sizeof(T) == 2, std::uint16_t, word>>;
  const auto offset = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(target) % sizeof(word));
  auto* const whole = reinterpret_cast<word*>(reinterpret_cast<char*>(target) - offset);
  const unsigned shift = 8 * offset;
  word seen = 0;  // A guess, since a plain read would race with other streams' terms.
  for (word assumed = ~seen; assumed != seen;) {
    assumed = seen;
    const auto before = static_cast<bits>(assumed >> shift);
    T joined{};
    std::memcpy(&joined, &before, sizeof(T));
    joined = join_terms(kind, joined, value);
    bits after = 0;
    std::memcpy(&after, &joined, sizeof(T));
    seen = atomicCAS(whole, assumed, assumed ^ (static_cast<word>(before ^ after) << shift));
  }
}

/// For integers of 32 and 64 bits, which the GPU joins itself.
template <class T>
__device__ void join_integers(accumulation kind, T* target, T value) {
  using plain = std::conditional_t<sizeof(T) == sizeof(unsigned), unsigned, unsigned long long>;
  using ordered = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<plain>, plain>;
  if (kind == accumulation::minimum) atomicMin(reinterpret_cast<ordered*>(target), static_cast<ordered>(value));
  if (kind == accumulation::maximum) atomicMax(reinterpret_cast<ordered*>(target), static_cast<ordered>(value));
  if (kind == accumulation::bit_and) atomicAnd(reinterpret_cast<plain*>(target), static_cast<plain>(value));
  if (kind == accumulation::bit_or) atomicOr(reinterpret_cast<plain*>(target), static_cast<plain>(value));
  if (kind == accumulation::bit_xor) atomicXor(reinterpret_cast<plain*>(target), static_cast<plain>(value));
}

template <class T>
__device__ void atomic_join(accumulation kind, T* target, T value) {
  if constexpr (std::is_integral_v<T> ? sizeof(T) <= sizeof(unsigned long long)
                                      : std::is_same_v<T, float> || std::is_same_v<T, double>) {
    if (kind != accumulation::sum) {
      if constexpr (std::is_integral_v<T> && sizeof(T) >= sizeof(unsigned)) {
        join_integers(kind, target, value);
      } else {
        join_within_word(kind, target, value);
      }
      return;
    }
  }
  atomic_add(target, value);
}

}  // namespace yoke::detail
