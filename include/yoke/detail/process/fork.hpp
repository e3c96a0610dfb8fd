#pragma once

#include <yoke/config.hpp>

#include <pthread.h>

#include <atomic>

// The child of a fork has its parent's objects, but none of the threads that served them.
namespace yoke::detail {

/// How many forks lie between the process that first asked and this one.
YOKE_DETAIL_SHARED inline unsigned fork_depth() {
  static std::atomic<unsigned> depth = 0;
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

/// The process that made it.
class process_stamp {
 public:
  [[nodiscard]] bool is_inherited() const { return depth_ != fork_depth(); }

 private:
  unsigned depth_ = fork_depth();
};

/// For an object whose destructor would wait for ever. It stays reachable, so that leak checkers pass it over.
YOKE_DETAIL_SHARED inline void never_destroy(const void* object) {
  struct link {
    const void* object;
    const link* next;
  };
  static std::atomic<const link*> latest = nullptr;
  auto* const added = new link{object, nullptr};
  added->next = latest.exchange(added);
}

/// The deleter of an object that has threads.
struct delete_unless_inherited {
  process_stamp made_in;

  template <class T>
  void operator()(T* object) const {
    if (made_in.is_inherited()) {
      never_destroy(object);
    } else {
      delete object;
    }
  }
};

}  // namespace yoke::detail
