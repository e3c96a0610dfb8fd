#pragma once

#include <yoke/detail/memory/binding.hpp>
#include <yoke/detail/memory/host_block.hpp>
#include <yoke/range.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <vector>

namespace yoke::detail {

class storage;
struct batch;
struct command;
struct extent;
struct task;

enum class action : std::uint8_t {
  run,       ///< A task's body over some indices: an item.
  upload,    ///< Host to device.
  download,  ///< Device to host.
  peer,      ///< Another device to this one.
  move,      ///< Within the device's memory.
  zero,      ///< Fills device memory with zero bytes.
};

/// How a command ended.
struct outcome {
  /// Seconds, without the wait for predecessors. A device may use any origin, the same for a whole epoch.
  double start = 0;
  double end = 0;
  std::exception_ptr error;
  /// The device failed, not the body: what the command should have written cannot be trusted.
  bool data_lost = false;
  /// Summed over its threads, when it had several.
  double thread_seconds = 0;
  /// The part of its time in which other runs had the device.
  double queued_seconds = 0;
  /// The indices that did not run, because of a stop.
  std::size_t skipped = 0;
};

struct predecessor {
  command* earlier = nullptr;
  /// The launch itself reads the result, on the host, so order on a stream is not enough.
  bool host_reads = false;
};

/// An extent that a command keeps alive, and the window of it that the command writes.
struct held_extent {
  storage* buffer = nullptr;
  extent* place = nullptr;
  range written;
};

/// One step for a back end. It may start once everything in `after` has ended.
struct command {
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
  storage* buffer = nullptr;
  range rows;
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::size_t bytes = 0;
  host_block* host = nullptr;     ///< Holds the host's side of an upload or a download.
  std::size_t source_device = 0;  ///< Of a peer copy.

  // Commands leave these lists as they retire, so a back end may read them only inside submit().
  std::vector<predecessor> after;
  std::vector<command*> before;

  bool submitted = false;
  /// The back end's own: what it needs to order later commands after this one.
  std::shared_ptr<void> token;

  // The dispatcher's own.
  std::vector<held_extent> held;
  batch* part_of = nullptr;
  std::optional<outcome> result;
  bool follows_loss = false;
};

}  // namespace yoke::detail
