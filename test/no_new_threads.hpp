#pragma once

#include <pthread.h>
#include <sys/resource.h>

#include <cstddef>

/// No thread can be started, for a scope, since each would need a stack beyond any address space.
class no_new_threads {
 public:
  no_new_threads() {
    ::getrlimit(RLIMIT_STACK, &limit_);
    const rlimit raised{absurd_bytes, limit_.rlim_max};
    holds_ = ::setrlimit(RLIMIT_STACK, &raised) == 0;
    ::pthread_getattr_default_np(&defaults_);
    ::pthread_attr_getstacksize(&defaults_, &usual_bytes_);
    set_default_stack(absurd_bytes);
  }
  no_new_threads(const no_new_threads&) = delete;
  no_new_threads& operator=(const no_new_threads&) = delete;
  ~no_new_threads() {
    set_default_stack(usual_bytes_);
    ::pthread_attr_destroy(&defaults_);
    ::setrlimit(RLIMIT_STACK, &limit_);
  }

  /// False under a hard limit on stacks.
  [[nodiscard]] bool holds() const { return holds_; }

 private:
  static constexpr std::size_t absurd_bytes = std::size_t{1} << 60U;

  void set_default_stack(std::size_t bytes) {
    ::pthread_attr_setstacksize(&defaults_, bytes);
    ::pthread_setattr_default_np(&defaults_);
  }

  rlimit limit_{};
  pthread_attr_t defaults_{};
  std::size_t usual_bytes_ = 0;
  bool holds_ = false;
};
