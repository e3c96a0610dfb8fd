#pragma once

#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

/// Runs one unsplit task at a time: a device, or one thread of a CPU.
struct processor {
  std::size_t device = 0;
  std::size_t lane = 0;
  double wake_seconds = 0;   ///< From the end of a task elsewhere until one that waited for it starts here.
  bool is_caller = false;    ///< The epoch starts and ends on it.
  double backlog = 0;        ///< Until then it works for other runs.
  double split_seconds = 0;  ///< That its shares of the split tasks take in an epoch.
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

  /// Rows that take up the memory of each device that uses them.
  struct resident {
    float bytes = 0;
    std::uint32_t last_writer = nowhere;
    bool is_constant = false;  ///< They can be prefetched.
  };
  struct use {
    std::uint32_t resident = 0;
    bool is_from_before = false;  ///< The task reads what they held before the epoch.
  };

  std::vector<processor> processors;
  std::vector<link> into;  ///< By device, from host memory and to it.
  std::vector<link> out_of;
  std::vector<float> seconds;       ///< By task, then device.
  std::vector<float> values;        ///< The same: what learning that time is worth, in seconds of the device.
  std::vector<double> speed_parts;  ///< By device, for one of its processors. Over all of those they sum to 1.
  std::vector<bool> placed;         ///< False for a task that takes time but no processor, as a split one does.
  std::vector<input> inputs;
  std::vector<std::size_t> first_input{0};  ///< By task, and one more.

  std::vector<resident> residents;
  std::vector<use> uses;
  std::vector<std::size_t> first_use{0};  ///< By task, and one more.
  std::vector<float> fetch_seconds;       ///< By resident, then device: to bring them there once.
  std::vector<double> budgets;            ///< By device, in bytes.
  std::optional<link> between_peers;      ///< Of devices that have links, if they all are.
  double epochs = 1;                      ///< Over which a move has to pay.
  std::size_t period = SIZE_MAX;          ///< Tasks that stand a multiple of this apart are one stage of a pipeline.

  [[nodiscard]] std::size_t devices() const { return into.size(); }
  [[nodiscard]] std::span<const use> uses_of(std::size_t task) const {
    return residents.empty() ? std::span<const use>()
                             : std::span(uses).subspan(first_use[task], first_use[task + 1] - first_use[task]);
  }
  [[nodiscard]] bool are_peers(std::size_t from, std::size_t to) const {
    return between_peers && into[from].per_byte > 0 && into[to].per_byte > 0;
  }
  [[nodiscard]] std::size_t tasks() const { return placed.size(); }
  [[nodiscard]] std::span<const float> seconds_of(std::size_t task) const {
    return std::span(seconds).subspan(task * into.size(), into.size());
  }
  [[nodiscard]] std::span<const input> inputs_of(std::size_t task) const {
    return std::span(inputs).subspan(first_input[task], first_input[task + 1] - first_input[task]);
  }

  /// The copies for running a task there in one epoch only. Rows that tasks write have to go back, to a peer if they
  /// come from one.
  [[nodiscard]] double detour_seconds(std::size_t task, std::size_t device) const {
    double total = 0;
    for (const use& each : uses_of(task)) {
      const resident& rows = residents[each.resident];
      const double fetch = fetch_seconds[each.resident * devices() + device];
      if (rows.last_writer == nowhere) {
        total += each.is_from_before ? fetch : 0;
      } else if (are_peers(device, device)) {
        total += 2 * std::max((*between_peers)(rows.bytes), fetch);
      } else {
        total += into[device](rows.bytes) + out_of[device](rows.bytes);
      }
    }
    return total;
  }

  [[nodiscard]] bool lacks_constant(std::size_t number, std::size_t device) const {
    return residents[number].is_constant && fetch_seconds[number * devices() + device] > 0;
  }

  /// Rows that another device has reach it far sooner than those that only the host has.
  [[nodiscard]] bool is_fed_by_peers(std::size_t device) const {
    return between_peers && tuning::prefetch::much_faster_peers * between_peers->per_byte < into[device].per_byte;
  }

  /// The constant residents of those tasks, in their order. None when the device has no room for all that they use.
  [[nodiscard]] std::vector<std::uint32_t> constants_of(std::span<const std::uint32_t> some_tasks,
                                                        std::size_t device) const {
    std::vector<std::uint32_t> found;
    std::vector<bool> is_seen(residents.size());
    double bytes = 0;
    for (const std::uint32_t task : some_tasks) {
      for (const use& each : uses_of(task)) {
        if (is_seen[each.resident]) continue;
        is_seen[each.resident] = true;
        bytes += residents[each.resident].bytes;
        if (residents[each.resident].is_constant) found.push_back(each.resident);
      }
    }
    if (bytes > budgets[device]) found.clear();
    return found;
  }

  /// From the end of a task on one processor until its result can be used on another.
  [[nodiscard]] double delay(std::uint32_t from, std::uint32_t to, double bytes) const {
    if (from == to || to == nowhere) return 0;
    const processor& target = processors[to];
    if (from == nowhere) return target.is_caller ? 0 : target.wake_seconds;
    const std::size_t source = processors[from].device;
    if (bytes == 0 || source == target.device) return target.wake_seconds;
    return target.wake_seconds + (are_peers(source, target.device)
                                      ? (*between_peers)(bytes)
                                      : out_of[source](bytes) + into[target.device](bytes));
  }
};

}  // namespace yoke::detail
