#include "host_costs.hpp"

#include "cuda_check.hpp"
#include "timing.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

namespace yoke::bench {
namespace {

/// As the stand-in's timed mode charges them, in microseconds.
namespace assumed {
constexpr double submission = 2.5;
constexpr double event_call = 0.7;
constexpr double submission_latency = 5;
constexpr double engine_start = 3;
constexpr double cross_stream_wait = 2;
constexpr double completion_latency = 10;
constexpr double spinning_hand_over = 0.5;
constexpr double wake_up = 5;
}  // namespace assumed

/// Calls that are timed together. They fit in the driver's queue, so none blocks.
constexpr int batch = 100;
/// A few milliseconds of work, during which a batch is queued behind it.
constexpr unsigned holding_rounds = 1U << 19U;
constexpr double longest_poll_microseconds = 20'000;

__global__ void empty_kernel() {}
__global__ void raise_flag(volatile unsigned* flag) { *flag = 1; }

__global__ void hold_stream(unsigned* result, unsigned rounds) {
  unsigned bits = rounds;
  for (unsigned round = 0; round < rounds; ++round) bits = (bits ^ (bits >> 15U)) * 0x2c1b3c6dU;
  *result = bits;
}

double microseconds() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class T>
using owned = std::unique_ptr<T, std::function<void(T*)>>;

/// `create(&handle, arguments...)` makes what `destroy` ends.
template <class T, class Create, class Destroy, class... Arguments>
owned<T> make(Create create, Destroy destroy, Arguments... arguments) {
  T* handle = nullptr;
  check(create(&handle, arguments...));
  return {handle, destroy};
}

owned<CUstream_st> make_stream() {
  return make<CUstream_st>(cudaStreamCreateWithFlags, cudaStreamDestroy, unsigned{cudaStreamNonBlocking});
}

owned<CUevent_st> make_event(unsigned flags) {
  return make<CUevent_st>(cudaEventCreateWithFlags, cudaEventDestroy, flags);
}

/// Two threads pass a turn back and forth. `await(turn)` returns once `give(turn)` has been called.
double hand_over(const std::function<void(int)>& await, const std::function<void(int)>& give) {
  const std::jthread other([&] {
    for (int turn = 1; turn < 2 * (batch + 1); turn += 2) await(turn), give(turn + 1);
  });
  give(1), await(2);  // Now the thread has started.
  const double start = microseconds();
  for (int turn = 3; turn < 2 * (batch + 1); turn += 2) give(turn), await(turn + 1);
  return (microseconds() - start) / (2 * batch);
}

double hand_over_spinning() {
  std::atomic<int> now = 0;
  const auto await = [&](int turn) {
    while (now != turn) std::this_thread::yield();  // The other thread may need this core.
  };
  return hand_over(await, [&](int turn) { now = turn; });
}

double hand_over_sleeping() {
  std::mutex mutex;
  std::condition_variable changed;
  int now = 0;
  const auto await = [&](int turn) {
    std::unique_lock lock(mutex);
    changed.wait(lock, [&] { return now == turn; });
  };
  return hand_over(await, [&](int turn) {
    std::unique_lock lock(mutex);
    now = turn;
    lock.unlock();
    changed.notify_one();
  });
}

/// Each public member takes one sample.
class probes {
 public:
  double launch_call() {
    return call_time([&] { launch(first_); });
  }
  double copy_call() {
    return call_time([&] { copy(); });
  }
  double record_call() {
    return call_time([&] { check(cudaEventRecord(order_.get(), first_.get())); });
  }

  /// For an event that is still pending, since the driver may skip one that has passed.
  double wait_call() {
    hold(second_);
    check(cudaEventRecord(order_.get(), second_.get()));
    return call_time([&] { check(cudaStreamWaitEvent(first_.get(), order_.get())); });
  }

  double kernel_start() {
    return queued_time([&] { launch(first_); });
  }
  double copy_start() {
    return queued_time([&] { copy(); });
  }

  /// What it adds to a chain of kernels that they take turns on two streams.
  double cross_stream_wait() {
    const auto there_and_back = [&] {
      for (const auto& [from, to] : {std::pair(&first_, &second_), std::pair(&second_, &first_)}) {
        launch(*from);
        check(cudaEventRecord(order_.get(), from->get()));
        check(cudaStreamWaitEvent(to->get(), order_.get()));
      }
    };
    return queued_time(there_and_back) / 2 - kernel_start();
  }

  double submission_latency() { return until_flag() - kernel_start(); }

  /// For a thread that sleeps on an event, as yoke's do.
  double completion_latency() {
    raise_flag<<<1, 1, 0, first_.get()>>>(flag());
    const double submitted = microseconds();
    finish();
    const double until_known = microseconds() - submitted;
    return until_known - until_flag();
  }

 private:
  using stream = owned<CUstream_st>;

  static void launch(const stream& on) { empty_kernel<<<1, 1, 0, on.get()>>>(); }
  void hold(const stream& on) {
    hold_stream<<<1, 1, 0, on.get()>>>(static_cast<unsigned*>(word_.get()), holding_rounds);
  }
  void copy() { check(cudaMemcpyAsync(word_.get(), flag_.get(), sizeof(unsigned), cudaMemcpyDefault, first_.get())); }
  [[nodiscard]] volatile unsigned* flag() const { return static_cast<unsigned*>(flag_.get()); }

  void finish() {
    check(cudaEventRecord(sleep_.get(), first_.get()));
    check(cudaEventSynchronize(sleep_.get()));
    check(cudaGetLastError());
  }

  double call_time(const std::function<void()>& call) {
    const double start = microseconds();
    for (int i = 0; i < batch; ++i) call();
    const double each = (microseconds() - start) / batch;
    finish();
    return each;
  }

  /// On the GPU's clock, for work that was all queued before it could start.
  double queued_time(const std::function<void()>& enqueue) {
    hold(first_);
    check(cudaEventRecord(begin_.get(), first_.get()));
    for (int i = 0; i < batch; ++i) enqueue();
    check(cudaEventRecord(end_.get(), first_.get()));
    finish();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, begin_.get(), end_.get()));
    return 1e3 * milliseconds / batch;
  }

  /// From the return of a launch until the kernel's store shows in host memory.
  double until_flag() {
    *flag() = 0;
    raise_flag<<<1, 1, 0, first_.get()>>>(flag());
    const double submitted = microseconds();
    double waited = 0;
    for (; *flag() == 0 && waited < longest_poll_microseconds; waited = microseconds() - submitted) {
      std::this_thread::yield();
    }
    finish();
    if (waited >= longest_poll_microseconds) throw std::runtime_error("a kernel did not start until it was waited for");
    return waited;
  }

  stream first_ = make_stream();
  stream second_ = make_stream();
  owned<CUevent_st> order_ = make_event(cudaEventDisableTiming);
  owned<CUevent_st> sleep_ = make_event(cudaEventDisableTiming | cudaEventBlockingSync);
  owned<CUevent_st> begin_ = make_event(cudaEventDefault);
  owned<CUevent_st> end_ = make_event(cudaEventDefault);
  owned<void> word_ =
      make<void>([](void** at, std::size_t bytes) { return cudaMalloc(at, bytes); }, cudaFree, sizeof(unsigned));
  owned<void> flag_ =
      make<void>([](void** at, std::size_t bytes) { return cudaHostAlloc(at, bytes, cudaHostAllocMapped); },
                 cudaFreeHost, sizeof(unsigned));
};

}  // namespace

std::vector<host_cost> measure_host_costs(std::size_t repetitions, std::vector<std::string>& skipped) {
  probes gpu;
  std::vector<host_cost> costs;
  const auto measure = [&](const std::string& what, double assumption, const std::function<double()>& sample) {
    try {
      sample();  // Loads the kernels.
      std::vector<double> samples(repetitions);
      for (double& each : samples) each = sample();
      costs.push_back({what, median(std::move(samples)), assumption});
    } catch (const std::runtime_error& failure) {
      skipped.push_back(what + ": " + failure.what());
      static_cast<void>(cudaGetLastError());
    }
  };
  const auto on_gpu = [&](double (probes::*sample)()) { return std::bind_front(sample, &gpu); };
  measure("submitting a launch", assumed::submission, on_gpu(&probes::launch_call));
  if (costs.empty()) throw std::runtime_error(skipped.back());
  measure("submitting a copy", assumed::submission, on_gpu(&probes::copy_call));
  measure("recording an event", assumed::event_call, on_gpu(&probes::record_call));
  measure("making a stream wait", assumed::event_call, on_gpu(&probes::wait_call));
  measure("from submission to the earliest start", assumed::submission_latency, on_gpu(&probes::submission_latency));
  measure("starting a kernel", assumed::engine_start, on_gpu(&probes::kernel_start));
  measure("starting a copy", assumed::engine_start, on_gpu(&probes::copy_start));
  measure("from an event to a start on another stream", assumed::cross_stream_wait, on_gpu(&probes::cross_stream_wait));
  measure("from the end until a host thread knows", assumed::completion_latency, on_gpu(&probes::completion_latency));
  measure("handing over to a thread that spins", assumed::spinning_hand_over, hand_over_spinning);
  measure("handing over to a thread that sleeps", assumed::wake_up, hand_over_sleeping);
  return costs;
}

}  // namespace yoke::bench
