#pragma once

#include <yoke/detail/memory/device_memory.hpp>
#include <yoke/detail/memory/host_block.hpp>

#include <cstddef>

namespace yoke::detail {

/// A memory on a real GPU, where the user may have memory too. Like download(), its copies are for use between epochs:
/// they wait, and throw yoke::error when they fail.
class gpu_memory : public device_memory {
 public:
  using device_memory::device_memory;

  [[nodiscard]] gpu_memory* as_gpu() final { return this; }
  [[nodiscard]] virtual int ordinal() const = 0;

  /// `from` lies in `host`.
  virtual void upload(host_block& host, std::byte* to, const std::byte* from, std::size_t bytes) = 0;

  /// False, and nothing is copied, where the bytes would have to go through the host.
  [[nodiscard]] virtual bool copy_from(const gpu_memory& source, std::byte* to, const std::byte* from,
                                       std::size_t bytes) = 0;
};

}  // namespace yoke::detail
