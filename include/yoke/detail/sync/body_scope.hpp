#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/process/fork.hpp>

#include <atomic>
#include <chrono>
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
  mutable std::atomic<int> blocked_bodies = 0;    ///< Those of runs nested in it count too.
  const float_environment* arithmetic = nullptr;  ///< The caller's, during an epoch.
  mutable std::atomic<int> threads_at_work = 0;   ///< See `work_scope`.
  mutable std::atomic<bool> is_exiting = false;   ///< One of its bodies has called exit().
  process_stamp made_in;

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

/// exit() destroys its own thread's objects before the program's static ones. That is the last moment at which a run
/// can be kept from touching those.
class exit_watch {
 public:
  exit_watch() = default;
  exit_watch(const exit_watch&) = delete;
  exit_watch& operator=(const exit_watch&) = delete;

  ~exit_watch() {
    thread_is_ending = true;
    for (const run_origin* each = body_owner; each != nullptr; each = each->outer) bring_to_rest(*each);
  }

  /// Before this thread calls any of the user's code.
  YOKE_DETAIL_SHARED static void arm() { [[maybe_unused]] static thread_local const exit_watch own; }

  /// Until the thread that is exiting has ended the process.
  [[noreturn]] static void stand_aside(const run_origin& run) {
    --run.threads_at_work;
    for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
  }

  YOKE_DETAIL_SHARED static inline thread_local bool thread_is_ending = false;

 private:
  static void bring_to_rest(const run_origin& run) {
    constexpr std::chrono::seconds patience(1);  // Another body may be waiting for this one.
    constexpr std::chrono::milliseconds look_again(1);
    if (run.made_in.is_inherited()) return;
    if (run.is_exiting.exchange(true)) stand_aside(run);  // exit() is not safe to call twice.
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (run.threads_at_work > 1 && std::chrono::steady_clock::now() < deadline)
      std::this_thread::sleep_for(look_again);
  }
};

/// Goes around whatever touches the user's memory for a run.
class work_scope {
 public:
  explicit work_scope(const run_origin& run) : run_(&run) {
    ++run.threads_at_work;
    if (run.is_exiting) exit_watch::stand_aside(run);
  }
  work_scope(const work_scope&) = delete;
  work_scope& operator=(const work_scope&) = delete;
  ~work_scope() { --run_->threads_at_work; }

 private:
  const run_origin* run_;
};

/// Back ends put one around every call of a launcher.
class body_scope {
 public:
  body_scope(const run_origin& owner, device_right* right)
      : at_work_(owner),
        arithmetic_(owner.arithmetic),
        outer_(std::exchange(body_owner, &owner)),
        outer_right_(std::exchange(body_right, right)) {
    exit_watch::arm();
  }
  body_scope(const body_scope&) = delete;
  body_scope& operator=(const body_scope&) = delete;
  ~body_scope() {
    body_owner = outer_;
    body_right = outer_right_;
    body_number = outer_number_;
  }

 private:
  work_scope at_work_;
  users_arithmetic arithmetic_;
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
