#include "paced/paced_loop.hpp"

#include <sys/prctl.h>

#include <cerrno>
#include <cmath>
#include <ctime>
#include <numeric>
#include <string>
#include <utility>

#include "output.hpp"

namespace yoke::bench {
namespace {

timespec from_now(double seconds) {
  constexpr long per_second = 1'000'000'000;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const long nanoseconds = now.tv_nsec + std::lround(seconds * per_second);
  return {.tv_sec = now.tv_sec + nanoseconds / per_second, .tv_nsec = nanoseconds % per_second};
}

void sleep_until(const timespec& deadline) {
  // By default Linux may wake a thread 50 us late, which would double the cost of a chunk.
  [[maybe_unused]] thread_local const int slack_set = prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr) == EINTR) {
  }
}

}  // namespace

paced_loop::paced_loop(std::vector<double> speeds, double work_seconds)
    : speeds_(std::move(speeds)), work_seconds_(work_seconds) {}

double paced_loop::ideal_seconds() const { return work_seconds_ / std::reduce(speeds_.begin(), speeds_.end()); }

void paced_loop::run_chunk(std::size_t worker, std::size_t begin, std::size_t end) {
  // The deadline comes first, so that the record-keeping falls inside the sleep.
  const double work = static_cast<double>(end - begin) * work_seconds_ / size;
  const timespec deadline = from_now(seconds_per_chunk + work / speeds_.at(worker));
  for (std::size_t i = begin; i < end; ++i) {
    // Relaxed: the end of the epoch orders these before finish_epoch().
    indices_.at(i).runs.fetch_add(1, std::memory_order_relaxed);
    indices_[i].worker.store(worker, std::memory_order_relaxed);
  }
  sleep_until(deadline);
}

double paced_loop::finish_epoch() {
  std::size_t moved = 0;
  for (std::size_t i = 0; i < size; ++i) {
    record& index = indices_[i];
    if (const std::size_t runs = index.runs.exchange(0); runs != 1) {
      throw wrong_result("index " + std::to_string(i) + " ran " + std::to_string(runs) + " times in one epoch");
    }
    if (std::exchange(index.last_worker, index.worker) != index.worker) ++moved;
  }
  return static_cast<double>(moved) / size;
}

}  // namespace yoke::bench
