#pragma once

#include <yoke/config.hpp>

#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>

namespace yoke::detail {

/// Who is waiting for a run. A body that waited for any of them would never end.
struct run_origin {
  std::atomic<std::thread::id> caller;
  std::atomic<const run_origin*> outer = nullptr;  ///< When the caller is itself in a body.
  std::atomic<std::uint64_t> launch_step = 0;      ///< When the caller is the thread of a run in the background.
  std::atomic<bool> for_an_observer = false;
  mutable std::atomic<int> blocked_bodies = 0;  ///< Those of runs nested in it count too.

  /// Whether `test` holds for `first` or any run that it is nested in.
  template <class Test>
  static bool any(const run_origin* first, Test test) {
    for (const run_origin* each = first; each != nullptr; each = each->outer) {
      if (test(*each)) return true;
    }
    return false;
  }
};

/// The run whose body this thread is in, if any.
YOKE_DETAIL_SHARED inline thread_local const run_origin* body_owner = nullptr;

/// Tells a body that has launched a run from later ones on the same thread. Zero outside bodies.
YOKE_DETAIL_SHARED inline thread_local std::uint64_t body_number = 0;
inline constexpr std::uint64_t unnumbered_body = UINT64_MAX;

/// A body's right to run on its device.
class device_right {
 public:
  virtual void lend() noexcept = 0;
  /// Waits for whoever has it meanwhile.
  virtual void reclaim() noexcept = 0;

 protected:
  ~device_right() = default;
};

YOKE_DETAIL_SHARED inline thread_local device_right* body_right = nullptr;

/// Back ends put one around every call of a launcher.
class body_scope {
 public:
  body_scope(const run_origin& owner, device_right* right)
      : outer_(std::exchange(body_owner, &owner)), outer_right_(std::exchange(body_right, right)) {}
  body_scope(const body_scope&) = delete;
  body_scope& operator=(const body_scope&) = delete;
  ~body_scope() {
    body_owner = outer_;
    body_right = outer_right_;
    body_number = outer_number_;
  }

 private:
  const run_origin* outer_;
  device_right* outer_right_;
  std::uint64_t outer_number_ = std::exchange(body_number, unnumbered_body);
};

/// Goes around every wait for another run. If the thread is in a body, that run may need its device.
class device_loan {
 public:
  device_loan() : lent_(std::exchange(body_right, nullptr)) {
    if (lent_ != nullptr) lent_->lend();
  }
  device_loan(const device_loan&) = delete;
  device_loan& operator=(const device_loan&) = delete;
  ~device_loan() {
    if (lent_ != nullptr) lent_->reclaim();
    body_right = lent_;
  }

 private:
  device_right* lent_;
};

/// Goes around every wait for a run that another thread has started, which may itself be waiting for this epoch's
/// memory.
class blocked_scope {
 public:
  blocked_scope() { count(1); }
  blocked_scope(const blocked_scope&) = delete;
  blocked_scope& operator=(const blocked_scope&) = delete;
  ~blocked_scope() { count(-1); }

 private:
  static void count(int change) {
    for (const run_origin* each = body_owner; each != nullptr; each = each->outer) each->blocked_bodies += change;
  }

  device_loan loan_;
};

}  // namespace yoke::detail
