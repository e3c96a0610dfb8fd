#pragma once

#include <yoke/cuda_options.hpp>
#include <yoke/detail/backend/cuda/discovery.hpp>
#include <yoke/detail/backend/cuda/handles.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/error.hpp>

#include <memory>
#include <mutex>

namespace yoke::detail {

/// Some of a GPU's SMs. Kernels on its streams run only there.
class sm_partition : public device_right {
 public:
  sm_partition() = default;
  sm_partition(const sm_partition&) = delete;
  sm_partition& operator=(const sm_partition&) = delete;
  virtual ~sm_partition() = default;

  /// A green context is for one thread at a time. Hold this to make, feed or destroy one of its streams.
  [[nodiscard]] std::unique_lock<std::mutex> reserve() { return std::unique_lock(mutex_); }

  /// Throws rather than wait for a body, which may block.
  [[nodiscard]] std::unique_lock<std::mutex> reserve_at_once() {
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) throw error("another run is using the partition");
    return lock;
  }

  void lend() noexcept override { mutex_.unlock(); }
  void reclaim() noexcept override { mutex_.lock(); }

  [[nodiscard]] virtual unique_stream make_stream() = 0;

 private:
  std::mutex mutex_;
};

/// All that it takes to open a CUDA device.
struct gpu_settings {
  gpu_info gpu;
  cuda_options options;
  std::shared_ptr<sm_partition> partition;  ///< Null for a whole GPU.
  double memory_share = 1;                  ///< The parts of a GPU divide its budget.
};

}  // namespace yoke::detail
