#pragma once

#include <yoke/detail/memory/binding.hpp>
#include <yoke/detail/memory/host_block.hpp>
#include <yoke/range.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

struct CUstream_st;  // cudaStream_t points to this; naming it keeps CUDA's headers out of host programs.

namespace yoke::detail {

class storage;
struct task;

enum class action : std::uint8_t {
  run,       ///< A task's body over some indices: an item.
  upload,    ///< Host to device.
  download,  ///< Device to host.
  peer,      ///< Another device to this one.
  move,      ///< Within the device's memory.
  zero,      ///< Fills device memory with zero bytes.
  pack,      ///< Within a memory, from scattered pieces to consecutive ones.
  unpack,    ///< The other way.
};

struct instruction;

/// Launches the kernel of a pack or an unpack that has positions, and returns the cudaError_t.
using piece_kernel = int (*)(const instruction&, CUstream_st*);

/// The scattered side of a pack or an unpack: a piece in each of some rows, counted from the instruction's first.
struct scattered_pieces {
  std::size_t bytes = 0;  ///< Of each.
  std::size_t pitch = 0;  ///< From one row to the next.
  /// Their rows, in the same memory. Null when each row has one.
  const std::size_t* positions = nullptr;
  piece_kernel on_cuda = nullptr;
};

/// All that a device needs for one launch, copy or fill. It is a value: it holds addresses and no state.
struct instruction {
  action what = action::run;
  std::size_t device = 0;

  // An item.
  const task* job = nullptr;
  range indices;
  std::size_t lane = 0;
  std::vector<binding> bindings;
  /// Once this is set, any of its indices may be skipped. Null when they all have to run.
  const std::atomic<bool>* stop = nullptr;

  // A copy or a fill.
  const storage* buffer = nullptr;  ///< Null when it only times a link.
  range rows;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::size_t bytes = 0;
  host_block* host = nullptr;     ///< Holds the host's side of an upload or a download.
  std::size_t source_device = 0;  ///< Of a peer copy.
  scattered_pieces pieces = {};
  bool is_prefetch = false;  ///< No item has asked for it.

  [[nodiscard]] bool crosses_link() const {
    return what == action::upload || what == action::download || what == action::peer;
  }
  [[nodiscard]] bool moves_pieces() const { return what == action::pack || what == action::unpack; }
};

/// Carries out a pack or an unpack on this thread.
inline void move_pieces(const instruction& step) {
  const scattered_pieces& pieces = step.pieces;
  for (std::size_t i = 0, count = step.bytes / pieces.bytes; i < count; ++i) {
    const std::size_t apart = (pieces.positions != nullptr ? pieces.positions[i] - step.rows.begin : i) * pieces.pitch;
    const std::size_t together = i * pieces.bytes;
    const bool packs = step.what == action::pack;
    std::memcpy(step.to + (packs ? together : apart), step.from + (packs ? apart : together), pieces.bytes);
  }
}

}  // namespace yoke::detail
