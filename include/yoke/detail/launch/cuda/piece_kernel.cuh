#pragma once

#include <yoke/detail/launch/cuda/launch_kernel.cuh>
#include <yoke/detail/memory/instruction.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace yoke::detail {

/// Packs or unpacks whole rows, a word for each thread. One kernel serves all types.
struct move_pieces_kernel {
  const std::byte* from;
  std::byte* to;
  const std::size_t* positions;
  std::size_t first_row;
  std::size_t words;
  std::size_t words_in_a_row;
  std::size_t word_bytes;
  bool packs;

  __device__ void operator()() const {
    const std::size_t together = std::size_t{blockIdx.x} * block_threads + threadIdx.x;
    if (together >= words) return;
    const std::size_t piece = together / words_in_a_row;
    const std::size_t apart = together + (positions[piece] - first_row - piece) * words_in_a_row;
    switch (word_bytes) {
      case 1: move<std::uint8_t>(together, apart); break;
      case 2: move<std::uint16_t>(together, apart); break;
      case 4: move<std::uint32_t>(together, apart); break;
      default: move<std::uint64_t>(together, apart); break;
    }
  }

 private:
  template <class Word>
  __device__ void move(std::size_t together, std::size_t apart) const {
    reinterpret_cast<Word*>(to)[packs ? together : apart] =
        reinterpret_cast<const Word*>(from)[packs ? apart : together];
  }
};

/// A piece_kernel. A template, so that only files with indexed reads have it.
template <class Kernel>
int launch_pieces(const instruction& step, CUstream_st* stream) {
  const std::size_t word_bytes = std::min(std::size_t{1} << std::countr_zero(step.pieces.bytes), sizeof(std::uint64_t));
  const Kernel kernel{step.from,
                      step.to,
                      step.pieces.positions,
                      step.rows.begin,
                      step.bytes / word_bytes,
                      step.pieces.bytes / word_bytes,
                      word_bytes,
                      step.what == action::pack};
  return launch_kernel(kernel, {static_cast<unsigned>(divide_up(kernel.words, block_threads))}, {stream});
}

}  // namespace yoke::detail
