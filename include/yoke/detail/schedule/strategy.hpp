#pragma once

#include <yoke/detail/control/weights.hpp>
#include <yoke/error.hpp>
#include <yoke/policy.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

namespace yoke::detail {

/// A policy with its type erased.
struct strategy {
  policy_rules rules;
  std::function<std::size_t(const item_request&)> item_size;
  bool replays_regardless = false;  ///< Of the timings, so that tests need not depend on those.
};

template <policy Policy>
strategy make_strategy(Policy chosen, std::size_t devices) {
  policy_rules rules = chosen.rules(devices);
  if (!rules.weights.empty()) {
    if (rules.weights.size() != devices) {
      throw error("the policy has " + std::to_string(rules.weights.size()) + " weights for " + std::to_string(devices) +
                  " devices");
    }
    if (!are_weights(rules.weights)) throw error("the policy's weights must be finite, not negative, and not all zero");
  }
  return {
      std::move(rules),
      [chosen = std::move(chosen)](const item_request& request) -> std::size_t { return chosen.item_size(request); },
      requires {Policy::replays_regardless;
}
};  // namespace yoke::detail
}

}  // namespace yoke::detail
