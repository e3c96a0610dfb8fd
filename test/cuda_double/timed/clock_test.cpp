// The timed mode charges what docs/testing.md says, and threads keep to its clock.
#include <doctest/doctest.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <sstream>
#include <thread>

#include "cuda_double/raw_cuda.hpp"
#include "virtual_time.hpp"

using namespace cuda_double;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t block_bytes = 1000;
constexpr double copy_microseconds = 100;

machine_spec timed_spec(bool strict = true) {
  return {
      .link_bytes_per_second = block_bytes / (copy_microseconds * 1e-6), .strict = strict, .clock = &virtual_time()};
}

template <class Work>
double microseconds_of(Work work) {
  virtual_time();
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

doctest::Approx about(double microseconds) { return doctest::Approx(microseconds).epsilon(1e-4); }

/// A stream with bytes of its own on both sides of the link.
class copier {
 public:
  copier() { REQUIRE(cudaHostAlloc(&pinned_, block_bytes, 0) == cudaSuccess); }
  copier(const copier&) = delete;
  copier& operator=(const copier&) = delete;
  ~copier() { cudaFreeHost(pinned_); }

  void upload() const { cudaMemcpyAsync(block_.ints(), pinned_, block_bytes, cudaMemcpyDefault, stream); }
  void download() const { cudaMemcpyAsync(pinned_, block_.ints(), block_bytes, cudaMemcpyDefault, stream); }
  void finish() const { REQUIRE(stream.finish() == cudaSuccess); }

  raw_stream stream;

 private:
  raw_block block_{block_bytes};
  void* pinned_ = nullptr;
};

// Submission, latency, the engine's start, the bytes, and the host learning of the end.
constexpr double one_copy = 2.5 + 5 + 3 + copy_microseconds + 10;

}  // namespace

TEST_SUITE_BEGIN("clock");

TEST_CASE("a call costs its thread, and a wait lasts until the host can know") {
  const machine host(timed_spec());
  const copier one;
  CHECK(microseconds_of([&] {
          CHECK(microseconds_of([&] { one.upload(); }) == about(2.5));
          one.finish();
        }) == about(one_copy));
}

TEST_CASE("copies in one direction queue, and the two directions overlap") {
  const machine host(timed_spec());
  const copier first;
  const copier second;
  const auto both = [&](void (copier::*other)() const) {
    return microseconds_of([&] {
      first.upload();
      (second.*other)();
      second.finish();
      first.finish();
    });
  };
  // The last event is recorded on an idle stream.
  constexpr double idle_wait = 0.7 + 5 + 10;
  CHECK(both(&copier::upload) == about(one_copy + 3 + copy_microseconds + idle_wait));
  CHECK(both(&copier::download) == about(one_copy + 2.5 + idle_wait));
}

TEST_CASE("an engine takes work in the order that it becomes ready, not that of submission") {
  const machine host(timed_spec());
  const copier late;
  const copier early;
  late.download();
  late.upload();
  CHECK(microseconds_of([&] {
          early.upload();
          early.finish();
        }) == about(one_copy));
  late.finish();
}

TEST_CASE("a wait for another stream costs 2 us") {
  const machine host(timed_spec());
  const copier first;
  const copier second;
  const raw_event between;
  CHECK(microseconds_of([&] {
          first.upload();
          cudaEventRecord(between, first.stream);
          cudaStreamWaitEvent(second.stream, between);
          second.download();
          second.finish();
        }) == about(one_copy + 2 + 3 + copy_microseconds));
}

TEST_CASE("polling lets time pass") {
  const machine host(timed_spec(false));
  const copier one;
  const double polled = microseconds_of([&] {
    one.upload();
    while (cudaStreamQuery(one.stream) == cudaErrorNotReady) {
    }
  });
  CHECK(polled >= one_copy);
  CHECK(polled <= one_copy + 0.7);
}

TEST_CASE("a stream waits for as long as its host function takes") {
  const machine host(timed_spec(false));
  const copier one;
  CHECK(microseconds_of([&] {
          cudaLaunchHostFunc(one.stream, [](void* /*data*/) { std::this_thread::sleep_for(1ms); }, nullptr);
          one.finish();
        }) == about(0.7 + 5 + 10 + 1000 + 5 + 5));
}

TEST_CASE("a profile counts the calls and the round trips of an epoch") {
  const machine host(timed_spec());
  const copier one;
  one.finish();
  for (int epoch = 0; epoch < 3; ++epoch) {
    cudaProfilerStart();
    std::thread([&] {
      one.upload();
      one.finish();
    }).join();
    one.download();
    one.finish();
    cudaProfilerStop();
    one.finish();
  }
  const profile measured = host.profiled();
  CHECK(measured.epochs == 3);
  CHECK(measured.calls ==
        decltype(measured.calls){{"cudaEventRecord", 6}, {"cudaEventSynchronize", 6}, {"cudaMemcpyAsync", 6}});
  CHECK(measured.elapsed.round_trips == 3 * 2);
  CHECK(measured.elapsed.wake_ups == 3 * 2);
  CHECK(measured.elapsed.seconds * 1e6 == about(3 * 2 * (one_copy + 5)));
  std::ostringstream printed;
  printed << measured;
  CHECK(printed.str().find("  cudaMemcpyAsync                                2.0\n") != std::string::npos);
}

TEST_CASE("threads sleep side by side, and waking one takes 5 us") {
  CHECK(microseconds_of([] {
          const std::jthread other([] { std::this_thread::sleep_for(1h); });
          std::this_thread::sleep_for(1h);
        }) == doctest::Approx(3600e6 + 5 + 5).epsilon(1e-10));
}

TEST_CASE("locks, conditions, futures and atomics all wait in virtual time") {
  virtual_time();
  std::mutex mutex;
  std::condition_variable changed;
  std::promise<void> promise;
  std::once_flag once;
  std::atomic<int> stage = 0;
  const std::jthread other([&] {
    {
      const std::scoped_lock lock(mutex);
      std::this_thread::sleep_for(1ms);
    }
    std::this_thread::sleep_for(1ms);
    changed.notify_one();
    std::this_thread::sleep_for(1ms);
    promise.set_value();
    std::this_thread::sleep_for(1ms);
    stage = 1;
    stage.notify_one();
    std::call_once(once, [] { std::this_thread::sleep_for(1ms); });
  });
  std::this_thread::sleep_for(10us);
  std::unique_lock lock(mutex, std::defer_lock);
  CHECK(microseconds_of([&] { lock.lock(); }) == about(1000));
  CHECK(microseconds_of([&] { CHECK(changed.wait_for(lock, 400us) == std::cv_status::timeout); }) == about(400));
  CHECK(microseconds_of([&] { changed.wait(lock); }) == about(600));
  const std::future<void> future = promise.get_future();
  CHECK(microseconds_of([&] { CHECK(future.wait_for(300us) == std::future_status::timeout); }) == about(300));
  CHECK(microseconds_of([&] { future.wait(); }) == about(700));
  CHECK(microseconds_of([&] { stage.wait(0); }) == about(1000));
  CHECK(microseconds_of([&] { std::call_once(once, [] { FAIL("it ran twice"); }); }) == about(1000));
}

TEST_CASE("a thread that spins on the clock lets others run") {
  virtual_time();
  std::atomic<bool> ran = false;
  const std::jthread other([&] { ran = true; });
  for (const auto until = std::chrono::steady_clock::now() + 6us; std::chrono::steady_clock::now() < until;) {
  }
  CHECK(ran);
}

TEST_SUITE_END();
