#pragma once

#include <yoke/detail/control/joint_split.hpp>
#include <yoke/detail/control/split.hpp>
#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/schedule/placement/row_ledger.hpp>
#include <yoke/detail/schedule/placement/share_costs.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <optional>
#include <set>
#include <span>
#include <vector>

namespace yoke::detail {

/// Finds the borders at which the devices of an arrangement finish together.
class border_solver {
 public:
  border_solver(const schedule_context& context, const share_costs& costs, const row_ledger& memories)
      : context_(&context), costs_(&costs), memories_(&memories) {}

  /// The devices of an arrangement that take part in a group. If it has none that may, all that may do.
  [[nodiscard]] std::vector<bool> sharers(const arrangement& chosen, std::size_t group) const {
    const std::vector<bool>& allowed = context_->layout.allowed_for(context_->layout.groups[group]);
    std::vector<bool> found(allowed.size());
    for (std::size_t device = 0; device < found.size(); ++device)
      found[device] = allowed[device] && (is_kept(chosen, group) ? device == chosen.lead : chosen.devices[device]);
    return std::ranges::count(found, true) > 0 ? found : allowed;
  }

  /// Whether `overlaps` could change the borders.
  [[nodiscard]] bool can_overlap(const arrangement& chosen) const {
    return std::ranges::any_of(context_->layout.cohorts, [this, &chosen](const task_cohort& cohort) {
      return !kept_beside(chosen, cohort).empty();
    });
  }

  /// No device's link may take longer than `longest_move` over its new rows. Nothing when that cannot be kept.
  [[nodiscard]] std::optional<placement> solve(const arrangement& chosen, double longest_move = forever) const {
    placement made = context_->present_shares();
    for (const task_cohort& cohort : context_->layout.cohorts) {
      std::vector<std::size_t> kept;
      std::vector<std::size_t> shared;
      for (const std::size_t group : cohort.groups) {
        if (needs_borders(group)) (is_kept(chosen, group) ? kept : shared).push_back(group);
      }
      for (const std::size_t group : kept)
        made.shares[group] = all_on(chosen.lead, context_->layout.groups[group].size);
      if (shared.empty()) continue;
      // Work that runs beside the rest counts against the lead's part of that.
      if (chosen.overlaps) std::ranges::copy(kept_beside(chosen, cohort), std::back_inserter(kept));
      const double head_start = cohort.one_stage && !kept.empty() ? costs_->load(kept, chosen.lead).seconds(0, 1) : 0;
      if (!solve_cohort({&chosen, head_start, longest_move}, cohort, shared, made)) return std::nullopt;
    }
    return made;
  }

 private:
  struct request {
    const arrangement* chosen;
    double head_start;
    double longest_move;
  };

  /// Bytes that a device would have to fetch, but for the part between two fractions.
  struct held_bytes {
    double bytes;
    double from;
    double to;
  };

  [[nodiscard]] bool needs_borders(std::size_t group) const {
    return context_->layout.groups[group].pinned.empty() && !costs_->is_skipped(group);
  }

  [[nodiscard]] bool is_kept(const arrangement& chosen, std::size_t group) const {
    return chosen.kept[group] && context_->layout.allowed_for(context_->layout.groups[group])[chosen.lead];
  }

  /// The lead's own groups in other cohorts that can run beside all the shared ones of this.
  [[nodiscard]] std::vector<std::size_t> kept_beside(const arrangement& chosen, const task_cohort& cohort) const {
    const std::vector<task_group>& groups = context_->layout.groups;
    std::set<std::size_t> shared_components;
    for (const std::size_t group : cohort.groups) {
      if (needs_borders(group) && !is_kept(chosen, group)) shared_components.insert(groups[group].component);
    }
    std::vector<std::size_t> found;
    if (!cohort.one_stage || shared_components.empty()) return found;
    for (std::size_t group = 0; group < groups.size(); ++group) {
      const bool is_apart = groups[group].cohort != groups[cohort.groups.front()].cohort &&
                            !shared_components.contains(groups[group].component);
      if (is_apart && is_kept(chosen, group) && needs_borders(group)) found.push_back(group);
    }
    return found;
  }

  [[nodiscard]] split all_on(std::size_t device, std::size_t size) const {
    split shares(context_->devices(), range{size, size});
    std::fill_n(shares.begin(), device, range{});
    shares[device] = {0, size};
    return shares;
  }

  bool solve_cohort(const request& asked, const task_cohort& cohort, std::span<const std::size_t> groups,
                    placement& made) const {
    const std::vector<double> all_of_each(context_->devices(), 1.0);
    if (cohort.is_linked || groups.size() == 1) return solve_alike(asked, groups, all_of_each, made);
    cost_matrix seconds;
    for (const std::size_t group : groups) {
      const std::vector<bool> devices = sharers(*asked.chosen, group);
      std::vector<double>& row = seconds.emplace_back(devices.size(), forever);
      for (std::size_t device = 0; device < row.size(); ++device) {
        if (devices[device]) row[device] = costs_->load({&group, 1}, device).seconds(0, 1);
      }
    }
    if (are_alike(seconds)) return solve_alike(asked, groups, all_of_each, made);
    const cost_matrix allowances = joint_split(seconds);
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const request own{asked.chosen, asked.head_start * allowances[i][asked.chosen->lead], asked.longest_move};
      if (!solve_alike(own, groups.subspan(i, 1), allowances[i], made)) return false;
    }
    return true;
  }

  /// Whether no group has a better claim to a device than another.
  [[nodiscard]] bool are_alike(const cost_matrix& seconds) const {
    const double widest = tuning::search_for_placement::alike_speeds +
                          tuning::search_for_placement::alike_errors * context_->table().timing_error;
    return std::ranges::all_of(seconds, [&](const std::vector<double>& row) {
      double least = forever;
      double most = 0;
      for (std::size_t device = 0; device < row.size(); ++device) {
        if (is_forever(row[device]) != is_forever(seconds.front()[device])) return false;
        if (is_forever(row[device])) continue;
        least = std::min(least, row[device] / seconds.front()[device]);
        most = std::max(most, row[device] / seconds.front()[device]);
      }
      return most <= widest * least;
    });
  }

  /// Gives the groups the same proportions. `allowances` are the parts of each device's time that they may take.
  bool solve_alike(const request& asked, std::span<const std::size_t> groups, const std::vector<double>& allowances,
                   placement& made) const {
    const auto grains_of = [&](std::size_t group) {
      return context_->layout.groups[group].size / context_->layout.groups[group].grain;
    };
    const std::size_t finest = std::ranges::max(groups, {}, grains_of);
    const std::vector<bool> devices = sharers(*asked.chosen, finest);
    std::vector<std::size_t> workers;
    std::vector<share_load> loads;
    std::vector<std::vector<held_bytes>> held;
    for (std::size_t device = 0; device < devices.size(); ++device) {
      if (!devices[device]) continue;
      workers.push_back(device);
      share_load& load = loads.emplace_back(costs_->load(groups, device));
      load.fixed += (device == asked.chosen->lead ? asked.head_start : 0) +
                    (context_->is_replaying ? 0 : context_->table().comparable_latency(device));
      held.push_back(is_forever(asked.longest_move) ? std::vector<held_bytes>() : list_held(groups, device));
    }
    for (std::size_t inner = 1; inner + 1 < workers.size(); ++inner)
      loads[inner].fixed += tuning::search_for_placement::exposed_part_of_edge * edge_seconds(groups, workers[inner]);
    // Each cohort may take the same part of every memory and link.
    const double part = (loads.front().bytes.whole + loads.front().bytes.divisible + 1) / (costs_->all_bytes() + 1);
    for (share_load& each : loads) each.budget *= part * tuning::search_for_placement::fill;
    const std::size_t points =
        std::clamp<std::size_t>(grains_of(finest), 1, tuning::search_for_placement::points_per_device * workers.size());
    const split cut = fastest_split(points, 1, workers.size(), [&](std::size_t worker, range share) {
      const double from = static_cast<double>(share.begin) / static_cast<double>(points);
      const double to = static_cast<double>(share.end) / static_cast<double>(points);
      if (!held[worker].empty() && fetch_seconds(workers[worker], held[worker], from, to) > part * asked.longest_move)
        return forever;
      return loads[worker].seconds(from, to) /
             std::max(allowances[workers[worker]], tuning::search_for_placement::least_allowance);
    });
    if (cut.empty()) return false;
    std::vector<double> weights(devices.size());
    for (std::size_t worker = 0; worker < workers.size(); ++worker)
      weights[workers[worker]] = static_cast<double>(cut[worker].size());
    for (const std::size_t group : groups) {
      made.shares[group] =
          split_by_weight(context_->layout.groups[group].size, context_->layout.groups[group].grain, weights);
    }
    return true;
  }

  /// A share between two others has one more edge, which is an item of its own in each task with a halo.
  [[nodiscard]] double edge_seconds(std::span<const std::size_t> groups, std::size_t device) const {
    double seconds = 0;
    for (const std::size_t group : groups) {
      for (const std::size_t id : context_->layout.groups[group].tasks) {
        const auto has_halo = [](const access& through) { return through.map.reach > 0; };
        if (std::ranges::any_of(context_->job(id).accesses, has_halo)) seconds += costs_->fixed_seconds(id, device);
      }
    }
    return context_->device(device).has_memory() ? seconds : 0;
  }

  [[nodiscard]] std::vector<held_bytes> list_held(std::span<const std::size_t> groups, std::size_t device) const {
    std::vector<held_bytes> found;
    for (const std::size_t group : groups) {
      for (const std::size_t buffer : costs_->moved_buffers(group)) {
        if (memories_->of(buffer).is_zero) continue;
        const storage& data = *context_->graph.buffers[buffer].data;
        const range valid = memories_->at(buffer, device).valid;
        const auto rows = static_cast<double>(data.rows());
        const held_bytes own{static_cast<double>(data.bytes_of(data.all())), static_cast<double>(valid.begin) / rows,
                             static_cast<double>(valid.end) / rows};
        if (!found.empty() && found.back().from == own.from && found.back().to == own.to) {
          found.back().bytes += own.bytes;
        } else {
          found.push_back(own);
        }
      }
    }
    return found;
  }

  [[nodiscard]] double fetch_seconds(std::size_t device, std::span<const held_bytes> held, double from,
                                     double to) const {
    double bytes = 0;
    for (const held_bytes& each : held)
      bytes += each.bytes * (to - from - std::max(std::min(to, each.to) - std::max(from, each.from), 0.0));
    return context_->device(device).upload_seconds(bytes);
  }

  const schedule_context* context_;
  const share_costs* costs_;
  const row_ledger* memories_;
};

}  // namespace yoke::detail
