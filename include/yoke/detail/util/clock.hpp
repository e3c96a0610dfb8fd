#pragma once

#include <chrono>

namespace yoke::detail {

inline double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace yoke::detail
