#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "device.hpp"
#include "execution/footprint.hpp"
#include "program.hpp"

// How the runtime runs a kernel. See docs/stand-in.md for what the interpreter checks, and what it cannot show.
namespace cuda_double::ptx {

/// The size of a grid or of a block.
struct extent {
  std::array<std::size_t, 3> sizes{1, 1, 1};

  [[nodiscard]] std::size_t count() const { return sizes[0] * sizes[1] * sizes[2]; }
  [[nodiscard]] std::size_t coordinate(std::size_t index, std::size_t axis) const {
    for (std::size_t faster = 0; faster < axis; ++faster) index /= sizes[faster];
    return index < sizes[axis] ? index : index % sizes[axis];
  }
};

struct launch {
  program* code = nullptr;
  const routine* kernel = nullptr;
  extent grid;
  extent block;
  std::size_t shared_bytes = 0;
  std::vector<std::byte> parameters;
  std::vector<unsigned> multiprocessors{0};  ///< The values that %smid may take.
  std::size_t most_resident_blocks = 1;
  std::uint32_t seed = 0;  ///< Chooses the interleaving.
  bool checks_races = true;
};

struct outcome {
  std::uint64_t thread_instructions = 0;
  footprint touched;
};

/// Runs the kernel to its end, or throws a failure that says where it went wrong. One kernel runs at a time.
outcome run(const launch& described, device& gpu);

}  // namespace cuda_double::ptx
