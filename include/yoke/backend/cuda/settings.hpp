#pragma once

#include <yoke/backend/body_scope.hpp>
#include <yoke/backend/cuda/discovery.hpp>
#include <yoke/backend/cuda/handles.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

namespace yoke {

/// How yoke may use a GPU.
struct cuda_options {
  /// The most that buffers may take there. By default 85% of what is free when an executor opens the GPU.
  std::optional<std::size_t> memory_bytes = std::nullopt;
  /// The longest that an item should take. By default 0.25 under a display watchdog, else unlimited.
  std::optional<double> max_item_seconds = std::nullopt;
  /// Once the process's buffers pin this much host memory, this GPU pins no more and stages its copies instead.
  /// By default half of the host's memory.
  std::optional<std::size_t> pinned_bytes = std::nullopt;
};

namespace detail {

/// Some of a GPU's SMs. Kernels on its streams run only there.
class sm_partition : public device_right {
 public:
  sm_partition() = default;
  sm_partition(const sm_partition&) = delete;
  sm_partition& operator=(const sm_partition&) = delete;
  virtual ~sm_partition() = default;

  /// A green context is for one thread at a time. Hold this to make, feed or destroy one of its streams.
  [[nodiscard]] std::unique_lock<std::mutex> reserve() { return std::unique_lock(mutex_); }

  void lend() noexcept override { mutex_.unlock(); }
  void reclaim() noexcept override { mutex_.lock(); }

  [[nodiscard]] virtual unique_stream make_stream() = 0;

 private:
  std::mutex mutex_;
};

/// All that it takes to open a CUDA device.
struct gpu_settings {
  gpu_facts gpu;
  cuda_options options;
  std::shared_ptr<sm_partition> partition;  ///< Null for a whole GPU.
  double memory_share = 1;                  ///< The parts of a GPU divide its budget.
};

}  // namespace detail
}  // namespace yoke
