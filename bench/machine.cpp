#include "machine.hpp"

#include <tbb/info.h>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>

#include "output.hpp"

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

executor machine::open(const policy_choice& policy) const {
  if (!policy.weights.empty() && policy.weights.size() != devices_.size()) {
    throw bad_input("--policy: " + std::to_string(policy.weights.size()) + " weights for " +
                    std::to_string(devices_.size()) + " devices");
  }
  using enum policy_choice::family;
  switch (policy.kind) {
    case even: return executor(devices_, policies::even{});
    case static_weighted: return executor(devices_, policies::static_weighted{policy.weights});
    case dynamic_chunks:
      return executor(devices_, policies::dynamic_chunks{policy.chunks.value_or(policies::dynamic_chunks{}.chunks)});
    case weighted_guided: return executor(devices_, policies::weighted_guided{policy.weights});
    case stealing: return executor(devices_, policies::stealing{});
    case adaptive: break;
  }
  return executor(devices_);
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
