// The suite on this host's GPUs, alone and mixed with the CPU.
#include <cstddef>
#include <cstdint>
#include <vector>

#include "../conformance/suite.hpp"
#include "gpus.hpp"

namespace conformance {
namespace {

platform with_cpu_devices(const char* name, std::size_t percent) {
  return {
      name, [percent](const std::vector<device_wish>& wishes, std::uint64_t seed) {
        random dice(seed);
        rig opened;
        for (const device_wish& wish : wishes) {
          const auto position = static_cast<int>(opened.devices.size());
          const bool on_cpu = position > 0 && dice.below(100) < percent;
          opened.devices.push_back(on_cpu ? yoke::host_device(1) : yoke::test::gpu_at(position, {wish.memory_bytes}));
        }
        return opened;
      }};
}

}  // namespace

std::vector<platform> platforms() { return {with_cpu_devices("GPUs", 0), with_cpu_devices("GPUs and the CPU", 40)}; }

}  // namespace conformance
