#pragma once

#include <yoke/detail/control/task_network.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// What each device has to hold for the tasks that it has been given so far.
class resident_sets {
 public:
  void clear(const task_network& network) {
    holds_.assign(network.residents.size() * network.devices(), false);
    bytes_.assign(network.devices(), 0);
    fetch_seconds_.assign(network.devices(), 0);
  }

  /// What giving it the task would add to an epoch: its part of a move, and all of a copy that finds no room.
  [[nodiscard]] double price(const task_network& network, std::size_t task, std::size_t device) const {
    double seconds = 0;
    for (const task_network::use& each : network.uses_of(task)) {
      const std::size_t cell = each.resident * network.devices() + device;
      if (holds_[cell]) continue;
      const double bytes = network.residents[each.resident].bytes;
      if (each.is_from_before) seconds += network.fetch_seconds[cell] / network.epochs;
      if (bytes_[device] + bytes > network.budgets[device]) seconds += network.into[device](bytes);
    }
    return seconds;
  }

  void add(const task_network& network, std::size_t task, std::size_t device) {
    for (const task_network::use& each : network.uses_of(task)) {
      const std::size_t cell = each.resident * network.devices() + device;
      if (holds_[cell]) continue;
      holds_[cell] = true;
      bytes_[device] += network.residents[each.resident].bytes;
      if (each.is_from_before) fetch_seconds_[device] += network.fetch_seconds[cell];
    }
  }

  /// The least recently used rows are then evicted, and in a repeated graph those are the next to be needed.
  [[nodiscard]] bool overflows(const task_network& network, std::size_t device) const {
    return bytes_[device] > network.budgets[device];
  }

  [[nodiscard]] double reload_seconds(const task_network& network, std::size_t device) const {
    return overflows(network, device) ? network.into[device](bytes_[device]) : 0;
  }

  /// Links work side by side.
  [[nodiscard]] double move_seconds() const { return std::ranges::max(fetch_seconds_); }

 private:
  std::vector<bool> holds_;  // By resident, then device.
  std::vector<double> bytes_;
  std::vector<double> fetch_seconds_;
};

}  // namespace yoke::detail
