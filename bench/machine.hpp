#pragma once

#include <yoke/device.hpp>
#include <yoke/executor.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "input/machine_options.hpp"

namespace yoke::bench {

/// "CPU", "GPU" or "emulated".
const char* name_of(detail::device_kind kind);

/// The devices that a command runs on.
class machine {
 public:
  /// From the text of --devices. Empty: YOKE_DEVICES, or else every usable GPU, and the CPU less a core for each.
  explicit machine(std::string_view devices);

  /// What figures from these devices must be labelled: "GPU", "CPU", "emulated", or several joined by " + ".
  [[nodiscard]] const std::string& label() const { return label_; }

  /// How to open each, in order.
  [[nodiscard]] const std::vector<detail::device_descriptor>& descriptors() const { return descriptors_; }

  /// A new executor, which has learnt nothing yet.
  [[nodiscard]] executor open(const policy_choice& policy) const;

 private:
  std::vector<detail::device_descriptor> descriptors_;
  std::string label_;
};

}  // namespace yoke::bench
