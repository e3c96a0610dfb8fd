#pragma once

namespace yoke::detail {

/// A run in the background, which may have no thread. A lock or a turn calls these under its own mutex.
class queued_run {
 public:
  /// What it has parked on is ready.
  virtual void wake() const noexcept = 0;
  /// Another run is waiting for it. It must then wait for locks on a thread, where the deadlock_detector sees it.
  virtual void insist() const noexcept = 0;

 protected:
  ~queued_run() = default;
};

}  // namespace yoke::detail
