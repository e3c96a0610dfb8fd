#pragma once

#include <yoke/detail/schedule/strategy.hpp>
#include <yoke/policy.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "conformance/platform.hpp"
#include "virtual_executor.hpp"

namespace seeded {

/// A CPU, a plain device with its own memory, or a GPU.
inline device_plan random_device(const conformance::device_wish& wish, std::size_t gpus_in_four,
                                 conformance::random& dice) {
  device_plan made{.slowdown = wish.slowdown * dice.pick({1.0, 1.0, 1.0, 20.0}),
                   .fixed = dice.pick({2e-7, 2e-7, 5e-6})};
  const bool is_gpu = dice.below(4) < gpus_in_four;
  made.traits.stops_mid_item = !is_gpu;
  if (!is_gpu && dice.one_in(2)) {
    made.traits.item_threads = made.traits.task_lanes = dice.between(1, 4);
    return made;
  }
  made.traits.memory = std::make_shared<virtual_memory>(wish.memory_bytes.value_or(std::size_t{1} << 30U));
  made.traits.copies_overlap = is_gpu || dice.one_in(2);
  made.seconds_per_byte = dice.pick({1e-10, 1e-9, 1e-7});
  if (!is_gpu) return made;
  made.traits.queues_ahead = made.traits.slow_first_item = true;
  made.traits.max_lanes = dice.pick<std::size_t>({1, 4, 16});
  made.traits.speed_hint = dice.pick({1.0, 30.0});
  if (dice.one_in(8)) made.traits.max_item_seconds = 0.25;
  made.latency = dice.pick({1e-6, 1e-5, 1e-4});
  made.has_peers = dice.one_in(2);
  return made;
}

inline yoke::detail::strategy random_policy(std::size_t devices, conformance::random& dice) {
  namespace policies = yoke::policies;
  using yoke::detail::make_strategy;
  switch (dice.below(16)) {
    case 0: return make_strategy(policies::even{}, devices);
    case 1: return make_strategy(policies::dynamic_chunks{12}, devices);
    case 2: return make_strategy(policies::weighted_guided{std::vector<double>(devices, 1.0)}, devices);
    case 3: return make_strategy(policies::stealing{}, devices);
    case 4:
    case 5:
    case 6:
    case 7:
    case 8: return make_strategy(always_replay{}, devices);
    default: return make_strategy(policies::adaptive{}, devices);
  }
}

inline std::unique_ptr<virtual_executor> random_executor(const std::vector<conformance::device_wish>& wishes,
                                                         conformance::random& dice, digest& record) {
  machine_plan plan{.seconds_per_index = dice.pick({1e-10, 1e-9, 1e-7, 1e-5, 1e-3}),
                    .noise = dice.pick({0.0, 0.1, 0.9}),
                    .is_erratic = dice.one_in(2)};
  const auto gpus_in_four = dice.pick<std::size_t>({0, 2, 3, 4});
  for (const conformance::device_wish& wish : wishes) plan.devices.push_back(random_device(wish, gpus_in_four, dice));
  const bool needs_stand_in = std::ranges::all_of(plan.devices, [](const auto& each) { return !!each.traits.memory; });
  if (needs_stand_in) plan.devices.push_back({.fixed = 2e-7});
  for (std::size_t i = 0; i < plan.devices.size(); ++i)
    plan.devices[i].traits.name = plan.devices[i].traits.identity = "device " + std::to_string(i);
  auto policy = random_policy(wishes.size(), dice);
  return std::make_unique<virtual_executor>(std::move(plan), needs_stand_in, std::move(policy), dice.next(), record);
}

}  // namespace seeded
