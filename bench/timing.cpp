#include "timing.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <exception>

namespace yoke::bench {
namespace {

/// Keeps the figure and prints nothing.
class last_timing : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    seconds_ = runs.front().real_accumulated_time / static_cast<double>(runs.front().iterations);
  }

  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  double seconds_ = 0;
};

double seconds_per_call(const std::function<void()>& body, std::size_t calls) {
  std::exception_ptr failure;  // Google Benchmark must not be unwound through.
  const auto loop = [&](benchmark::State& state) {
    while (state.KeepRunning()) {
      try {
        if (!failure) body();
      } catch (...) {
        failure = std::current_exception();
      }
    }
  };
  benchmark::RegisterBenchmark("step", loop)->Iterations(static_cast<std::int64_t>(calls))->Repetitions(1);
  last_timing timing;
  benchmark::RunSpecifiedBenchmarks(&timing, "step");
  benchmark::ClearRegisteredBenchmarks();
  if (failure) std::rethrow_exception(failure);
  return timing.seconds();
}

}  // namespace

std::vector<std::vector<double>> time_in_turns(const std::vector<timed_step>& steps, std::size_t repetitions,
                                               std::size_t calls) {
  std::vector<std::vector<double>> seconds(steps.size());
  for (std::size_t round = 0; round < repetitions; ++round) {
    for (std::size_t turn = 0; turn < steps.size(); ++turn) {
      const std::size_t i = round % 2 == 0 ? turn : steps.size() - 1 - turn;
      if (steps[i].before) steps[i].before();
      seconds[i].push_back(seconds_per_call(steps[i].body, calls));
      if (steps[i].after) steps[i].after();
    }
  }
  return seconds;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace yoke::bench
