#pragma once

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <system_error>
#include <utility>

namespace yoke::detail {

/// As much as the main thread may use, so that a body which runs there runs anywhere.
inline std::size_t body_stack_bytes() {
  constexpr rlim_t least = rlim_t{8} << 20U;
  constexpr rlim_t when_unlimited = rlim_t{64} << 20U;  // Each thread takes that much address space.
  rlimit limit{};
  ::getrlimit(RLIMIT_STACK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? when_unlimited : std::max(limit.rlim_cur, least);
}

/// Like std::jthread, with a stack for bodies. The standard's threads get only 2 MiB under `ulimit -s unlimited`.
class body_thread {
 public:
  body_thread() = default;

  /// Throws std::system_error when it cannot start.
  template <class Work>
  explicit body_thread(Work work) {
    auto owned = std::make_unique<Work>(std::move(work));
    const auto enter = [](void* given) -> void* {
      (*std::unique_ptr<Work>(static_cast<Work*>(given)))();
      return nullptr;
    };
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, body_stack_bytes());
    pthread_t started{};
    const int failure = ::pthread_create(&started, &attributes, enter, owned.get());
    ::pthread_attr_destroy(&attributes);
    if (failure != 0) throw std::system_error(failure, std::generic_category());
    static_cast<void>(owned.release());  // NOLINT(bugprone-unused-return-value): the thread has it
    handle_ = started;
  }

  body_thread(body_thread&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  body_thread& operator=(body_thread&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~body_thread() { join(); }

  [[nodiscard]] bool is_current() const { return handle_ && ::pthread_equal(*handle_, ::pthread_self()) != 0; }

  /// Does nothing without a thread.
  void join() {
    if (const auto running = std::exchange(handle_, std::nullopt)) ::pthread_join(*running, nullptr);
  }

 private:
  std::optional<pthread_t> handle_;
};

}  // namespace yoke::detail
