#pragma once

#include <yoke/detail/graph/fused_graph.hpp>
#include <yoke/detail/schedule/device_sets.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Finds the tasks that are too small to be worth dispatching, and gathers them into clusters.
class fuser {
 public:
  explicit fuser(const task_graph& whole)
      : whole_(&whole), seconds_(whole.tasks.size()), is_tiny_(whole.tasks.size()), devices_(whole.tasks.size()) {}

  [[nodiscard]] const std::vector<cluster>& clusters() const { return clusters_; }

  /// After an epoch of the graph, as it is fused now. Returns whether clusters() has changed.
  bool review(const schedule_context& context) {
    bool has_grown = false;
    for (std::size_t id = 0; id < context.graph.tasks.size(); ++id) {
      const std::size_t origin = context.graph.tasks[id].origin;
      const double took = context.records[id].thread_seconds;
      if (context.records[id].passes == 0 || took == 0) continue;
      if (origin >= seconds_.size()) {
        has_grown = watch(origin - seconds_.size(), took) || has_grown;
        continue;
      }
      seconds_[origin] = static_cast<float>(took);
      if (took > tuning::fusion::grown_ratio * tuning::fusion::tiny_seconds) is_tiny_[origin] = false;
      if (took < tuning::fusion::tiny_seconds && !is_tiny_[origin] && can_fuse(context, id)) {
        is_tiny_[origin] = true;
        devices_.set(origin, context.layout.allowed[id]);
        ++newly_tiny_;
      }
    }
    if (!has_grown && newly_tiny_ <= context.graph.tasks.size() / tuning::fusion::news_divisor) return false;
    newly_tiny_ = 0;
    const std::vector<cluster> before = std::exchange(clusters_, {});
    form_clusters(context.table());
    return !std::ranges::equal(before, clusters_, {}, &cluster::tasks, &cluster::tasks);
  }

 private:
  /// Tiny tasks of equal standing form a family: the same larger task is the last that they wait for, so none is held
  /// up for long by the rest. Standing never falls along an edge, so clusters can form no cycle.
  struct standing {
    double ready = 0;       // When that task would end, given devices enough.
    std::size_t gate = 0;   // Its rank, counted from 1.
    std::size_t phase = 0;  // How often the way from it passes between tiny tasks that cannot be fused.

    friend auto operator<=>(const standing&, const standing&) = default;
  };

  struct growth {
    double expected = 0;
    bool suspect = false;
  };

  /// A cluster that runs long twice running comes apart, so that its tasks are timed again.
  bool watch(std::size_t number, double took) {
    growth& own = growths_[number];
    const bool is_long = took > 2 * own.expected + tuning::fusion::grown_ratio * tuning::fusion::tiny_seconds;
    if (!std::exchange(own.suspect, is_long) || !is_long) return false;
    for (const std::size_t id : clusters_[number].tasks) is_tiny_[id] = false;
    return true;
  }

  /// The most that a cluster may touch: it brings all of that to one device.
  static std::size_t most_bytes(const device_table& table, const std::vector<bool>& allowed) {
    std::size_t most = SIZE_MAX;
    for (std::size_t device = 0; device < allowed.size(); ++device) {
      const auto& memory = table.devices[device].traits.memory;
      if (allowed[device] && memory)
        most = std::min({most, memory->budget() / tuning::fusion::budget_divisor, tuning::fusion::most_bytes});
    }
    return most;
  }

  static bool can_fuse(const schedule_context& context, std::size_t id) {
    const task& job = context.job(id);
    const std::size_t limit = most_bytes(context.table(), context.layout.allowed[id]);
    const auto is_plain = [&](const access& through) {
      return through.mode != access_mode::accumulate && !through.map.has_structure() && !through.map.is_transposed() &&
             !wraps(job.window(through, job.indices()), through.buffer->rows());
    };
    // A short loop on a GPU may still be part of a pipeline whose data must stay spread.
    if (job.split && (limit != SIZE_MAX || !job.limits.ratios.empty())) return false;
    // In a cluster it could not move to the GPUs.
    if (job.is_replicable && context.table().has_gpus()) return false;
    return !job.merges && context.graph.tasks[id].other_end == no_task && std::ranges::all_of(job.accesses, is_plain) &&
           footprint_bytes(job, job.indices()) <= limit;
  }

  [[nodiscard]] bool can_follow(std::size_t earlier, std::size_t id, const device_table& table) const {
    if (devices_.number_of(earlier) != devices_.number_of(id)) return false;
    // A scalar's value is read on the host, where an earlier member's result on a GPU would not have arrived.
    return std::ranges::count(whole_->tasks[id].job->accesses, access_mode::value, &access::mode) == 0 ||
           most_bytes(table, devices_[id]) == SIZE_MAX;
  }

  void form_clusters(const device_table& table) {
    std::map<std::pair<standing, std::size_t>, std::vector<std::size_t>> families;
    std::vector<standing> standings(seconds_.size());
    for (const std::size_t id : whole_->order) {
      const standing own = standings[id];
      if (is_tiny_[id]) families[{own, devices_.number_of(id)}].push_back(id);
      whole_->for_each_successor(id, [&](std::size_t next) {
        const bool breaks = is_tiny_[id] && is_tiny_[next] && !can_follow(id, next, table);
        const standing passed = is_tiny_[id] ? standing{own.ready, own.gate, own.phase + (breaks ? 1 : 0)}
                                             : standing{own.ready + seconds_[id], whole_->tasks[id].rank + 1, 0};
        standings[next] = std::max(standings[next], passed);
      });
    }
    growths_.clear();
    for (const auto& [key, tasks] : families) {
      for (auto next = tasks.begin(); next != tasks.end();) next = cut_cluster(next, tasks.end(), table);
    }
  }

  using position = std::vector<std::size_t>::const_iterator;

  position cut_cluster(position first, position end, const device_table& table) {
    const std::vector<bool>& allowed = devices_[*first];
    const std::size_t limit = most_bytes(table, allowed);
    double seconds = 0;
    std::size_t accesses = 0;
    std::size_t bytes = 0;
    auto last = first;
    for (; last != end && seconds < tuning::fusion::longest_cluster && accesses < tuning::fusion::most_accesses;
         ++last) {
      const task& job = *whole_->tasks[*last].job;
      bytes += footprint_bytes(job, job.indices());
      if (bytes > limit) break;
      seconds += seconds_[*last];
      accesses += job.accesses.size();
    }
    if (last - first == 1 && !whole_->tasks[*first].job->split) return last;
    cluster& made = clusters_.emplace_back(cluster{{first, last}, {}});
    for (std::size_t device = 0; device < table.listed(); ++device) {
      if (allowed[device]) made.devices.push_back(device);
    }
    growths_.push_back({seconds});
    return last;
  }

  const task_graph* whole_;
  std::vector<float> seconds_;  // By task, when it last ran alone.
  std::vector<bool> is_tiny_;   // And of a kind that can be fused.
  device_sets devices_;
  std::size_t newly_tiny_ = 0;
  std::vector<cluster> clusters_;
  std::vector<growth> growths_;
};

}  // namespace yoke::detail
