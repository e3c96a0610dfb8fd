#pragma once

#include <yoke/detail/memory/binding.hpp>
#include <yoke/detail/memory/host_block.hpp>
#include <yoke/range.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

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
};

}  // namespace yoke::detail
