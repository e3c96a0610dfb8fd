#pragma once

#include <doctest/doctest.h>

#include <yoke/yoke.hpp>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../replay_policies.hpp"

// How the suite gets its devices. A program includes suite.hpp in one file, and defines platforms().
namespace conformance {

/// A platform grants what it can of this. No result may depend on it.
struct device_wish {
  double slowdown = 1;
  std::optional<std::size_t> memory_bytes;
};

struct rig {
  /// Whatever must outlive every executor and buffer that uses the devices.
  std::shared_ptr<void> environment;
  std::vector<yoke::device> devices;
};

struct platform {
  std::string name;
  /// One device for each wish. The seed is for any choices of the platform's own.
  std::function<rig(const std::vector<device_wish>&, std::uint64_t seed)> open;
};

std::vector<platform> platforms();

inline yoke::device emulated(const device_wish& wish) {
  yoke::emulation options{.slowdown = wish.slowdown};
  if (wish.memory_bytes) options.memory_bytes = *wish.memory_bytes;
  return yoke::emulated_device(options);
}

/// YOKE_TEST_SEEDS is a count, or `first:count`. Without it, the usual number, and five times that in CI.
inline yoke::range seeds(std::size_t usual = 40) {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing sets the environment
  const char* const chosen = std::getenv("YOKE_TEST_SEEDS");
  const char* const ci = std::getenv("CI");
  // NOLINTEND(concurrency-mt-unsafe)
  if (chosen == nullptr) return {0, ci != nullptr && std::string_view(ci) == "true" ? 5 * usual : usual};
  const std::string text = chosen;
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return {0, std::stoul(text)};
  const std::size_t first = std::stoul(text.substr(0, colon));
  return {first, first + std::stoul(text.substr(colon + 1))};
}

inline constexpr std::size_t dynamic_epochs = 3;

using device_list = std::vector<yoke::device>;

/// Runs a test on one device, on three unequal ones and on five, of each platform.
inline void on_every_rig(const std::function<void(const device_list&)>& test) {
  const std::vector<std::vector<device_wish>> line_ups{{{}}, {{2}, {1}, {4}}, {{}, {}, {3}, {}, {}}};
  std::uint64_t seed = seeds().begin;
  for (const platform& each : platforms()) {
    for (const auto& wishes : line_ups) {
      INFO(each.name, ", ", wishes.size(), " devices");
      const rig opened = each.open(wishes, seed++);
      test(opened.devices);
    }
  }
}

}  // namespace conformance
