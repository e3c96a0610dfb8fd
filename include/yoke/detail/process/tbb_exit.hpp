#pragma once

#include <yoke/config.hpp>

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>

// oneTBB's own clean-up crashes when exit() is called on one of its threads. yoke has put the body there, so it ends
// the process just before that: after the program's static objects, and with the status that was asked for.
namespace yoke::detail {

class YOKE_DETAIL_SHARED tbb_exit {
 public:
  /// Goes around the user's code in a parallel loop.
  explicit tbb_exit(bool is_on_a_worker) : outer_(own().is_armed) { own().is_armed = outer_ || is_on_a_worker; }
  tbb_exit(const tbb_exit&) = delete;
  tbb_exit& operator=(const tbb_exit&) = delete;
  ~tbb_exit() { own().is_armed = outer_; }

  static void end_if_called() {
    if (!status) return;
    std::cout.flush();
    std::clog.flush();
    std::fflush(nullptr);
    ::_exit(*status);
  }

 private:
  /// exit() destroys its thread's objects first, and only a handler is told the status.
  struct watch {
    bool is_armed = false;

    ~watch() {
      if (is_armed) ::on_exit([](int given, void* /*unused*/) { status = given; }, nullptr);
    }
  };

  static watch& own() {
    static thread_local watch each;
    return each;
  }

  static inline std::optional<int> status;
  bool outer_;
};

/// A program or library is finalised before those that it needs, and this priority comes last within it.
[[gnu::destructor(101), gnu::used]] inline void end_before_tbb_is_finalised() { tbb_exit::end_if_called(); }

}  // namespace yoke::detail
