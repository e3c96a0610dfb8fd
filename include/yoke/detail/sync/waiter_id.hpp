#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/sync/body_scope.hpp>

#include <unistd.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <tuple>

// Who a thread is, and what it is in the middle of.
namespace yoke::detail {

/// A place in the order in which one thread, or one body, asks for things. Its runs in the background keep theirs.
struct program_position {
  pid_t thread = 0;        ///< The kernel's number, since a std::thread::id goes to the next thread at once.
  std::uint64_t body = 0;  ///< See `body_number`.
  std::uint64_t step = 0;  ///< From 1. No two are alike.
  std::uint64_t within =
      0;  ///< The step of the background run that the thread was on, since it serves one after another.

  friend bool operator==(const program_position&, const program_position&) = default;

  /// Those of one thread or body stand together, in its order.
  friend bool operator<(const program_position& a, const program_position& b) {
    return std::tie(a.thread, a.within, a.body, a.step) < std::tie(b.thread, b.within, b.body, b.step);
  }
};

YOKE_DETAIL_SHARED inline std::atomic<std::uint64_t> steps_taken = 0;

/// Set on the thread of a run in the background.
YOKE_DETAIL_SHARED inline thread_local program_position launched_at;

inline program_position take_position() {
  const std::uint64_t step = ++steps_taken;
  if (body_number == unnumbered_body) body_number = step;
  return {::gettid(), body_number, step, launched_at.step};
}

/// The runs that this thread has started and that have not returned.
YOKE_DETAIL_SHARED inline thread_local std::size_t runs_on_this_thread = 0;

/// In a body or a predicate.
inline bool is_inside_a_run() { return runs_on_this_thread > 0 || body_owner != nullptr; }

/// The thread that made it, as it then stood.
struct waiter_id {
  std::thread::id thread = std::this_thread::get_id();
  program_position here{::gettid(), body_number, 0, launched_at.step};
  const run_origin* body_of = body_owner;
  program_position launch = launched_at;

  [[nodiscard]] bool comes_after(const program_position& other) const {
    const auto same_asker = [&](const program_position& own) {
      return other.thread == own.thread && other.within == own.within && (other.body == 0 || other.body == own.body);
    };
    return same_asker(here) || (same_asker(launch) && other.step < launch.step);
  }

  /// Whether it is a part of the run that was launched there.
  [[nodiscard]] bool works_for(const program_position& run) const {
    return launch == run ||
           run_origin::any(body_of, [&](const run_origin& each) { return each.launch_step == run.step; });
  }
};

}  // namespace yoke::detail
