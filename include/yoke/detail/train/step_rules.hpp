#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>
#include <yoke/train/optimisers.hpp>

#include <cmath>
#include <cstddef>
#include <string>

// What the built-in optimisers do to one parameter in one step, on any processor. The parameter's state is a column
// with `stride` between its rows. track() updates it and returns a square, and move() gets the root of that: the CPU
// takes roots several at a time.
namespace yoke::detail {

/// A moment whose gradient has ceased would decay into the subnormal numbers, which are very slow on some CPUs.
YOKE_HD inline float flushed(float moment) { return ::fabsf(moment) < 1e-30F ? 0.0F : moment; }

inline void check_fraction(const char* name, float value) {
  if (!is_finite(value) || value < 0 || value >= 1)
    throw error(std::string(name) + " must be at least 0 and less than 1");
}

inline void check_weight_decay(float value) {
  if (!is_finite(value) || value < 0) throw error("weight_decay must be finite and not negative");
}

struct sgd_rule {
  static constexpr const char* name = "sgd";
  static constexpr std::size_t state_rows = 1;
  static constexpr bool needs_root = false;
  static constexpr train::rate_scaling scaling = train::rate_scaling::linear;

  float momentum;
  float rate;
  float kept;

  static void check(const train::sgd& settings) {
    check_fraction("sgd: momentum", settings.momentum);
    check_weight_decay(settings.weight_decay);
  }

  sgd_rule(const train::sgd& settings, const train::step_info& step)
      : momentum(settings.momentum), rate(step.learning_rate), kept(1 - rate * settings.weight_decay) {}

  YOKE_HD float track(float gradient, float* state, std::size_t /*stride*/) const {
    *state = flushed(momentum * *state + gradient);
    return 0;
  }

  YOKE_HD void move(float& parameter, const float* state, float /*root*/) const {
    parameter = kept * parameter - rate * *state;
  }
};

struct adam_rule {
  static constexpr const char* name = "adam";
  static constexpr std::size_t state_rows = 2;
  static constexpr bool needs_root = true;
  static constexpr train::rate_scaling scaling = train::rate_scaling::square_root;

  float beta1;
  float beta2;
  float rate = 0;  // This and the next hold the corrections for the moments' start at zero.
  float epsilon = 0;
  float kept;

  static void check(const train::adam& settings) {
    check_fraction("adam: beta1", settings.beta1);
    check_fraction("adam: beta2", settings.beta2);
    if (!is_finite(settings.epsilon) || settings.epsilon <= 0) throw error("adam: epsilon must be positive");
    check_weight_decay(settings.weight_decay);
  }

  adam_rule(const train::adam& settings, const train::step_info& step)
      : beta1(settings.beta1), beta2(settings.beta2), kept(1 - step.learning_rate * settings.weight_decay) {
    const auto filled = [&](double beta) { return 1 - std::pow(beta, static_cast<double>(step.number)); };
    rate = static_cast<float>(step.learning_rate * std::sqrt(filled(beta2)) / filled(beta1));
    epsilon = static_cast<float>(settings.epsilon * std::sqrt(filled(beta2)));
  }

  YOKE_HD float track(float gradient, float* state, std::size_t stride) const {
    state[0] = flushed(beta1 * state[0] + (1 - beta1) * gradient);
    return state[stride] = flushed(beta2 * state[stride] + (1 - beta2) * gradient * gradient);
  }

  YOKE_HD void move(float& parameter, const float* state, float root) const {
    parameter = kept * parameter - rate * *state / (root + epsilon);
  }
};

inline sgd_rule rule_of(const train::sgd& settings, const train::step_info& step) { return {settings, step}; }
inline adam_rule rule_of(const train::adam& settings, const train::step_info& step) { return {settings, step}; }

}  // namespace yoke::detail
