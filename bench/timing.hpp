#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace yoke::bench {

/// Something to time. `before` and `after` run round each repetition, off the clock, and may be empty.
struct timed_step {
  std::function<void()> body;
  std::function<void()> before;
  std::function<void()> after;
};

/// Wall-clock seconds for each call of `body`, by step and then by repetition. A repetition is `calls` calls.
/// The steps take turns, and the order reverses each round, so that drift in the machine's speed falls on all alike.
std::vector<std::vector<double>> time_in_turns(const std::vector<timed_step>& steps, std::size_t repetitions,
                                               std::size_t calls = 1);

/// Of at least one value.
double median(std::vector<double> values);

}  // namespace yoke::bench
