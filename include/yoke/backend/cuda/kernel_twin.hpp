#pragma once

#include <yoke/config.hpp>

#include <atomic>
#include <cstddef>
#include <memory>

// Each of yoke's kernels is a function object that takes a block and calls block.phase(step) for every stretch between
// two barriers. Given a twin_block, the same code runs on the host, which is how tests run kernels without a GPU.
namespace yoke::detail {

/// One block of a launch, played by a host thread.
struct twin_block {
  unsigned index = 0;
  unsigned blocks = 0;
  unsigned threads = 0;
  std::byte* shared = nullptr;      ///< The launch's dynamic shared memory, aligned to 256.
  const unsigned* order = nullptr;  ///< The order in which the threads take each phase; null for ascending.

  template <class Step>
  YOKE_HD void phase(const Step& step) const {
    last_phase(step);
  }

  template <class Step>
  YOKE_HD void last_phase(const Step& step) const {
    for (unsigned turn = 0; turn < threads; ++turn) step(order != nullptr ? order[turn] : turn);
  }
};

/// How to run a kernel on the host. A kernel has one parameter.
struct kernel_twin {
  const void* entry = nullptr;  ///< What cudaLaunchKernel is given.
  std::size_t parameter_bytes = 0;
  std::shared_ptr<void> (*copy_parameter)(const void* parameter) = nullptr;
  /// Atomic additions are plain ones on the host, so run one block at a time.
  void (*run_block)(const void* parameter, const twin_block& block) = nullptr;
};

/// Null except under a stand-in for the CUDA runtime. Called before each launch, on the launching thread.
YOKE_DETAIL_SHARED inline std::atomic<void (*)(const kernel_twin&)> announce_twin{nullptr};

}  // namespace yoke::detail
