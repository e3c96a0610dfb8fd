#pragma once

#include <yoke/backend/body_scope.hpp>
#include <yoke/config.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>

// Who a thread is, and what it is in the middle of.
namespace yoke::detail {

YOKE_DETAIL_SHARED inline std::atomic<std::uint64_t> threads_numbered = 0;
YOKE_DETAIL_SHARED inline thread_local std::uint64_t own_thread_number = 0;

/// Unlike a thread's id, it is never used again, so a run in the background may outlive the thread that launched it.
inline std::uint64_t thread_number() {
  if (own_thread_number == 0) own_thread_number = ++threads_numbered;
  return own_thread_number;
}

/// A place in the order in which one thread asks for things. Its runs in the background keep theirs.
struct program_position {
  std::uint64_t thread = 0;
  std::uint64_t step = 0;

  friend bool operator==(const program_position&, const program_position&) = default;
};

/// Set on the thread of a run in the background.
YOKE_DETAIL_SHARED inline thread_local program_position launched_at;

/// The runs that this thread has started and that have not returned.
YOKE_DETAIL_SHARED inline thread_local std::size_t runs_on_this_thread = 0;

/// In a body or a predicate.
inline bool is_inside_a_run() { return runs_on_this_thread > 0 || body_owner != nullptr; }

/// The thread that made it, as it then stood.
struct party {
  std::thread::id thread = std::this_thread::get_id();
  std::uint64_t number = thread_number();
  const run_origin* body_of = body_owner;
  program_position launch = launched_at;

  [[nodiscard]] bool comes_after(const program_position& other) const {
    return other.thread == number || (other.thread == launch.thread && other.step < launch.step);
  }

  /// Whether `other` cannot end before this goes on: it is this thread, or the caller of a run that this is inside.
  [[nodiscard]] bool holds_up(std::thread::id other) const {
    return other == thread || run_origin::any(body_of, [&](const run_origin& each) { return each.caller == other; });
  }
};

}  // namespace yoke::detail
