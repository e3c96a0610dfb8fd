#pragma once

#include <yoke/detail/control/split.hpp>
#include <yoke/detail/graph/checks.hpp>
#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/schedule/device_sets.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/util/disjoint_sets.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace yoke::detail {

/// Split tasks that keep the same borders, so that the data between them stays put.
struct task_group {
  std::vector<std::size_t> tasks;
  std::size_t size = 0;
  std::size_t grain = 1;
  std::size_t cohort = 0;
  std::vector<double> pinned;
  split shares;
  std::vector<double> probed_at;  ///< By device, in the seconds that the graph has run.
  std::vector<bool> may_steal;    ///< By device.
  bool has_thieves = false;       ///< More than one may.
  std::size_t component = 0;      ///< Of the graph. Groups in different ones never wait for each other.

  void open_to(const std::vector<bool>& devices) {
    may_steal = pinned.empty() ? devices : std::vector<bool>(devices.size());
    has_thieves = std::ranges::count(may_steal, true) > 1;
  }
};

/// Groups that are balanced together: they run side by side, or pass rows to each other as the levels of multigrid do.
struct task_cohort {
  std::vector<std::size_t> groups;
  bool one_stage = false;  ///< No task of it waits for the end of another.
  bool is_linked = false;  ///< They pass rows, and so are split in the same proportions.
};

/// The bytes of device memory that an item needs. Given the `memory`, it leaves out what the user has lent there.
inline std::size_t footprint_bytes(const task& job, range indices, const device_memory* memory = nullptr) {
  std::size_t bytes = 0;
  for (const access& through : job.accesses) {
    const bool is_in_place = through.mode != access_mode::accumulate && through.buffer->is_lent_in(memory);
    if (through.mode != access_mode::value && !is_in_place) bytes += job.window_bytes(through, indices);
  }
  return bytes;
}

class no_device_error : public error {
 public:
  using error::error;
};

/// Why a task cannot run on a device; empty when it can.
using unsupported_reason_finder = std::function<std::string(const task&, std::size_t device)>;

/// A graph fitted to the devices: where each task may run, and which tasks are split alike.
class graph_layout {
 public:
  device_sets allowed;
  std::vector<std::size_t> group_of;  ///< Meaningful for split tasks with indices.
  std::vector<task_group> groups;
  std::vector<task_cohort> cohorts;
  std::vector<std::string> notes;

  graph_layout(const task_graph& graph, const device_table& table, const unsupported_reason_finder& unsupported_reason)
      : allowed(graph.tasks.size()), group_of(graph.tasks.size()) {
    std::vector<bool> noted(table.devices.size());
    for (std::size_t id = 0; id < graph.tasks.size(); ++id)
      allowed.set(id, find_devices(*graph.tasks[id].job, table, unsupported_reason, noted));
    std::vector<std::size_t> own_grains(graph.tasks.size());
    form_groups(graph, own_grains);
    if (find_enlarged(graph, table, own_grains)) form_groups(graph, own_grains);
    form_cohorts(graph);
    number_components(graph);
    for (task_group& group : groups) {
      group.probed_at.resize(table.devices.size());
      group.open_to(allowed_for(group));
    }
  }

  [[nodiscard]] const std::vector<bool>& allowed_for(const task_group& group) const {
    return allowed[group.tasks.front()];
  }

 private:
  static bool wanted_on(const task& job, const device_state& state, std::size_t device) {
    const task_limits& limits = job.limits;
    if (state.host_tasks_only) return job.host_only && limits.devices.empty();
    if (job.host_only && state.has_memory()) return false;
    return !limits.bar(device);
  }

  static std::string why_it_does_not_fit(const task& job, const device_state& state) {
    if (!state.has_memory()) return {};
    if (state.traits.memory->lost()) return "the device has failed";
    // In the middle, where halos reach both ways.
    const std::size_t first = round_down(job.size / 2, job.grain());
    const std::size_t bytes =
        footprint_bytes(job, {first, std::min(job.size, first + job.grain())}, state.traits.memory.get());
    if (bytes <= state.traits.memory->budget()) return {};
    return "its smallest item needs " + std::to_string(bytes) + " bytes, and the device's budget is " +
           std::to_string(state.traits.memory->budget());
  }

  std::vector<bool> find_devices(const task& job, const device_table& table,
                                 const unsupported_reason_finder& unsupported_reason, std::vector<bool>& noted) {
    check_limits(job, table.listed());
    std::vector<bool> result(table.devices.size());
    if (job.size == 0) return result;
    std::string reasons;
    for (std::size_t device = 0; device < result.size(); ++device) {
      const device_state& state = table.devices[device];
      if (!wanted_on(job, state, device)) continue;
      std::string why = unsupported_reason(job, device);
      if (why.empty()) why = why_it_does_not_fit(job, state);
      result[device] = why.empty();
      if (why.empty()) continue;
      const std::string where = "device " + std::to_string(device) + " (" + state.traits.name + "): " + why;
      if (!job.limits.ratios.empty()) fail_task(job.name, "it is pinned to " + where);
      reasons += "; " + where;
      if (!noted[device]) notes.push_back("task " + in_quotes(job.name) + " leaves out " + where);
      noted[device] = true;
    }
    if (std::ranges::count(result, true) == 0) {
      if (reasons.empty()) reasons = "; none of those that it is limited to suits it";
      throw no_device_error("task " + in_quotes(job.name) + ": no device can run it" + reasons);
    }
    return result;
  }

  /// Tasks of one size join when they split a buffer that something writes. Sharing constant data binds nobody.
  /// A task with an entry in `own_grains` joins only those that have the same.
  void form_groups(const task_graph& graph, const std::vector<std::size_t>& own_grains) {
    groups.clear();
    disjoint_sets joined(graph.tasks.size());
    std::map<std::tuple<std::size_t, std::size_t, std::size_t, std::size_t, std::vector<double>>, std::size_t>
        first_user;
    for (const std::size_t id : graph.order) {
      const task& job = *graph.tasks[id].job;
      for (std::size_t i = 0; job.split && i < job.accesses.size(); ++i) {
        const std::size_t buffer = graph.tasks[id].buffers[i];
        if (job.accesses[i].map.same_for_all() || !graph.buffers[buffer].written) continue;
        const auto known =
            first_user.try_emplace({buffer, job.size, allowed.number_of(id), own_grains[id], job.limits.ratios}, id)
                .first;
        joined.unite(id, known->second);
      }
    }
    std::map<std::size_t, std::size_t> group_of_root;
    for (const std::size_t id : graph.order) {
      const task& job = *graph.tasks[id].job;
      if (!job.split || job.size == 0) continue;
      const auto [known, is_new] = group_of_root.try_emplace(joined.root(id), groups.size());
      if (is_new) groups.push_back({{}, job.size, 1, 0, job.limits.ratios});
      task_group& group = groups[group_of[id] = known->second];
      group.tasks.push_back(id);
      group.grain = common_grain(group.grain, common_grain(job.leaf, job.limits.alignment, 1, job.size), 1, job.size);
    }
    for (task_group& group : groups) {
      std::size_t least = 1;
      for (const std::size_t id : group.tasks) least = std::max(least, graph.tasks[id].job->limits.min_item);
      group.grain = common_grain(group.grain, 1, least, group.size);
    }
  }

  /// Notes the grain of each task whose items might not fit a device if they had its group's. Returns whether any has.
  bool find_enlarged(const task_graph& graph, const device_table& table, std::vector<std::size_t>& own_grains) const {
    bool is_any = false;
    for (const task_group& group : groups) {
      for (const std::size_t id : group.tasks) {
        const task& job = *graph.tasks[id].job;
        if (!table.has_device_memory || job.grain() >= group.grain) continue;
        // The last item also takes what is left over.
        const std::size_t first = round_down(job.size / 2, group.grain);
        const std::size_t bytes = 2 * footprint_bytes(job, {first, std::min(job.size, first + group.grain)});
        for (std::size_t device = 0; device < table.devices.size(); ++device) {
          const auto& memory = table.devices[device].traits.memory;
          if (allowed[id][device] && memory && bytes > memory->budget()) own_grains[id] = job.grain();
        }
        is_any = is_any || own_grains[id] > 0;
      }
    }
    return is_any;
  }

  /// Whether the middle of a task's indices maps to the middle of the buffer, and so on.
  static bool is_proportional(const task& job, const access& through) {
    constexpr double tolerance = 0.1;
    const auto size = static_cast<double>(job.size);
    const auto rows = static_cast<double>(through.buffer->rows());
    return !through.map.same_for_all() &&
           std::ranges::all_of(std::array{job.size / 4, job.size - 1 - job.size / 4}, [&](std::size_t index) {
             const std::size_t first = round_down(index, job.grain());
             const range part{first, std::min(first + job.grain(), job.size)};
             const range window = job.window(through, part);
             const double offset = static_cast<double>(window.begin + window.end) / rows -
                                   static_cast<double>(part.begin + part.end) / size;
             return std::abs(offset) / 2 <= tolerance + 1 / size;
           });
  }

  /// Groups of different sizes are linked when they split a buffer that something writes.
  [[nodiscard]] disjoint_sets link_groups(const task_graph& graph) const {
    disjoint_sets linked(groups.size());
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> first_user;
    for (std::size_t number = 0; number < groups.size() && groups.size() > 1; ++number) {
      if (!groups[number].pinned.empty()) continue;
      for (const std::size_t id : groups[number].tasks) {
        const planned_task& each = graph.tasks[id];
        for (std::size_t i = 0; i < each.buffers.size(); ++i) {
          if (!graph.buffers[each.buffers[i]].written || !is_proportional(*each.job, each.job->accesses[i])) continue;
          linked.unite(number, first_user.try_emplace({each.buffers[i], allowed.number_of(id)}, number).first->second);
        }
      }
    }
    return linked;
  }

  /// A task's stage counts the splits before it that it cannot flow on from. Groups that lie wholly in the same stage
  /// have no path between them.
  void form_cohorts(const task_graph& graph) {
    std::vector<std::size_t> stage(graph.tasks.size());
    for (const std::size_t id : graph.order) {
      const planned_task& each = graph.tasks[id];
      for (const std::size_t next : each.opened_by_start) {
        stage[next] = std::max(stage[next], stage[id] + (group_of[next] == group_of[id] ? 0 : 1));
      }
      for (const std::size_t next : each.opened_by_end)
        stage[next] = std::max(stage[next], stage[id] + (each.job->split ? 1 : 0));
    }
    disjoint_sets linked = link_groups(graph);
    std::map<std::size_t, std::size_t> cohort_of_stage;
    std::map<std::size_t, std::size_t> cohort_of_link;
    for (std::size_t id = 0; id < groups.size(); ++id) {
      task_group& group = groups[id];
      const std::size_t first = stage[group.tasks.front()];
      const bool one_stage =
          std::ranges::all_of(group.tasks, [&](std::size_t member) { return stage[member] == first; });
      const auto in_loop = [&](std::size_t member) { return graph.tasks[member].in_loop; };
      const bool joins = one_stage && group.pinned.empty() && std::ranges::none_of(group.tasks, in_loop);
      const bool is_linked = linked.size_of(id) > 1;
      group.cohort = cohorts.size();
      if (is_linked) {
        group.cohort = cohort_of_link.try_emplace(linked.root(id), cohorts.size()).first->second;
      } else if (joins) {
        group.cohort = cohort_of_stage.try_emplace(first, cohorts.size()).first->second;
      }
      if (group.cohort == cohorts.size()) cohorts.push_back({{}, one_stage && !is_linked, is_linked});
      cohorts[group.cohort].groups.push_back(id);
    }
  }

  void number_components(const task_graph& graph) {
    if (cohorts.size() < 2) return;
    disjoint_sets joined(graph.tasks.size());
    for (std::size_t id = 0; id < graph.tasks.size(); ++id)
      graph.for_each_successor(id, [&joined, id](std::size_t later) { joined.unite(id, later); });
    for (task_group& group : groups) group.component = joined.root(group.tasks.front());
  }
};

}  // namespace yoke::detail
