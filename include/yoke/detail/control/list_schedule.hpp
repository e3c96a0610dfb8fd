#pragma once

#include <yoke/detail/control/resident_sets.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Where and when each task of a network runs.
class list_schedule {
 public:
  struct entry {
    std::uint32_t processor = task_network::nowhere;
    double start = 0;
    double end = 0;
  };

  std::vector<entry> entries;
  double seconds = forever;  ///< Of an epoch, once the rows are where it wants them.
  double move_seconds = 0;   ///< To get them there.

  double value = 0;  ///< Of what its tries will teach.

  /// Of an epoch, with its part of the move.
  [[nodiscard]] double price(const task_network& network) const {
    return seconds + move_seconds / network.epochs - value;
  }

  /// Puts each task in turn where it ends soonest, in a gap if one fits (Topcuoglu, Hariri and Wu's HEFT).
  /// `load_penalty` also charges it for the time that it takes from others, which keeps it off devices that suit it
  /// badly. `devices`, unless it is empty, has the one for each task or nowhere, and is heeded wherever that can run
  /// it.
  void fill(const task_network& network, std::span<const std::uint32_t> order, double load_penalty,
            std::span<const std::uint32_t> devices = {}) {
    begin(network);
    held_.clear(network);
    for (const std::uint32_t task : order) {
      entry best = slot_on(network, task, task_network::nowhere);
      const bool is_bound = !devices.empty() && devices[task] != task_network::nowhere &&
                            network.seconds_of(task)[devices[task]] != task_network::cannot;
      double least = forever;
      for (std::uint32_t each = 0; network.placed[task] && each < queues_.size(); ++each) {
        const std::size_t device = network.processors[each].device;
        if (network.seconds_of(task)[device] == task_network::cannot || (is_bound && device != devices[task])) continue;
        const entry candidate = slot_on(network, task, each);
        const double busy_until = queues_[each].load + candidate.end - candidate.start;
        const double price = std::max(candidate.end, busy_until) + load_penalty * (candidate.end - candidate.start) +
                             held_.price(network, task, device) -
                             (1 + load_penalty) * network.values[task * network.devices() + device];
        if (price >= least) continue;
        least = price;
        best = candidate;
      }
      book(network, task, best);
      if (network.placed[task]) held_.add(network, task, network.processors[best.processor].device);
    }
    if (!network.residents.empty()) retime(network);
  }

  /// Keeps the places and the order, under other durations, and with copies queueing for their links. It becomes
  /// endless if a place is no longer allowed.
  void retime(const task_network& network) {
    const std::vector<std::uint32_t> order = by_start();
    begin(network);
    held_.clear(network);
    for (const std::uint32_t task : order) {
      if (network.placed[task]) held_.add(network, task, device_of(network, task));
    }
    links_.assign(network.devices(), {});
    arrivals_.assign(network.residents.empty() ? 0 : network.tasks() * network.devices(), 0);
    for (const std::uint32_t task : order) {
      const double arrival = network.placed[task] && !network.residents.empty() ? bring_rows(network, task) : 0;
      book(network, task, slot_on(network, task, entries[task].processor, arrival));
      if (seconds >= task_network::cannot) {
        seconds = forever;
        return;
      }
      for (processor_queue& each : queues_) each.gaps.clear();
    }
    // The first epoch computes while its rows arrive.
    move_seconds = held_.move_seconds() - std::min(held_.move_seconds(), seconds) / 2;
  }

  [[nodiscard]] std::vector<std::uint32_t> by_start() const {
    std::vector<std::uint32_t> order(entries.size());
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::sort(order, {}, [&](std::uint32_t task) { return std::pair(entries[task].start, task); });
    return order;
  }

  /// By their starts.
  [[nodiscard]] std::vector<std::uint32_t> tasks_on(const task_network& network, std::size_t device) const {
    std::vector<std::uint32_t> tasks;
    for (std::uint32_t task = 0; task < entries.size(); ++task) {
      if (network.placed[task] && device_of(network, task) == device) tasks.push_back(task);
    }
    std::ranges::sort(tasks, {}, [&](std::uint32_t task) { return std::pair(entries[task].start, task); });
    return tasks;
  }

 private:
  struct gap {
    double begin = 0;
    double end = 0;
  };

  struct processor_queue {
    std::vector<gap> gaps;  // In order.
    double free_from = 0;
    double load = 0;  // Split tasks have no place in the queue, but the epoch cannot be shorter than this.
  };

  struct link_clocks {
    double in = 0;
    double out = 0;
  };

  [[nodiscard]] std::size_t device_of(const task_network& network, std::size_t task) const {
    return network.processors[entries[task].processor].device;
  }

  /// Returns when they arrive.
  double carry(const task_network& network, std::size_t from, std::size_t to, double bytes, double ready) {
    if (network.are_peers(from, to)) {
      return links_[from].out = links_[to].in =
                 std::max({ready, links_[from].out, links_[to].in}) + (*network.between_peers)(bytes);
    }
    links_[from].out = std::max(ready, links_[from].out) + network.out_of[from](bytes);
    return links_[to].in = std::max(links_[from].out, links_[to].in) + network.into[to](bytes);
  }

  /// Returns when the task has all its rows: from earlier tasks, from the last epoch, and those that found no room.
  double bring_rows(const task_network& network, std::size_t task) {
    const std::size_t device = device_of(network, task);
    double last = 0;
    for (const task_network::input& each : network.inputs_of(task)) {
      if (each.bytes == 0 || !network.placed[each.from] || device_of(network, each.from) == device) continue;
      double& arrival = arrivals_[each.from * network.devices() + device];
      if (arrival == 0)
        arrival = carry(network, device_of(network, each.from), device, each.bytes, entries[each.from].end);
      last = std::max(last, arrival);
    }
    for (const task_network::use& each : network.uses_of(task)) {
      const task_network::resident& rows = network.residents[each.resident];
      const bool is_written = rows.last_writer != task_network::nowhere;
      if (each.is_from_before && is_written && device_of(network, rows.last_writer) != device) {
        last = std::max(last, carry(network, device_of(network, rows.last_writer), device, rows.bytes, 0));
      } else if (each.is_from_before && held_.overflows(network, device)) {
        last = std::max(last, links_[device].in += network.into[device](rows.bytes));
      }
    }
    return last;
  }

  void begin(const task_network& network) {
    entries.resize(network.tasks());
    queues_.resize(network.processors.size());
    for (std::size_t each = 0; each < queues_.size(); ++each) {
      queues_[each].gaps.clear();
      queues_[each].free_from = network.processors[each].backlog;
      queues_[each].load = network.processors[each].split_seconds;
    }
    seconds = value = 0;
  }

  [[nodiscard]] entry slot_on(const task_network& network, std::size_t task, std::uint32_t where,
                              double earliest = 0) const {
    double ready = std::max(earliest, network.delay(task_network::nowhere, where, 0));
    for (const task_network::input& each : network.inputs_of(task)) {
      const entry& source = entries[each.from];
      ready = std::max(ready, source.end + network.delay(source.processor, where, each.bytes));
    }
    if (where == task_network::nowhere) return {where, ready, ready + network.seconds_of(task).front()};

    const double length = network.seconds_of(task)[network.processors[where].device];
    const processor_queue& own = queues_[where];
    double start = std::max(ready, own.free_from);
    for (auto it = own.gaps.rbegin(); it != own.gaps.rend() && it->end >= ready + length; ++it) {
      if (it->end >= it->begin + length) start = std::max(ready, it->begin);
    }
    return {where, start, start + length};
  }

  void book(const task_network& network, std::size_t task, const entry& slot) {
    entries[task] = slot;
    seconds = std::max(seconds, slot.end + network.delay(task_network::nowhere, slot.processor, 0));
    if (slot.processor == task_network::nowhere) return;
    queues_[slot.processor].load += slot.end - slot.start;
    seconds = std::max(seconds, queues_[slot.processor].load + network.delay(task_network::nowhere, slot.processor, 0));
    const std::size_t device = network.processors[slot.processor].device;
    value += network.values[task * network.devices() + device] * network.speed_parts[device];
    std::vector<gap>& gaps = queues_[slot.processor].gaps;
    double& free_from = queues_[slot.processor].free_from;
    if (slot.start >= free_from) {
      if (slot.start > free_from) gaps.push_back({free_from, slot.start});
      free_from = slot.end;
    } else {
      const auto used = std::ranges::upper_bound(gaps, slot.start, {}, &gap::begin) - 1;
      const gap before{used->begin, slot.start};
      used->begin = slot.end;
      if (before.end > before.begin) gaps.insert(used, before);
    }
    if (gaps.size() > tuning::search::most_gaps)
      gaps.erase(std::ranges::min_element(gaps, {}, [](gap each) { return each.end - each.begin; }));
  }

  std::vector<processor_queue> queues_;
  resident_sets held_;
  std::vector<link_clocks> links_;  // By device.
  std::vector<double> arrivals_;    // Of each task's results on each device, or zero.
};

}  // namespace yoke::detail
