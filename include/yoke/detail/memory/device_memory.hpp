#pragma once

#include <yoke/detail/memory/host_block.hpp>

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace yoke::detail {

class gpu_memory;
class storage;

/// A device's own memory, under a budget. Buffers share ownership of it, so it outlives its executor, and any thread
/// may release or download.
class device_memory {
 public:
  explicit device_memory(std::size_t budget) : budget_(budget) {}
  device_memory(const device_memory&) = delete;
  device_memory& operator=(const device_memory&) = delete;
  virtual ~device_memory() = default;

  [[nodiscard]] std::size_t budget() const { return budget_; }
  [[nodiscard]] std::size_t used() const { return used_; }
  [[nodiscard]] std::size_t peak() const { return peak_; }
  [[nodiscard]] std::size_t available() const { return budget_ - used_; }

  /// Null when the budget or the device has no room. The block may be used at once, on any stream.
  [[nodiscard]] std::byte* allocate(std::size_t bytes) {
    std::byte* block = bytes <= available() ? do_allocate(bytes) : nullptr;
    if (block == nullptr) return nullptr;
    const std::size_t now_used = used_ += bytes;
    if (now_used > peak_) peak_ = now_used;
    return block;
  }

  /// No command that uses the block is in flight.
  void release(std::byte* block, std::size_t bytes) noexcept {
    do_release(block, bytes);
    used_ -= bytes;
  }

  /// Copies to `to`, which lies in `host`, and waits. Called between epochs; throws yoke::error when it fails.
  virtual void download(host_block& host, std::byte* to, const std::byte* from, std::size_t bytes) = 0;

  /// Remembers a buffer that holds some of this memory, so that it can be evicted after its own runs have ended.
  /// Returns its ticket, which is not zero.
  [[nodiscard]] std::size_t admit(const std::weak_ptr<storage>& buffer) {
    const std::scoped_lock lock(residents_mutex_);
    residents_.emplace(++admissions_, buffer);
    return admissions_;
  }

  void transfer(std::size_t ticket, const std::weak_ptr<storage>& buffer) {
    const std::scoped_lock lock(residents_mutex_);
    residents_[ticket] = buffer;
  }

  void dismiss(std::size_t ticket) noexcept {
    const std::scoped_lock lock(residents_mutex_);
    residents_.erase(ticket);
  }

  /// The next after `ticket`, which becomes its own, so that what is evicted does not depend on addresses. Null at the
  /// end.
  [[nodiscard]] std::shared_ptr<storage> next_resident(std::size_t& ticket) const {
    const std::scoped_lock lock(residents_mutex_);
    for (auto each = residents_.upper_bound(ticket); each != residents_.end(); ++each) {
      ticket = each->first;
      if (auto held = each->second.lock()) return held;
    }
    return nullptr;
  }

  /// Its last buffer has been destroyed, so whatever it keeps for reuse should go back to the system.
  virtual void trim() noexcept {}

  /// Whether only a kernel can gather scattered rows in it.
  [[nodiscard]] virtual bool needs_kernels() const { return false; }

  /// Null unless it is on a real GPU.
  [[nodiscard]] virtual gpu_memory* as_gpu() { return nullptr; }

  /// Whether a fault has made the contents untrustworthy, for good.
  [[nodiscard]] virtual bool lost() const { return false; }

 private:
  virtual std::byte* do_allocate(std::size_t bytes) = 0;
  virtual void do_release(std::byte* block, std::size_t bytes) noexcept = 0;

  std::size_t budget_;
  std::atomic<std::size_t> used_{0};
  std::atomic<std::size_t> peak_{0};
  mutable std::mutex residents_mutex_;
  std::map<std::size_t, std::weak_ptr<storage>> residents_;
  std::size_t admissions_ = 0;
};

}  // namespace yoke::detail
