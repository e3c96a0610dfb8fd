#pragma once

#include <doctest/doctest.h>
#include <yoke/error.hpp>

#include <cmath>
#include <functional>
#include <numbers>
#include <string>

#include "conformance/random.hpp"

namespace training {

inline double uniform(conformance::random& dice) { return (static_cast<double>(dice.next() >> 11U) + 0.5) * 0x1p-53; }

inline double normal(conformance::random& dice) {
  const double radius = std::sqrt(-2 * std::log(uniform(dice)));
  return radius * std::cos(2 * std::numbers::pi * uniform(dice));
}

inline doctest::Approx within(double fraction, double of) { return doctest::Approx(of).epsilon(fraction).scale(0); }

/// The action must throw a yoke::error whose message holds `cause`.
inline void check_refusal(const std::string& cause, const std::function<void()>& action) {
  std::string message = "(nothing was thrown)";
  try {
    action();
  } catch (const yoke::error& refusal) {
    message = refusal.what();
  }
  CAPTURE(cause);
  CAPTURE(message);
  CHECK(message.find(cause) != std::string::npos);
}

}  // namespace training
