#pragma once

#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/memory/command.hpp>

#include <cstddef>
#include <span>

namespace yoke::detail {

/// Carries out the ops of one thread of a recording on its device. No command is in flight there meanwhile. All
/// but the destructor is called on that thread.
class step_player {
 public:
  step_player() = default;
  step_player(const step_player&) = delete;
  step_player& operator=(const step_player&) = delete;
  virtual ~step_player() = default;

  /// Throws what the step throws. If it `is_timed`, `result` has its times once the window has ended.
  virtual void work(const recorded_step& step, outcome& result, bool is_timed) = 0;

  /// Its thread has long waited for another.
  virtual void before_sleep() noexcept {}
  /// Waits for all that it has queued. If it throws, the device is lost.
  virtual void end_window(const replay_window& window, const thread_program& program) = 0;

  // The rest is for GPUs.

  /// Makes all that the program needs, or throws. It waits for no body, since the executor is locked meanwhile.
  virtual void prepare(const recording& /*script*/, const thread_program& /*program*/) {}
  virtual void begin_window(const replay_window& /*window*/, const thread_program& /*program*/) noexcept {}
  /// Does the work of all the ops, as one CUDA graph. False when it has done none, for want of a graph.
  virtual bool work_as_graph(const recording& /*script*/, std::span<const replay_op> /*ops*/) noexcept { return false; }
  /// An op on an event or a mark, which belongs to `owner`. If it throws, the device is lost.
  virtual void order(const replay_op& /*op*/, std::size_t /*pass*/, const step_player& /*owner*/) {}
  /// Before its thread ends.
  virtual void close() noexcept {}
};

}  // namespace yoke::detail
