#pragma once

#include <yoke/config.hpp>

#include <atomic>
#include <cfenv>
#include <utility>

// The user's code runs with the rounding, flushing and traps of whoever called yoke, and yoke's with the defaults.
// Only the modes are switched, since saving the whole environment costs ten times as much.
namespace yoke::detail {

/// Not FE_INEXACT, which nearly every operation raises.
inline constexpr int float_faults = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;

/// That of the thread which made it.
struct float_environment {
  femode_t modes{};
  mutable std::atomic<int> raised = std::fetestexcept(float_faults);  ///< By the user's code, on any thread.

  float_environment() { ::fegetmode(&modes); }
};

/// The user's, while this thread does yoke's own arithmetic.
YOKE_DETAIL_SHARED inline thread_local const float_environment* environment_set_aside = nullptr;

/// Goes around yoke's models and statistics, which work with infinities and must neither trap nor leave a flag raised.
/// Threads that start inside one inherit the default modes.
class own_arithmetic {
 public:
  own_arithmetic() : users_(environment_set_aside != nullptr ? environment_set_aside : &found_) {
    if (users_ != &found_) return;
    ::fesetmode(FE_DFL_MODE);
    environment_set_aside = users_;
  }
  own_arithmetic(const own_arithmetic&) = delete;
  own_arithmetic& operator=(const own_arithmetic&) = delete;

  ~own_arithmetic() {
    if (users_ != &found_) return;
    environment_set_aside = nullptr;
    const int present = std::fetestexcept(float_faults);
    const int wanted = found_.raised.load(std::memory_order_relaxed);
    if ((present & ~wanted) != 0) std::feclearexcept(present & ~wanted);
    if ((wanted & ~present) != 0) ::fesetexcept(wanted & ~present);  // Unlike feraiseexcept, it never traps.
    ::fesetmode(&found_.modes);
  }

  [[nodiscard]] const float_environment* users() const { return users_; }

 private:
  float_environment found_;
  const float_environment* users_;
};

/// Goes around yoke's arithmetic on the user's numbers. It keeps their rounding and flushing, but neither traps nor
/// leaves a flag raised.
class without_traps {
 public:
  without_traps() { std::feholdexcept(&before_); }
  without_traps(const without_traps&) = delete;
  without_traps& operator=(const without_traps&) = delete;
  ~without_traps() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

/// Goes around the user's arithmetic, on any thread. Without an environment it does nothing.
class users_arithmetic {
 public:
  explicit users_arithmetic(const float_environment* users) : users_(users) {
    if (users_ == nullptr) return;
    ::fegetmode(&outer_modes_);
    const int stray = std::fetestexcept(float_faults) & ~users_->raised.load(std::memory_order_relaxed);
    if (stray != 0) std::feclearexcept(stray);
    ::fesetmode(&users_->modes);
    outer_aside_ = std::exchange(environment_set_aside, nullptr);
  }
  users_arithmetic(const users_arithmetic&) = delete;
  users_arithmetic& operator=(const users_arithmetic&) = delete;

  ~users_arithmetic() {
    if (users_ == nullptr) return;
    if (const int raised = std::fetestexcept(float_faults)) users_->raised.fetch_or(raised, std::memory_order_relaxed);
    environment_set_aside = outer_aside_;
    ::fesetmode(&outer_modes_);
  }

 private:
  const float_environment* users_;
  const float_environment* outer_aside_ = nullptr;
  femode_t outer_modes_{};
};

}  // namespace yoke::detail
