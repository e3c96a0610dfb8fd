#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cuda_double::ptx {

enum class cause : std::uint8_t {
  unsupported,  ///< The interpreter's lack, not the kernel's fault.
  illegal_address,
  misaligned_address,
  race,
  bad_synchronization,
  trap,
  assertion,
};

/// Ends a kernel.
class failure : public std::runtime_error {
 public:
  failure(cause why, const std::string& message) : std::runtime_error(message), why_(why) {}

  [[nodiscard]] cause why() const { return why_; }

 private:
  cause why_;
};

[[noreturn]] inline void unsupported(const std::string& what) {
  throw failure(cause::unsupported, "the stand-in does not support " + what);
}

}  // namespace cuda_double::ptx
