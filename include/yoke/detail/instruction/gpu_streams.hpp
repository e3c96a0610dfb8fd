#pragma once

#include <yoke/detail/memory/instruction.hpp>

#include <cstddef>

// Which of a GPU's streams takes each instruction, on real and simulated GPUs.
namespace yoke::detail::gpu_streams {

inline constexpr std::size_t lanes = 16;  ///< They come first, and take the items.
inline constexpr std::size_t uploads = lanes;
inline constexpr std::size_t downloads = uploads + 1;
/// A peer copy waits for another GPU's kernel, so it must not stand in front of uploads.
inline constexpr std::size_t peers = downloads + 1;
inline constexpr std::size_t count = peers + 1;

inline std::size_t of(const instruction& step) {
  switch (step.what) {
    case action::run: return step.lane;
    case action::upload: return uploads;
    case action::download: return downloads;
    case action::peer: return peers;
    case action::move:
    case action::pack:
    case action::unpack:
    case action::zero: break;
  }
  // Fills and moves take the GPU itself. On another stream, an item's timer would count its wait for them.
  return 0;
}

}  // namespace yoke::detail::gpu_streams
