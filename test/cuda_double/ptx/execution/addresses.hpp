#pragma once

#include <cstddef>
#include <cstdint>

// A kernel's addresses. Global and constant memory have the runtime's own. The other state spaces have windows, far
// above anything that a process can map. An address is the same in its own space as in the generic one, but for shared
// memory's, which must fit 32 bits.
namespace cuda_double::ptx {

using address = std::uint64_t;

enum class window : std::uint16_t { global = 0, shared = 0x7F01, local = 0x7F02, parameter = 0x7F03, code = 0x7F04 };

inline constexpr unsigned window_shift = 48;

constexpr address in_window(window which, address offset) {
  return (static_cast<address>(which) << window_shift) + offset;
}
constexpr window window_of(address at) { return static_cast<window>(at >> window_shift); }
constexpr address offset_in_window(address at) { return at - in_window(window_of(at), 0); }

/// Each shared variable has a segment to itself, so that an access beyond it cannot land in a neighbour.
inline constexpr std::size_t shared_segment_bytes = std::size_t{1} << 20;
inline constexpr std::size_t dynamic_shared_segment = 1;

/// Fills shared and local memory at first.
inline constexpr std::byte uninitialized{0xCD};

constexpr std::size_t align_up(std::size_t value, std::size_t step) { return (value + step - 1) / step * step; }

}  // namespace cuda_double::ptx
