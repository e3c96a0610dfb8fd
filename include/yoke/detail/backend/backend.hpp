#pragma once

#include <yoke/detail/backend/step_player.hpp>
#include <yoke/detail/device/device_traits.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/sync/body_scope.hpp>

#include <memory>
#include <string>

namespace yoke::detail {

class thread_cache;

/// Where a back end reports. Both calls are safe from any thread.
class completion_sink : public run_origin {
 public:
  /// Exactly once for each command, in any order, never from inside submit() and with none of the back end's locks
  /// held, since it may submit more. The command is recycled afterwards.
  virtual void complete(command& done, outcome result) noexcept = 0;

  /// The epoch has failed: items that have not started are completed without running. Copies still run.
  [[nodiscard]] virtual bool cancelled() const noexcept = 0;

  /// Where a queue of commands borrows a thread while it is not empty. Null when each has its own.
  [[nodiscard]] virtual thread_cache* shared_threads() const noexcept { return nullptr; }

 protected:
  ~completion_sink() = default;
};

/// Carries out the commands of one device. It is destroyed only when none is in flight.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  [[nodiscard]] virtual const device_traits& traits() const = 0;

  /// The same device for a run that goes on beside this one's: the same memory, and queues of its own.
  [[nodiscard]] virtual std::unique_ptr<backend> twin(completion_sink& sink) = 0;

  /// Why the task cannot run here, as a clause for the user; empty when it can. Called between epochs.
  [[nodiscard]] virtual std::string unsupported_reason(const task& job) = 0;

  /// Whether it can order a command after one that `other` has been given but has not completed.
  [[nodiscard]] virtual bool can_follow(const backend& /*other*/) const { return false; }

  /// Whether it can carry out peer copies from `other`. Asked once for each pair, before the first run.
  [[nodiscard]] virtual bool connect(backend& /*other*/) { return false; }

  /// Must not block: the dispatcher's lock is held. Whatever is still in `next.after` was submitted earlier, to a
  /// back end that this one can follow. If it throws, it has not taken the command.
  virtual void submit(command& next) = 0;

  /// For one of its threads in recordings. A simulated device has none, since its host plays the whole window.
  [[nodiscard]] virtual std::unique_ptr<step_player> make_player() { return nullptr; }
};

}  // namespace yoke::detail
