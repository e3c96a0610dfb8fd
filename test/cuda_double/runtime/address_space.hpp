#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

// Device memory that host code cannot touch. The addresses that the runtime hands out are never mapped, for any thread
// at any time. The bytes live at a fixed distance from them, where only copies and the interpreter look.
namespace cuda_double {

using address = std::uintptr_t;

inline address address_of(const void* pointer) { return reinterpret_cast<address>(pointer); }
inline void* pointer_to(address at) { return reinterpret_cast<void*>(at); }  // NOLINT(performance-no-int-to-ptr)

/// The GPU whose part of the address space holds `at`, allocated or not.
std::optional<int> gpu_of(address at);

/// Where the bytes of a device address are. A host address is returned as it is.
std::byte* backing_of(address at);

/// While one lives, host code that touches device memory is named before it dies.
class fault_trap {
 public:
  fault_trap();
  fault_trap(const fault_trap&) = delete;
  fault_trap& operator=(const fault_trap&) = delete;
  ~fault_trap();
};

struct mapped_block {
  std::size_t bytes = 0;
};

/// One GPU's addresses. Each block is poisoned, and has a gap on either side. Its addresses are reused as late as
/// possible.
class address_space {
 public:
  explicit address_space(int gpu);
  address_space(const address_space&) = delete;
  address_space& operator=(const address_space&) = delete;
  ~address_space();

  [[nodiscard]] address map(std::size_t bytes);
  void unmap(address block);
  [[nodiscard]] const std::map<address, mapped_block>& blocks() const { return mapped_; }

 private:
  [[nodiscard]] address find_room(std::size_t bytes);

  address first_;
  address next_;
  std::map<address, mapped_block> mapped_;
};

}  // namespace cuda_double
