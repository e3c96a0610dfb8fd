#pragma once

#include <yoke/detail/memory/instruction.hpp>
#include <yoke/detail/util/intrusive_queue.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

class command;
class command_pool;
struct batch;
struct extent;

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

/// An instruction in flight. It may start once everything in `after` has ended.
class command : public queue_link<command> {
 public:
  explicit command(instruction given = {}) : step_(std::move(given)) {}

  [[nodiscard]] const instruction& step() const { return step_; }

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

 private:
  friend command_pool;

  instruction step_;
};

}  // namespace yoke::detail
