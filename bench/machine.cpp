#include "machine.hpp"

#include <yoke/detail/runtime/device_list.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "with_policy.hpp"

namespace yoke::bench {
namespace {

std::vector<detail::device_descriptor> chosen_descriptors(std::string_view devices) {
  if (!devices.empty()) return detail::device_list::parse("--devices", devices);
  if (auto named = detail::descriptors_from_environment()) return std::move(*named);
  std::vector<detail::device_descriptor> all = detail::find_gpus().usable;
  const std::size_t cores = detail::count_usable_cores();
  all.push_back(detail::describe_host(cores - std::min(cores - 1, all.size())));
  return all;
}

}  // namespace

const char* name_of(detail::device_kind kind) {
  if (kind == detail::device_kind::host) return "CPU";
  return kind == detail::device_kind::cuda ? "GPU" : "emulated";
}

machine::machine(std::string_view devices) : descriptors_(chosen_descriptors(devices)) {
  for (const detail::device_descriptor& descriptor : descriptors_) {
    const std::string kind = name_of(descriptor.kind);
    if (label_.find(kind) == std::string::npos) label_ += (label_.empty() ? "" : " + ") + kind;
  }
}

executor machine::open(const policy_choice& policy) const {
  std::vector<device> devices;
  devices.reserve(descriptors_.size());
  for (const detail::device_descriptor& descriptor : descriptors_)
    devices.push_back(detail::handles::make<device>(descriptor));
  return with_policy(policy, devices.size(), [&](const auto& chosen) { return executor(devices, chosen); });
}

}  // namespace yoke::bench
