#pragma once

#include <yoke/detail/backend/cuda/blocking_queue.hpp>
#include <yoke/detail/backend/cuda/discovery.hpp>
#include <yoke/detail/backend/cuda/gpu_thread.hpp>
#include <yoke/detail/backend/cuda/handles.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/sync/run_turn.hpp>
#include <yoke/detail/sync/waiter_id.hpp>
#include <yoke/error.hpp>

#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <utility>

namespace yoke::detail {

/// Keeps runs, and the user's work for one stream, in the order that they were given. Its thread takes each in turn.
///
/// The stream is never made to wait for a run. CUDA can wait only for work that has been submitted, and a run's is
/// submitted as it goes. A wait that CUDA cannot see, on a flag or in a host function, deadlocks when one of the run's
/// streams shares its hardware queue, or when any thread loads a kernel or frees memory. So later work is held back
/// here, on the host.
class stream_order : public std::enable_shared_from_this<stream_order> {
 public:
  /// Throws yoke::error unless the stream is one of that GPU's.
  static std::shared_ptr<stream_order> open(int ordinal, cudaStream_t stream) {
    // Either could mean the stream of whichever thread makes the call.
    if (stream == nullptr)
      throw error("stream_executor: the stream is null; for the default one, pass cudaStreamLegacy");
    if (stream == cudaStreamPerThread)
      throw error("stream_executor: yoke's threads cannot reach cudaStreamPerThread; create a stream");
    std::shared_ptr<stream_order> made(new stream_order(find_gpu(ordinal), stream), delete_unless_inherited{});
    made->enqueue([&order = *made](cudaStream_t /*stream*/) { order.set_up(); });
    made->flush();
    return made;
  }

  stream_order(const stream_order&) = delete;
  stream_order& operator=(const stream_order&) = delete;
  ~stream_order() {
    steps_.close();
    thread_.join();
  }

  /// The next place, for a run. The order lives for as long as the run holds it.
  [[nodiscard]] std::shared_ptr<run_turn> take_turn() {
    refuse_to_wait_for_itself();
    const auto turn = std::make_shared<run_turn>();
    std::shared_ptr<run_turn> held(turn.get(), [turn, order = shared_from_this()](run_turn* /*same*/) { turn->end(); });
    post([this, turn] { serve(*turn); });
    return held;
  }

  void enqueue(std::function<void(cudaStream_t)> work) {
    post([this, work = std::move(work)] {
      keep_first_failure([this, &work] { work(stream_); });
      // A launch with <<<>>> reports its failure nowhere else.
      keep_first_failure([this] { health_.check(cudaGetLastError(), "a CUDA call in enqueued work"); });
      cleared(cudaSetDevice(ordinal_));  // The work may have changed it.
    });
  }

  /// Waits until all that came before has been served, and throws a failure that no run has reported.
  void flush() {
    refuse_to_wait_for_itself();
    const auto reached = std::make_shared<std::promise<std::exception_ptr>>();
    std::future<std::exception_ptr> result = reached->get_future();
    post([this, reached] { reached->set_value(std::exchange(failure_, nullptr)); });
    if (const std::exception_ptr failure = result.get()) std::rethrow_exception(failure);
  }

 private:
  struct step : queue_link<step> {
    std::function<void()> work;
  };

  stream_order(const gpu_info& gpu, cudaStream_t stream) : ordinal_(gpu.ordinal), stream_(stream), health_(gpu.name) {
    thread_ = start_gpu_thread([this] {
      while (const std::unique_ptr<step> next{steps_.take()}) next->work();
      reached_.reset();
    });
  }

  void post(std::function<void()> work) {
    if (made_in_.is_inherited()) throw error("a stream_executor cannot be used in the child of a fork");
    auto added = std::make_unique<step>();
    added->work = std::move(work);
    steps_.post(*added.release());
  }

  /// A run in progress may be the one whose turn it is, or have a buffer that that one needs.
  void refuse_to_wait_for_itself() const {
    if (is_inside_a_run() || thread_.is_current())
      throw error("a stream_executor cannot run or flush from inside a run or enqueued work; use a plain executor");
  }

  // The rest is called on the thread.

  void set_up() {
    health_.check(enter_gpu(ordinal_), "opening the GPU");
    reached_ = make_event(health_, cudaEventBlockingSync | cudaEventDisableTiming);
    mark_stream();
  }

  void mark_stream() {
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    health_.check(cudaStreamIsCapturing(stream_, &capture), "looking up the caller's stream");
    if (capture != cudaStreamCaptureStatusNone)
      throw error("a run cannot be ordered on a stream that is being captured");
    health_.check(cudaEventRecord(reached_.get(), stream_),
                  "recording an event on the caller's stream, which must be on this GPU,");
  }

  /// The run waits on the host, and not on its streams, since host tasks and staged copies need the data too.
  void serve(run_turn& turn) {
    keep_first_failure([this] {
      mark_stream();
      health_.check(cudaEventSynchronize(reached_.get()), "waiting for the caller's stream");
    });
    failure_ = turn.give_and_await_end(std::move(failure_));
  }

  template <class Work>
  void keep_first_failure(Work work) {
    try {
      work();
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }

  process_stamp made_in_;
  int ordinal_;
  cudaStream_t stream_;
  gpu_health health_;
  unique_event reached_;
  std::exception_ptr failure_;  // Until a run or a flush has reported it.
  blocking_queue<step> steps_;  // Owned.
  body_thread thread_;
};

}  // namespace yoke::detail
