#pragma once

#include <yoke/policy.hpp>

#include <cstddef>
#include <string>

#include "input/machine_options.hpp"
#include "output.hpp"

namespace yoke::bench {

/// Calls `use` with the policy that --policy chose for that many devices.
template <class Use>
auto with_policy(const policy_choice& policy, std::size_t devices, Use use) {
  if (!policy.weights.empty() && policy.weights.size() != devices) {
    throw bad_input("--policy: " + std::to_string(policy.weights.size()) + " weights for " + std::to_string(devices) +
                    " devices");
  }
  using enum policy_choice::family;
  switch (policy.kind) {
    case even: return use(policies::even{});
    case static_weighted: return use(policies::static_weighted{policy.weights});
    case dynamic_chunks:
      return use(policies::dynamic_chunks{policy.chunks.value_or(policies::dynamic_chunks{}.chunks)});
    case weighted_guided: return use(policies::weighted_guided{policy.weights});
    case stealing: return use(policies::stealing{});
    case adaptive: break;
  }
  return use(policies::adaptive{});
}

}  // namespace yoke::bench
