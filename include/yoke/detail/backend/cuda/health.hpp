#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/backend/cuda/status.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/instruction.hpp>
#include <yoke/error.hpp>

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

class gpu_health;

/// Nothing promises that other GPUs survive a fault on one, and any of them may be the first to report it.
struct fault_record {
  std::mutex mutex;
  std::vector<const gpu_health*> devices;
  std::string latest;
  std::atomic<std::uint64_t> count{0};
};

/// Never destroyed, since a global executor or buffer may outlive any other static.
YOKE_DETAIL_SHARED inline fault_record& process_faults() {
  static auto* const record = new fault_record;
  return *record;
}

/// Turns one device's failed CUDA calls into errors, and knows whether a fault has struck since it was opened.
class gpu_health {
 public:
  explicit gpu_health(std::string name) : name_(std::move(name)) {
    const std::scoped_lock lock(faults_.mutex);
    faults_.devices.push_back(this);
    faults_before_ = faults_.count;
  }
  gpu_health(const gpu_health&) = delete;
  gpu_health& operator=(const gpu_health&) = delete;
  ~gpu_health() {
    const std::scoped_lock lock(faults_.mutex);
    std::erase(faults_.devices, this);
  }

  [[nodiscard]] bool lost() const { return faults_.count != faults_before_; }

  /// Why the device is lost.
  [[nodiscard]] std::string fault() const {
    const std::scoped_lock lock(faults_.mutex);
    return faults_.latest;
  }

  /// Or std::bad_alloc, if there is no memory to say it.
  [[nodiscard]] std::exception_ptr fault_as_error() const noexcept {
    try {
      throw error(fault());
    } catch (...) {
      return std::current_exception();
    }
  }

  /// For a call whose failure has a fallback. A fatal error still loses the device.
  bool succeeded(cudaError_t status) {
    if (cleared(status) != cudaSuccess && is_fatal(status)) record_fault(status);
    return status == cudaSuccess;
  }

  /// `doing` completes "... failed", as in "an upload".
  void check(cudaError_t status, std::string_view doing) {
    if (succeeded(status)) return;
    throw error(lost() ? fault() : name_ + ": " + std::string(doing) + " failed: " + describe(status));
  }

  /// For a call without which nobody can tell when the GPU has finished with its memory: it works, or all is lost.
  template <class Call>
  void retry(Call call) {
    constexpr int most_attempts = 3;
    cudaError_t status = cudaSuccess;
    for (int attempt = 0; attempt < most_attempts && !is_fatal(status); ++attempt) {
      status = cleared(call());
      if (status == cudaSuccess) return;
    }
    record_fault(status);
    throw error(fault());
  }

  // A fault's message lists the items between these two calls.
  void item_launched(const instruction& item) {
    const std::scoped_lock lock(items_mutex_);
    items_.push_back(&item);
  }
  void item_ended(const instruction& item) {
    const std::scoped_lock lock(items_mutex_);
    std::erase(items_, &item);
  }

  /// Those that lie in an array of steps.
  template <class Step>
  void items_ended(std::span<const Step> steps) {
    const std::scoped_lock lock(items_mutex_);
    std::erase_if(items_, [&](const void* item) {
      return !std::less<const void*>()(item, steps.data()) &&
             std::less<const void*>()(item, steps.data() + steps.size());
    });
  }

 private:
  void record_fault(cudaError_t status) noexcept {
    const std::scoped_lock lock(faults_.mutex);
    if (lost()) return;
    try {
      std::string items;
      for (const gpu_health* device : faults_.devices) device->list_items(items);
      faults_.latest = name_ + " reported a fault: " + describe(status) + ". Data held only on GPUs is lost. " +
                       (items.empty() ? "No item was in flight" : "In flight: " + items);
    } catch (const std::bad_alloc&) {
      faults_.latest = "a GPU fault";  // Short enough to need no memory.
    }
    ++faults_.count;
  }

  void list_items(std::string& text) const {
    const std::scoped_lock lock(items_mutex_);
    for (const instruction* item : items_) {
      if (!text.empty()) text += "; ";
      text += "task " + in_quotes(item->job->name) + " " + to_text(item->indices) + " on " + name_;
    }
  }

  fault_record& faults_ = process_faults();
  std::string name_;
  std::uint64_t faults_before_ = 0;
  mutable std::mutex items_mutex_;
  std::vector<const instruction*> items_;
};

}  // namespace yoke::detail
