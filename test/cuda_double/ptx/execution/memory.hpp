#pragma once

#include <cstddef>

#include "access.hpp"
#include "grid.hpp"
#include "warp.hpp"

namespace cuda_double::ptx {

/// Null if the bytes are not all there.
std::byte* reach_global(warp& threads, unsigned lane, const access& wanted);
std::byte* reach_in_window(warp& threads, unsigned lane, const access& wanted);
[[noreturn]] void refuse_access(const warp& threads, unsigned lane, const access& wanted);

/// Where the bytes at a generic address are. Every access by a kernel comes through here, and is checked.
inline std::byte* reach(warp& threads, unsigned lane, const access& wanted) {
  std::byte* data = nullptr;
  if ((wanted.at & (wanted.bytes - 1)) == 0) {
    data = window_of(wanted.at) == window::global ? reach_global(threads, lane, wanted)
                                                  : reach_in_window(threads, lane, wanted);
  }
  if (data == nullptr) refuse_access(threads, lane, wanted);
  return data;
}

}  // namespace cuda_double::ptx
