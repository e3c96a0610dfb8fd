#pragma once

#include <cstddef>
#include <memory>

namespace yoke::bench {

/// Makes the GPU current on this thread, and returns its free memory.
std::size_t select_gpu(int ordinal);

/// The baselines: plain CUDA and CUB on the current GPU. Each call returns when its work has ended.
class by_hand {
 public:
  /// Two arrays of `n` floats on the GPU, x of ones and y of zeros, and x again in pinned host memory.
  explicit by_hand(std::size_t n);
  by_hand(const by_hand&) = delete;
  by_hand& operator=(const by_hand&) = delete;
  ~by_hand();

  /// y += 2x, with a thread for each element.
  void saxpy();
  /// Of x, brought to the host.
  float sum();
  /// That many times, saxpy and then the sum of y. The host waits for each sum, or only for the last, which it returns.
  float iterate(std::size_t iterations, bool reads_each_sum);
  void upload_x();
  static void launch_empty_kernels(std::size_t count);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace yoke::bench
