#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>

// Device memory that host code cannot touch. The addresses that the runtime hands out are never mapped, for any thread
// at any time. The bytes live at a fixed distance from them, where only copies and relocated kernel arguments point.
namespace cuda_double {

using address = std::uintptr_t;

inline address address_of(const void* pointer) { return reinterpret_cast<address>(pointer); }
inline void* pointer_to(address at) { return reinterpret_cast<void*>(at); }  // NOLINT(performance-no-int-to-ptr)

/// The GPU whose part of the address space holds `at`, allocated or not.
std::optional<int> gpu_of(address at);

/// Where the bytes of a device address are. A host address is returned as it is.
std::byte* backing_of(address at);

/// Points every word of `object` that is an address on `gpu` at its bytes. Other GPUs' addresses stay unusable.
void relocate(std::span<std::byte> object, int gpu);

/// Runs a kernel's twin, and returns the address at which it faulted, if it did.
std::optional<address> run_guarded(const std::function<void()>& twin);

/// While one lives, faults in twins are caught, and host code that touches device memory is named before it dies.
class fault_trap {
 public:
  fault_trap();
  fault_trap(const fault_trap&) = delete;
  fault_trap& operator=(const fault_trap&) = delete;
  ~fault_trap();
};

/// One GPU's addresses. Each block is poisoned, ends at an unmapped page, and is unmapped when freed; its addresses
/// are reused as late as possible.
class address_space {
 public:
  explicit address_space(int gpu);
  address_space(const address_space&) = delete;
  address_space& operator=(const address_space&) = delete;
  ~address_space();

  [[nodiscard]] address map(std::size_t bytes);
  void unmap(address block);

 private:
  [[nodiscard]] address find_room(std::size_t bytes);

  address first_;
  address next_;
  std::map<address, std::size_t> mapped_;  // Whole pages.
};

}  // namespace cuda_double
