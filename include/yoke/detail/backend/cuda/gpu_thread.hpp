#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/backend/cuda/blocking_queue.hpp>
#include <yoke/detail/backend/cuda/status.hpp>
#include <yoke/detail/process/body_thread.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/error.hpp>

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

namespace yoke::detail {

template <class Work>
body_thread start_gpu_thread(Work work) {
  const own_arithmetic quietly;  // The driver's arithmetic must not trap either.
  try {
    return body_thread(std::move(work));
  } catch (const std::system_error& failure) {
    throw error(std::string("cannot start a thread for a GPU: ") + failure.what());
  }
}

/// Makes a GPU current on one of yoke's own threads.
inline cudaError_t enter_gpu(int ordinal) {
  if (const cudaError_t status = cudaSetDevice(ordinal); status != cudaSuccess) return status;
  // Otherwise a graph capture anywhere in the application would ban this thread's calls, and be spoilt by them.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  return cudaThreadExchangeStreamCaptureMode(&mode);
}

/// Makes CUDA calls on behalf of other threads.
///
/// yoke never calls CUDA on a thread that it does not own, because the traces cannot be removed: a failure replaces the
/// thread's pending error, and "restoring" a current device of 0 creates a context on a GPU that nobody asked for.
class gpu_thread {
 public:
  /// Throws yoke::error in the child of a process that has used CUDA.
  gpu_thread() {
    if (first_use().is_inherited()) throw error("no GPU is in use: CUDA was started before this process was forked");
    thread_ = start_gpu_thread([this] { serve(); });
  }
  gpu_thread(const gpu_thread&) = delete;
  gpu_thread& operator=(const gpu_thread&) = delete;
  ~gpu_thread() {
    requests_.close();
    thread_.join();
  }

  static std::shared_ptr<gpu_thread> make_shared() { return {new gpu_thread, delete_unless_inherited{}}; }

  /// Waits for `work`, and throws what it throws. In the child of a fork only clean-up gets here, and is skipped.
  /// It allocates nothing, so destructors can use it.
  template <class Work>
  void call(const Work& work) {
    if (first_use().is_inherited()) return;
    if (thread_.is_current()) {  // As when a per-device value that owns a buffer is destroyed.
      work();
      return;
    }
    request mine;
    mine.work = std::cref(work);
    requests_.post(mine);
    std::unique_lock lock(mutex_);
    answered_.wait(lock, [&] { return mine.done; });
    if (mine.failure) std::rethrow_exception(mine.failure);
  }

 private:
  struct request : queue_link<request> {
    std::function<void()> work;
    std::exception_ptr failure = nullptr;
    bool done = false;
  };

  YOKE_DETAIL_SHARED static const process_stamp& first_use() {
    static const process_stamp stamp;
    return stamp;
  }

  void serve() {
    while (request* const next = requests_.take()) {
      try {
        next->work();
      } catch (...) {
        next->failure = std::current_exception();
      }
      const std::scoped_lock lock(mutex_);
      next->done = true;
      answered_.notify_all();
    }
  }

  blocking_queue<request> requests_;
  std::mutex mutex_;
  std::condition_variable answered_;
  body_thread thread_;
};

}  // namespace yoke::detail
