// The suite on host devices, on emulated ones, and on mixes of the two.
#include <cstddef>
#include <cstdint>
#include <vector>

#include "suite.hpp"

namespace conformance {
namespace {

platform with_host_devices(const char* name, std::size_t percent) {
  return {name, [percent](const std::vector<device_wish>& wishes, std::uint64_t seed) {
            random dice(seed);
            rig opened;
            for (const device_wish& wish : wishes) {
              const bool on_host = dice.below(100) < percent;
              opened.devices.push_back(on_host ? yoke::host_device(dice.between(1, 3)) : emulated(wish));
            }
            return opened;
          }};
}

}  // namespace

std::vector<platform> platforms() {
  return {with_host_devices("host", 100), with_host_devices("emulated", 0), with_host_devices("host and emulated", 35)};
}

}  // namespace conformance
