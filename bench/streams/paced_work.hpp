#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "deadline.hpp"
#include "output.hpp"

// Work for threads of exact speeds: each body is a timed sleep. Lengths are in seconds at speed 1.
namespace yoke::bench {

inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Frames through stages that each take them in order, one at a time.
class paced_pipeline {
 public:
  const std::vector<double> speeds;
  const std::vector<double> stages;
  const std::size_t frames;
  const std::size_t in_flight;

  paced_pipeline(std::vector<double> worker_speeds, std::vector<double> lengths, std::size_t count, std::size_t most)
      : speeds(std::move(worker_speeds)),
        stages(std::move(lengths)),
        frames(count),
        in_flight(most),
        done_(stages.size()) {}

  /// No worker is ever idle, or the longest stage always has the fastest.
  [[nodiscard]] double ideal_seconds() const {
    const double shared = std::reduce(stages.begin(), stages.end()) / std::reduce(speeds.begin(), speeds.end());
    return static_cast<double>(frames) * std::max(shared, std::ranges::max(stages) / std::ranges::max(speeds));
  }

  void run_stage(std::size_t stage, std::size_t frame, std::size_t worker) {
    const deadline end(stages.at(stage) / speeds.at(worker));
    if (done_[stage] != frame || (stage > 0 && done_[stage - 1] <= frame) || frame >= done_.back() + in_flight)
      is_out_of_order_ = true;
    end.sleep();
    ++done_[stage];
  }

  void check() const {
    if (is_out_of_order_ || done_.back() != frames) throw wrong_result("the frames did not pass the stages in order");
  }

 private:
  std::vector<std::atomic<std::size_t>> done_;  // By stage.
  std::atomic<bool> is_out_of_order_ = false;
};

/// A scheduler is told its kind, but not its length.
struct paced_job {
  std::size_t kind = 0;
  double length = 0;
  double arrival = 0;  ///< From the start of its series.
  const std::vector<double>* speeds = nullptr;
  double ended_at = 0;
  std::size_t runs = 0;

  void run(std::size_t worker) {
    deadline(length / speeds->at(worker)).sleep();
    ended_at = seconds_now();
    ++runs;
  }
};

class job_scheduler {
 public:
  virtual ~job_scheduler() = default;
  virtual void submit(paced_job& job) = 0;
  virtual void wait_for_all() = 0;
};

using pipeline_runner = void(paced_pipeline& work);
using job_scheduler_factory = std::unique_ptr<job_scheduler>(std::size_t workers, std::size_t kinds);

pipeline_runner yoke_pipeline;
pipeline_runner tbb_pipeline;
pipeline_runner taskflow_pipeline;
job_scheduler_factory yoke_jobs;
job_scheduler_factory starpu_jobs;

}  // namespace yoke::bench
