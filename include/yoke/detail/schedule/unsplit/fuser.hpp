#pragma once

#include <yoke/detail/graph/fused_graph.hpp>
#include <yoke/detail/schedule/device_sets.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/util/finite.hpp>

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
      : whole_(&whole),
        seconds_(whole.tasks.size()),
        timed_on_(whole.tasks.size()),
        is_tiny_(whole.tasks.size()),
        devices_(whole.tasks.size()) {}

  [[nodiscard]] const std::vector<cluster>& clusters() const { return clusters_; }

  /// After an epoch of the graph, as it is fused now. Returns whether clusters() has changed.
  bool review(const schedule_context& context) {
    bool has_grown = false;
    for (std::size_t id = 0; id < context.graph.tasks.size(); ++id) {
      const std::size_t origin = context.graph.tasks[id].origin;
      const double took = context.records[id].thread_seconds;
      if (context.records[id].passes == 0 || took == 0) continue;
      if (origin >= seconds_.size()) {
        has_grown = watch(origin - seconds_.size(), device_of(context, id), took) || has_grown;
        continue;
      }
      seconds_[origin] = static_cast<float>(took);
      timed_on_[origin] = static_cast<std::uint32_t>(device_of(context, id));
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
    double seconds = 0;            // Of its tasks, when they ran alone.
    std::vector<double> expected;  // By device. Endless until the cluster, or one of its tasks, has run there.
    bool suspect = false;
  };

  /// Of a split task, the one with the largest share.
  static std::size_t device_of(const schedule_context& context, std::size_t id) {
    if (!context.job(id).split) return context.starts[id].device;
    const split& shares = context.group(id).shares;
    return static_cast<std::size_t>(std::ranges::max_element(shares, {}, &range::size) - shares.begin());
  }

  /// A cluster that runs long for its device twice running comes apart, so that its tasks are timed again.
  bool watch(std::size_t number, std::size_t device, double took) {
    growth& own = growths_[number];
    double& expected = own.expected[device];
    // One that is new to a device may have been moved there because it has grown.
    const bool is_long = is_forever(expected)
                             ? own.suspect
                             : took > 2 * expected + tuning::fusion::grown_ratio * tuning::fusion::tiny_seconds;
    expected = std::min(expected, std::max(took, own.seconds));  // A first run may have loaded code.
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
    growths_.push_back({seconds, expected_seconds(made.tasks, seconds, table.devices.size())});
    return last;
  }

  /// By device. A slow one may have timed only a few of the tasks, which took `seconds` in all.
  [[nodiscard]] std::vector<double> expected_seconds(const std::vector<std::size_t>& tasks, double seconds,
                                                     std::size_t devices) const {
    std::vector<double> expected(devices);
    std::vector<double> counts(devices);
    for (const std::size_t id : tasks) {
      expected[timed_on_[id]] += seconds_[id];
      ++counts[timed_on_[id]];
    }
    for (std::size_t device = 0; device < devices; ++device) {
      const double mean = counts[device] > 0 ? expected[device] / counts[device] : 0;
      expected[device] = mean > 0 ? std::max(seconds, mean * static_cast<double>(tasks.size())) : forever;
    }
    return expected;
  }

  const task_graph* whole_;
  std::vector<float> seconds_;           // By task, when it last ran alone.
  std::vector<std::uint32_t> timed_on_;  // The device that it ran on then.
  std::vector<bool> is_tiny_;            // And of a kind that can be fused.
  device_sets devices_;
  std::size_t newly_tiny_ = 0;
  std::vector<cluster> clusters_;
  std::vector<growth> growths_;
};

}  // namespace yoke::detail
