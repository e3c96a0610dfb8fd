#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

// Dependent halo sweeps on two workers at speeds 3:1. A sweep computes its rows, and then spins until its time is up.
namespace yoke::bench::sweeps {

inline constexpr std::size_t in_an_epoch = 12;
inline constexpr std::size_t rows = 512;
inline constexpr std::array<double, 2> speeds = {3, 1};

using row_type = std::uint32_t;

struct sweep {
  double step_seconds;  ///< With the ideal split.

  /// Both pointers are to row `first`.
  void operator()(std::size_t worker, std::size_t first, std::size_t count, const row_type* from, row_type* to) const {
    const double seconds = step_seconds * (speeds[0] + speeds[1]) / speeds[worker] * static_cast<double>(count) / rows;
    const auto until = std::chrono::steady_clock::now() + std::chrono::nanoseconds(static_cast<long>(seconds * 1e9));
    const row_type below = first > 0 ? from[-1] : 1;
    to[0] = below + 3 * from[0];
    for (std::size_t i = 1; i < count; ++i) to[i] = from[i - 1] + 3 * from[i];
    if (first + count < rows) to[count - 1] += from[count];
    for (std::size_t i = 0; i + 1 < count; ++i) to[i] += from[i + 1];
    while (std::chrono::steady_clock::now() < until) {
    }
  }
};

class with_yoke {
 public:
  explicit with_yoke(double step_seconds) {
    const auto body = [work = sweep{step_seconds}](host_chunk chunk, view<const row_type> from, view<row_type> to) {
      work(chunk.device(), chunk.begin(), chunk.size(), &from[chunk.begin()], &to[chunk.begin()]);
    };
    for (std::size_t i = 0; i < in_an_epoch; ++i)
      tasks_.for_chunks("sweep", rows, read(grids_[i % 2], halo(1)), overwrite(grids_[1 - i % 2]), body);
  }

  void run(std::size_t epochs) { runner_.run(tasks_, epochs); }
  [[nodiscard]] std::vector<row_type> result() const { return {grids_[0].read().begin(), grids_[0].read().end()}; }

 private:
  std::array<buffer<row_type>, 2> grids_{buffer<row_type>(rows), buffer<row_type>(rows)};
  graph tasks_;
  executor runner_{{host_device(1), host_device(1)}};
};

/// Two threads that are told the speeds, and meet at a spinning barrier.
class by_hand {
 public:
  explicit by_hand(double step_seconds) : work_{step_seconds} {}

  void run(std::size_t epochs) {
    const auto border = static_cast<std::size_t>(rows * speeds[0] / (speeds[0] + speeds[1]));
    std::array<count, 2> done;
    const auto take_part = [&](std::size_t worker, std::size_t first, std::size_t end) {
      for (std::size_t step = 0; step < epochs * in_an_epoch; ++step) {
        work_(worker, first, end - first, &grids_[step % 2][first], &grids_[1 - step % 2][first]);
        done[worker].steps.store(step + 1, std::memory_order_release);
        while (done[1 - worker].steps.load(std::memory_order_acquire) <= step) {
        }
      }
    };
    const std::jthread other(take_part, 1, border, rows);
    take_part(0, 0, border);
  }

  [[nodiscard]] const std::vector<row_type>& result() const { return grids_[0]; }

 private:
  struct alignas(64) count {
    std::atomic<std::size_t> steps = 0;
  };

  sweep work_;
  std::array<std::vector<row_type>, 2> grids_{std::vector<row_type>(rows), std::vector<row_type>(rows)};
};

}  // namespace yoke::bench::sweeps
