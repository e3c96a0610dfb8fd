#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/process/body_thread.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/process/tbb_exit.hpp>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace yoke::detail {

/// oneTBB orders a loop's calls after its start and before its end, but inside a library where ThreadSanitizer cannot
/// see it. This states both orders again, with atomics.
template <class Work>
class visibly_ordered {
 public:
  explicit visibly_ordered(const Work& work) : work_(&work) { started_.store(true, std::memory_order_release); }

  void operator()(std::size_t part) const {
    static_cast<void>(started_.load(std::memory_order_acquire));
    try {
      (*work_)(part);
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
    ended_.fetch_add(1, std::memory_order_release);
  }

  /// Once every call has returned. Throws what the first to fail threw.
  void join() const {
    static_cast<void>(ended_.load(std::memory_order_acquire));
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const Work* work_;
  std::atomic<bool> started_ = false;
  mutable std::atomic<std::size_t> ended_ = 0;
  mutable std::atomic<bool> failed_ = false;
  mutable std::exception_ptr failure_;
};

/// oneTBB ends the process when it cannot start a thread.
inline constexpr std::size_t most_tbb_stack_bytes = std::size_t{1} << 30U;

/// oneTBB reads this once, before it starts any thread, so it cannot wait for the first executor.
YOKE_DETAIL_SHARED inline const tbb::global_control* const stacks_for_bodies =
    new tbb::global_control(tbb::global_control::thread_stack_size, std::min(body_stack_bytes(), most_tbb_stack_bytes));

/// Whether oneTBB's threads were left behind by a fork, perhaps holding its locks. If not, they are about to start.
YOKE_DETAIL_SHARED inline bool has_lost_tbb() {
  static const process_stamp first_use;
  return first_use.is_inherited();
}

template <class Calls>
void call_on_new_threads(std::size_t threads, std::size_t parts, const Calls& calls) {
  std::atomic<std::size_t> next = 0;
  const auto take_parts = [&] {
    for (std::size_t part = next++; part < parts; part = next++) calls(part);
  };
  std::vector<body_thread> helpers(std::clamp<std::size_t>(parts, 1, threads) - 1);
  try {
    for (body_thread& each : helpers) each = body_thread(take_parts);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): with fewer threads it is only slower
  }
  take_parts();
}

/// Calls `work(part)` for each part, on the threads of `arena`, in this thread's floating-point modes.
template <class Work>
void fork_join(tbb::task_arena& arena, std::size_t parts, const Work& work) {
  const auto call = [&work, caller = std::this_thread::get_id()](std::size_t part) {
    const tbb_exit may_exit(std::this_thread::get_id() != caller);
    work(part);
  };
  const visibly_ordered calls(call);
  if (has_lost_tbb()) {
    call_on_new_threads(static_cast<std::size_t>(arena.max_concurrency()), parts, calls);
  } else {
    // Unbound, so that it is not cancelled along with a oneTBB algorithm that the caller is inside.
    tbb::task_group_context context(tbb::task_group_context::isolated, tbb::task_group_context::fp_settings);
    arena.execute([&] { tbb::parallel_for(std::size_t{0}, parts, calls, tbb::simple_partitioner(), context); });
  }
  calls.join();
}

}  // namespace yoke::detail
