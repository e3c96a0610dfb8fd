#pragma once

#include <cuda_runtime_api.h>

#include <condition_variable>
#include <mutex>

namespace yoke::detail {

/// A command's token: how later commands, on any stream of any GPU, are ordered after it.
///
/// To CUDA an event that has not been recorded yet is complete, and a wait for it silently orders nothing. So the event
/// shows only between its recording and the command's end, after which it is recycled.
class command_event {
 public:
  /// `end` has been recorded on `stream`, behind the command's work.
  void publish(cudaStream_t stream, cudaEvent_t end, bool failed) {
    const std::scoped_lock lock(mutex_);
    stream_ = stream;
    end_ = end;
    failed_ = failed;
    changed_.notify_all();
  }

  /// The command and all its predecessors have ended. One that never reaches a stream comes straight here.
  void close(bool failed) {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    failed_ = failed;
    changed_.notify_all();
  }

  /// Sleeps until the command's own submitter has dealt with it.
  void await_publication() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || end_ != nullptr; });
  }

  /// Makes `stream` wait for the command. Only after await_publication().
  [[nodiscard]] cudaError_t order_before(cudaStream_t stream) {
    const std::scoped_lock lock(mutex_);
    return closed_ || stream == stream_ ? cudaSuccess : cudaStreamWaitEvent(stream, end_, 0);
  }

  void await_close() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_; });
  }

  /// Whether the command, or one that it follows, is known to have failed or been skipped.
  [[nodiscard]] bool failed() {
    const std::scoped_lock lock(mutex_);
    return failed_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t end_ = nullptr;
  bool closed_ = false;
  bool failed_ = false;
};

}  // namespace yoke::detail
