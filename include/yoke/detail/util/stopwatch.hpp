#pragma once

#include <yoke/detail/util/clock.hpp>

namespace yoke::detail {

/// Adds the time for which it lives to a total.
class stopwatch {
 public:
  explicit stopwatch(double& total) : total_(&total) {}
  stopwatch(const stopwatch&) = delete;
  stopwatch& operator=(const stopwatch&) = delete;
  ~stopwatch() { *total_ += clock_seconds() - started_; }

 private:
  double* total_;
  double started_ = clock_seconds();
};

}  // namespace yoke::detail
