#pragma once

#include <optional>
#include <string_view>

#include "machine.hpp"

namespace cuda_double {

/// Gathers a profile: of everything until the first start(), and from then on of what lies between starts and stops.
class profiler {
 public:
  explicit profiler(const moment& now) : since_(now) {}

  void count(std::string_view call) {
    if (since_ && !call.starts_with("cudaProfiler")) ++gathered_.calls[call];
  }
  void start(const moment& now);
  void stop(const moment& now);
  [[nodiscard]] profile result(const moment& now) const;

 private:
  profile gathered_;
  std::optional<moment> since_;  // Empty while stopped.
  bool ever_started_ = false;
};

}  // namespace cuda_double
