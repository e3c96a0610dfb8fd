#pragma once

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
  double seconds = forever;

  /// Puts each task in turn where it ends soonest, in a gap if one fits (Topcuoglu, Hariri and Wu's HEFT).
  /// `load_penalty` also charges it for the time that it takes from others, which keeps it off devices that suit it
  /// badly.
  void fill(const task_network& network, std::span<const std::uint32_t> order, double load_penalty) {
    begin(network);
    for (const std::uint32_t task : order) {
      entry best = slot_on(network, task, task_network::nowhere);
      double least = forever;
      for (std::uint32_t each = 0; network.placed[task] && each < queues_.size(); ++each) {
        if (network.seconds_of(task)[network.processors[each].device] == task_network::cannot) continue;
        const entry candidate = slot_on(network, task, each);
        const double price = candidate.end + load_penalty * (candidate.end - candidate.start);
        if (price >= least) continue;
        least = price;
        best = candidate;
      }
      book(network, task, best);
    }
  }

  /// Keeps the places and the order, under other durations. It becomes endless if a place is no longer allowed.
  void retime(const task_network& network) {
    const std::vector<std::uint32_t> order = by_start();
    begin(network);
    for (const std::uint32_t task : order) {
      book(network, task, slot_on(network, task, entries[task].processor));
      if (seconds >= task_network::cannot) {
        seconds = forever;
        return;
      }
      for (processor_queue& each : queues_) each.gaps.clear();
    }
  }

  [[nodiscard]] std::vector<std::uint32_t> by_start() const {
    std::vector<std::uint32_t> order(entries.size());
    std::iota(order.begin(), order.end(), 0U);
    std::ranges::sort(order, {}, [&](std::uint32_t task) { return std::pair(entries[task].start, task); });
    return order;
  }

 private:
  struct gap {
    double begin = 0;
    double end = 0;
  };

  struct processor_queue {
    std::vector<gap> gaps;  // In order.
    double free_from = 0;
  };

  void begin(const task_network& network) {
    entries.resize(network.tasks());
    queues_.resize(network.processors.size());
    for (processor_queue& each : queues_) {
      each.gaps.clear();
      each.free_from = 0;
    }
    seconds = 0;
  }

  [[nodiscard]] entry slot_on(const task_network& network, std::size_t task, std::uint32_t where) const {
    double ready = network.delay(task_network::nowhere, where, 0);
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
};

}  // namespace yoke::detail
