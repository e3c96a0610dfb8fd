#include "paced/paced_loop.hpp"

#include <numeric>
#include <string>
#include <utility>

#include "deadline.hpp"
#include "output.hpp"

namespace yoke::bench {

paced_loop::paced_loop(std::vector<double> speeds, double work_seconds)
    : speeds_(std::move(speeds)), work_seconds_(work_seconds) {}

double paced_loop::ideal_seconds() const { return work_seconds_ / std::reduce(speeds_.begin(), speeds_.end()); }

void paced_loop::run_chunk(std::size_t worker, std::size_t begin, std::size_t end) {
  const double work = static_cast<double>(end - begin) * work_seconds_ / size;
  const deadline done(seconds_per_chunk + work / speeds_.at(worker));
  for (std::size_t i = begin; i < end; ++i) {
    // Relaxed: the end of the epoch orders these before finish_epoch().
    indices_.at(i).runs.fetch_add(1, std::memory_order_relaxed);
    indices_[i].worker.store(worker, std::memory_order_relaxed);
  }
  done.sleep();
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
