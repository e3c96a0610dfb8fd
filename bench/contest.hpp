#pragma once

#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "timing.hpp"
#include "workloads/check.hpp"

namespace yoke::bench {

/// One job, done three ways.
struct contenders {
  graph with_yoke;
  std::function<void()> with_tbb;
  std::function<void()> serial;
  std::function<void()> reset;  ///< Restores an input that the job destroys; or empty.
};

/// Medians over the repetitions, but for the bytes, which are a total.
struct contest_result {
  double yoke_seconds = 0;
  double tbb_seconds = 0;
  double ratio = 0;
  std::size_t bytes_copied = 0;
};

/// Runs jobs with yoke and with oneTBB, on the same memory and with the same number of threads.
class contest {
 public:
  contest(std::size_t threads, std::size_t repetitions)
      : runner_({host_device(threads)}), arena_(static_cast<int>(threads)), repetitions_(repetitions) {}

  /// Each way must leave the same `result`, from what that holds now. A repetition is `calls` calls.
  template <class T>
  contest_result compare(const std::string& name, const contenders& job, std::vector<T>& result, std::size_t calls) {
    contest_result found;
    const auto run_graph = [&] {
      const report run = runner_.run(job.with_yoke);
      for (const device_report& device : run.devices()) found.bytes_copied += device.bytes_in + device.bytes_out;
    };
    const timed_step with_yoke{run_graph, job.reset};
    const timed_step with_tbb{[&] { arena_.execute(job.with_tbb); }, job.reset};

    const std::vector<T> start = result;
    const auto result_of = [&](const std::function<void()>& body) {
      std::ranges::copy(start, result.begin());
      if (job.reset) job.reset();
      body();
      return result;
    };
    const std::vector<T> serial = result_of(job.serial);
    require_equal("yoke's " + name, result_of(with_yoke.body), serial);
    require_equal("oneTBB's " + name, result_of(with_tbb.body), serial);

    const auto seconds = time_in_turns({with_yoke, with_tbb}, repetitions_, calls);
    std::vector<double> ratios(repetitions_);
    std::ranges::transform(seconds[0], seconds[1], ratios.begin(), std::divides{});
    found.yoke_seconds = median(seconds[0]);
    found.tbb_seconds = median(seconds[1]);
    found.ratio = median(ratios);
    return found;
  }

 private:
  executor runner_;
  tbb::task_arena arena_;
  std::size_t repetitions_;
};

/// A job that is `loop(begin, end)` over any parts of `size` indices. It refers to `loop`.
template <class Loop>
contenders loop_contenders(graph with_yoke, std::size_t size, const Loop& loop) {
  using part = tbb::blocked_range<std::size_t>;
  return {std::move(with_yoke),
          [size, &loop] { tbb::parallel_for(part(0, size), [&](const part& p) { loop(p.begin(), p.end()); }); },
          [size, &loop] { loop(0, size); }};
}

}  // namespace yoke::bench
