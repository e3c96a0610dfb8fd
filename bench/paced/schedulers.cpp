#include "paced/schedulers.hpp"

#include <tbb/blocked_range.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/partitioner.h>
#include <tbb/task_arena.h>
#include <yoke/yoke.hpp>

#include <cmath>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <stop_token>
#include <thread>
#include <vector>

namespace yoke::bench {
namespace {

/// What a user would write: default settings, and no word of the speeds.
class with_yoke final : public scheduler {
 public:
  explicit with_yoke(paced_loop& loop) : runner_(std::vector<device>(loop.workers(), host_device(1))) {
    tasks_.for_chunks("paced", paced_loop::size,
                      [&loop](host_chunk chunk) { loop.run_chunk(chunk.device(), chunk.begin(), chunk.end()); });
  }

  void run_epoch() override { runner_.run(tasks_); }

 private:
  graph tasks_;
  executor runner_;
};

/// One chunk for each worker, cut by the true speeds: the best that real threads can do.
class informed_split final : public scheduler {
 public:
  explicit informed_split(paced_loop& loop) : loop_(loop) {
    for (std::size_t worker = 1; worker < loop.workers(); ++worker) {
      threads_.emplace_back([this, worker](const std::stop_token& stop) { serve(worker, stop); });
    }
  }

  void run_epoch() override {
    std::unique_lock lock(mutex_);
    ++epoch_;
    working_ = threads_.size();
    lock.unlock();
    started_.notify_all();
    run_share(0);
    lock.lock();
    finished_.wait(lock, [&] { return working_ == 0; });
  }

 private:
  void serve(std::size_t worker, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (std::size_t done = 0; started_.wait(lock, stop, [&] { return epoch_ > done; }); ++done) {
      lock.unlock();
      run_share(worker);
      lock.lock();
      if (--working_ == 0) finished_.notify_one();
    }
  }

  void run_share(std::size_t worker) { loop_.run_chunk(worker, border(worker), border(worker + 1)); }

  [[nodiscard]] std::size_t border(std::size_t worker) const {
    const auto speed_before = [first = loop_.speeds().data()](std::size_t end) {
      return std::reduce(first, first + end);
    };
    return std::lround(paced_loop::size * speed_before(worker) / speed_before(loop_.workers()));
  }

  paced_loop& loop_;
  std::mutex mutex_;
  std::condition_variable_any started_;
  std::condition_variable finished_;
  std::size_t epoch_ = 0;
  std::size_t working_ = 0;
  std::vector<std::jthread> threads_;  // Last, so that they stop first.
};

class tbb_affinity final : public scheduler {
 public:
  tbb_affinity(paced_loop& loop, std::size_t grain)
      : loop_(loop),
        grain_(grain),
        more_threads_than_cores_(tbb::global_control::max_allowed_parallelism, loop.workers()),
        arena_(static_cast<int>(loop.workers())) {
    arena_.initialize();
  }

  void run_epoch() override {
    using part = tbb::blocked_range<std::size_t>;
    const auto body = [&](const part& p) {
      loop_.run_chunk(tbb::this_task_arena::current_thread_index(), p.begin(), p.end());
    };
    arena_.execute([&] { tbb::parallel_for(part(0, paced_loop::size, grain_), body, partitioner_); });
  }

 private:
  paced_loop& loop_;
  std::size_t grain_;
  tbb::global_control more_threads_than_cores_;
  tbb::task_arena arena_;
  tbb::affinity_partitioner partitioner_;
};

}  // namespace

std::unique_ptr<scheduler> make_yoke(paced_loop& loop, std::size_t /*chunk*/) {
  return std::make_unique<with_yoke>(loop);
}

std::unique_ptr<scheduler> make_informed_split(paced_loop& loop, std::size_t /*chunk*/) {
  return std::make_unique<informed_split>(loop);
}

std::unique_ptr<scheduler> make_tbb_affinity(paced_loop& loop, std::size_t chunk) {
  return std::make_unique<tbb_affinity>(loop, chunk);
}

}  // namespace yoke::bench
