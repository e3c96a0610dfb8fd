#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace yoke::detail {

/// Runs one unsplit task at a time: a device, or one thread of a CPU.
struct processor {
  std::size_t device = 0;
  std::size_t lane = 0;
  double wake_seconds = 0;  ///< From the end of a task elsewhere until one that waited for it starts here.
  bool is_caller = false;   ///< The epoch starts and ends on it.
};

/// A task graph and a machine, as numbers. Tasks are numbered so that every edge goes upwards.
struct task_network {
  static constexpr std::uint32_t nowhere = UINT32_MAX;
  static constexpr float cannot = std::numeric_limits<float>::max();

  struct input {
    std::uint32_t from = 0;
    float bytes = 0;
  };

  struct link {
    double fixed = 0;
    double per_byte = 0;

    [[nodiscard]] double operator()(double bytes) const { return fixed + per_byte * bytes; }
  };

  std::vector<processor> processors;
  std::vector<link> into;  ///< By device, from host memory and to it.
  std::vector<link> out_of;
  std::vector<float> seconds;  ///< By task, then device.
  std::vector<bool> placed;    ///< False for a task that takes time but no processor, as a split one does.
  std::vector<input> inputs;
  std::vector<std::size_t> first_input{0};  ///< By task, and one more.

  [[nodiscard]] std::size_t tasks() const { return placed.size(); }
  [[nodiscard]] std::span<const float> seconds_of(std::size_t task) const {
    return std::span(seconds).subspan(task * into.size(), into.size());
  }
  [[nodiscard]] std::span<const input> inputs_of(std::size_t task) const {
    return std::span(inputs).subspan(first_input[task], first_input[task + 1] - first_input[task]);
  }

  /// From the end of a task on one processor until its result can be used on another.
  [[nodiscard]] double delay(std::uint32_t from, std::uint32_t to, double bytes) const {
    if (from == to || to == nowhere) return 0;
    const processor& target = processors[to];
    if (from == nowhere) return target.is_caller ? 0 : target.wake_seconds;
    const std::size_t source = processors[from].device;
    const bool copies = bytes > 0 && source != target.device;
    return target.wake_seconds + (copies ? out_of[source](bytes) + into[target.device](bytes) : 0);
  }
};

}  // namespace yoke::detail
