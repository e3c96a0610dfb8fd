#pragma once

#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/tuning/training.hpp>
#include <yoke/error.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

// What each device can do in training, given its kind and its memory.
namespace yoke::detail {

struct training_needs {
  bool gradient_on_host = false;
  bool gradient_on_gpu = false;
  bool update_on_host = false;
  bool update_on_gpu = false;
  std::size_t parameter_bytes = 0;
  std::size_t state_rows = 0;
  std::size_t samples = 0;
  std::size_t sample_bytes = 0;
  std::size_t scratch_bytes = 0;  ///< Of the kernel, for each sample.
  std::size_t base_batch = 0;
};

struct device_role {
  device_info info;
  bool may_update = false;
  bool holds_data = false;  ///< Otherwise each step's samples are gathered for it.
  std::size_t most_samples = 0;
};

/// One for each device, and two halves for a device that works alone.
inline std::size_t gradient_rows(std::size_t devices) { return std::max<std::size_t>(devices, 2); }

inline std::size_t gather_slack(std::size_t samples) { return samples / tuning::training::gather_slack_divisor; }

/// Memory goes first to the parameters and the gradient, then to the optimiser and then to the data set, each if a base
/// batch still fits. What is left bounds the local batch.
inline device_role role_of(const device_info& info, std::size_t devices, const training_needs& needs) {
  const bool gpu = info.kind == device_kind::cuda;
  const bool computes = gpu ? needs.gradient_on_gpu : needs.gradient_on_host;
  const bool updates = gpu ? needs.update_on_gpu : needs.update_on_host;
  if (info.kind == device_kind::host) return {info, updates, true, computes ? needs.samples : 0};

  const std::size_t gathered_bytes = needs.sample_bytes + sizeof(std::size_t);
  const std::size_t streamed_bytes =
      gathered_bytes + divide_up(gathered_bytes, tuning::training::gather_slack_divisor) + needs.scratch_bytes;
  std::size_t left = info.memory_bytes - info.memory_bytes / tuning::training::reserve_divisor;
  const auto take = [&](std::size_t bytes, std::size_t samples, std::size_t bytes_each) {
    const bool fits = bytes <= left && (bytes_each == 0 || samples <= (left - bytes) / bytes_each);
    if (fits) left -= bytes;
    return fits;
  };

  device_role role{info};
  if (!take(3 * needs.parameter_bytes, 1, streamed_bytes)) return role;
  const std::size_t batch = computes ? needs.base_batch : 0;
  const std::size_t update_rows = gradient_rows(devices) + 1 + needs.state_rows;
  role.may_update = updates && take(update_rows * needs.parameter_bytes, batch, streamed_bytes);
  if (!computes) return role;
  role.holds_data = take(needs.samples * gathered_bytes, batch, needs.scratch_bytes);
  const std::size_t bytes_each = role.holds_data ? needs.scratch_bytes : streamed_bytes;
  role.most_samples = bytes_each == 0 ? needs.samples : std::min(needs.samples, left / bytes_each);
  return role;
}

inline std::vector<device_role> assign_roles(const std::vector<device_info>& devices, const training_needs& needs) {
  std::vector<device_role> roles;
  roles.reserve(devices.size());
  for (const device_info& info : devices) roles.push_back(role_of(info, devices.size(), needs));
  if (std::ranges::none_of(roles, [](const device_role& role) { return role.most_samples > 0; })) {
    const auto has_code = [&](const device_info& info) {
      return info.kind == device_kind::cuda ? needs.gradient_on_gpu : needs.gradient_on_host;
    };
    if (std::ranges::none_of(devices, has_code)) {
      throw error(std::string("trainer: no device can run the gradient kernel, which takes only a ") +
                  (needs.gradient_on_gpu ? "cuda_chunk" : "host_chunk"));
    }
    throw error("trainer: no device has room for a sample and three times the parameters, which take " +
                std::to_string(needs.parameter_bytes) + " bytes");
  }
  if (!needs.update_on_host && std::ranges::none_of(roles, &device_role::may_update))
    throw error("trainer: the step takes only a cuda_chunk, and there is no GPU with room for the optimiser");
  return roles;
}

}  // namespace yoke::detail
