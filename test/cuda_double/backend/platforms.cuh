#pragma once

#include <yoke/cuda.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "conformance/platform.hpp"
#include "cuda_double/runtime/machine.hpp"

// The conformance suite's devices: GPUs of a machine that the seed chooses.
namespace cuda_double {

inline machine_spec random_machine(const std::vector<conformance::device_wish>& wishes, conformance::random& dice) {
  machine_spec spec{.gpus = {}, .seed = dice.next()};
  // Each link is tested before use, which for all 28 pairs of eight GPUs would take longer than the test proper.
  spec.links = wishes.size() > 3 ? peer_link::none : peer_link::good;
  for (const auto& wish : wishes) {
    spec.gpus.push_back({.speed = 1 / wish.slowdown,
                         .multiprocessors = dice.pick({1, 4, 16}),
                         .watchdog = dice.one_in(4),
                         .pools = !dice.one_in(3),
                         .registers_host_memory = !dice.one_in(4)});
    const auto a = static_cast<int>(spec.gpus.size() - 1);
    const auto b = static_cast<int>(dice.below(wishes.size()));
    spec.odd_links[{a, b}] = peer_link::good;
    spec.odd_links[{b, a}] = dice.pick({peer_link::good, peer_link::good, peer_link::corrupting, peer_link::none});
  }
  return spec;
}

/// When mixed, some devices are not GPUs, and some share one.
inline conformance::rig open_rig(const std::vector<conformance::device_wish>& wishes, std::uint64_t seed, bool mixed) {
  conformance::random dice(2 * seed + (mixed ? 1 : 0));
  conformance::rig opened{std::make_shared<machine>(random_machine(wishes, dice)), {}};
  for (const auto& wish : wishes) {
    const yoke::cuda_options options{.memory_bytes = wish.memory_bytes};
    switch (mixed && !opened.devices.empty() ? dice.below(4) : 0) {
      case 1: opened.devices.push_back(yoke::cuda_device(0, options)); break;
      case 2: opened.devices.push_back(yoke::host_device(dice.between(1, 2))); break;
      case 3: opened.devices.push_back(conformance::emulated(wish)); break;
      default: opened.devices.push_back(yoke::cuda_device(static_cast<int>(opened.devices.size()), options));
    }
  }
  return opened;
}

}  // namespace cuda_double
