#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "execution/addresses.hpp"
#include "syntax/variable.hpp"

namespace cuda_double::ptx {

class program;

/// One allocation, and where its bytes are on the host.
struct region {
  address begin = 0;
  std::size_t bytes = 0;
  std::byte* data = nullptr;
};

/// What a kernel needs of the GPU that runs it.
class device {
 public:
  device() = default;
  device(const device&) = delete;
  device& operator=(const device&) = delete;
  virtual ~device() = default;

  /// The allocation that holds the address, if this GPU may use it.
  virtual std::optional<region> region_at(address at) = 0;
  /// Of a global or constant variable.
  virtual address address_of(program& owner, const variable& declared) = 0;
  /// malloc and free in device code. 0 when the heap is full; false for what malloc did not give.
  virtual address allocate(std::size_t bytes) = 0;
  virtual bool release(address block) = 0;
  virtual void print(std::string_view text) = 0;
};

}  // namespace cuda_double::ptx
