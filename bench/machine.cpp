#include "machine.hpp"

#include <tbb/info.h>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>

#include "output.hpp"
#include "with_policy.hpp"

namespace yoke::bench {
namespace {

std::vector<device> chosen_gpus(const device_choice& choice) {
#ifdef YOKE_WITH_CUDA
  const std::string advice = " (yoke needs an NVIDIA driver as new as the CUDA Toolkit that built it)";
#else
  const std::string advice = ", since this program was built without CUDA";
#endif
  std::vector<device> gpus = cuda_devices();
  if (gpus.empty()) throw bad_input("--devices: there is no usable GPU" + advice);
  if (!choice.number) return gpus;
  if (*choice.number >= gpus.size()) {
    throw bad_input("--devices: there is no gpu:" + std::to_string(*choice.number) +
                    "; the usable GPUs are numbered 0 to " + std::to_string(gpus.size() - 1));
  }
  return {gpus[*choice.number]};
}

}  // namespace

machine::machine(std::string_view devices) {
  if (!devices.empty()) {
    for (const device_choice& choice : parse_devices(devices)) add(choice);
    return;
  }
  for (const device& gpu : cuda_devices()) add(gpu, "GPU");
  add(host_device(std::max(1, tbb::info::default_concurrency() - static_cast<int>(devices_.size()))), "CPU");
}

std::vector<detail::device_recipe> machine::recipes() const {
  std::vector<detail::device_recipe> all;
  all.reserve(devices_.size());
  for (const device& each : devices_) all.push_back(detail::handles::state(each));
  return all;
}

executor machine::open(const policy_choice& policy) const {
  return with_policy(policy, devices_.size(), [&](const auto& chosen) { return executor(devices_, chosen); });
}

void machine::add(const device_choice& choice) {
  if (choice.kind == device_choice::family::cpu) {
    add(choice.number ? host_device(*choice.number) : host_device(), "CPU");
  } else if (choice.kind == device_choice::family::gpu) {
    for (const device& gpu : chosen_gpus(choice)) add(gpu, "GPU");
  } else {
    add(emulated_device({choice.slowdown, choice.memory_bytes, choice.link_gb_s}), "emulated");
  }
}

void machine::add(const device& next, const std::string& kind) {
  devices_.push_back(next);
  if (label_.find(kind) == std::string::npos) label_ += (label_.empty() ? "" : " + ") + kind;
}

}  // namespace yoke::bench
