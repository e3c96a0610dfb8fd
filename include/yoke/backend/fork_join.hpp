#pragma once

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>

#include <atomic>
#include <cstddef>
#include <exception>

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

/// Calls `work(part)` for each part, on the threads of the current arena.
template <class Work>
void fork_join(std::size_t parts, const Work& work) {
  // Unbound, so that it is not cancelled along with a oneTBB algorithm that the caller is inside.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  const visibly_ordered<Work> calls(work);
  tbb::parallel_for(std::size_t{0}, parts, calls, tbb::simple_partitioner(), context);
  calls.join();
}

}  // namespace yoke::detail
