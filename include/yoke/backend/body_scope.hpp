#pragma once

#include <yoke/config.hpp>

#include <atomic>
#include <thread>
#include <utility>

namespace yoke::detail {

/// Who is waiting for an executor's present run. A body that waited for any of them would never end.
struct run_origin {
  std::atomic<std::thread::id> caller;
  std::atomic<const run_origin*> outer = nullptr;  ///< When the caller is itself in a body.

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

/// Back ends put one around every call of a launcher.
class body_scope {
 public:
  explicit body_scope(const run_origin& owner) : outer_(std::exchange(body_owner, &owner)) {}
  body_scope(const body_scope&) = delete;
  body_scope& operator=(const body_scope&) = delete;
  ~body_scope() { body_owner = outer_; }

 private:
  const run_origin* outer_;
};

}  // namespace yoke::detail
