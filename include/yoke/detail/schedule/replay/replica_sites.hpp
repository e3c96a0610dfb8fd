#pragma once

#include <yoke/detail/schedule/graph_layout.hpp>
#include <yoke/detail/schedule/replay/pass_order.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <vector>

namespace yoke::detail {

/// Chooses the GPUs that run each join and scalar task of a pass, so that their results never visit the host.
class replica_sites {
 public:
  replica_sites(const schedule_context& context, std::span<const pass_entry> pass,
                const unsupported_reason_finder& unsupported_reason)
      : context_(&context) {
    for (const pass_entry& each : pass) {
      const task& job = context.job(each.task);
      if (job.is_replicable && job.limits.devices.empty()) {
        sites_[each.task];
      } else if (job.size > 0 && !add_readers(each.task)) {
        sites_.clear();
        return;
      }
    }
    const std::size_t left_on_host = std::erase_if(sites_, [&](const auto& entry) {
      const auto refuses = [&](std::size_t gpu) { return !unsupported_reason(context.job(entry.first), gpu).empty(); };
      return gpus_.empty() || std::ranges::any_of(gpus_, refuses) || has_sums_from_a_cpu(context.job(entry.first));
    });
    // A stop could then come between two replicas.
    if (left_on_host > 0 && context.stoppable) sites_.clear();
    if (context.gathers_on_host(gpus_.size()) && !is_any_read()) sites_.clear();
    while (spread_needs()) {
    }
  }

  /// Empty when it stays on the host.
  [[nodiscard]] std::vector<std::size_t> of(std::size_t id) const {
    const auto found = sites_.find(id);
    return found == sites_.end() ? std::vector<std::size_t>() : std::vector(found->second.begin(), found->second.end());
  }

 private:
  /// False when a CPU takes part in a way that has the host wait in every pass anyway, or be stopped in the middle.
  bool add_readers(std::size_t id) {
    const task& job = context_->job(id);
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      if (job.split ? context_->group(id).shares[device].empty() : context_->starts[id].device != device) continue;
      if (!context_->device(device).traits.has_streams()) {
        if (job.split || context_->stoppable) return false;
        on_a_cpu_.insert(context_->graph.tasks[id].origin);
        continue;
      }
      gpus_.insert(device);
      note_reads(job, device);
    }
    return true;
  }

  /// Whether a GPU reads a result of theirs.
  [[nodiscard]] bool is_any_read() const {
    const auto is_read = [&](const access& through) {
      return through.writes() && readers_.contains(through.buffer.get());
    };
    return std::ranges::any_of(
        sites_, [&](const auto& entry) { return std::ranges::any_of(context_->job(entry.first).accesses, is_read); });
  }

  /// Only a merge on the host leaves those zero for the next pass.
  [[nodiscard]] bool has_sums_from_a_cpu(const task& job) const {
    return job.merges && on_a_cpu_.contains(job.merges->task);
  }

  void note_reads(const task& job, std::size_t gpu) {
    for (const access& through : job.accesses) {
      if (through.reads()) readers_[through.buffer.get()].insert(gpu);
    }
  }

  /// A task runs where its results are read, and so reads its own inputs there. Returns whether anything has changed.
  bool spread_needs() {
    bool changed = false;
    for (auto& [id, sites] : sites_) {
      const task& job = context_->job(id);
      for (const access& through : job.accesses) {
        if (!through.writes()) continue;
        for (const std::size_t gpu : readers_[through.buffer.get()])
          changed = (may_join(job, sites, gpu) && sites.insert(gpu).second) || changed;
      }
      if (sites.empty()) changed = sites.insert(*gpus_.begin()).second;
      for (const std::size_t gpu : sites) note_reads(job, gpu);
    }
    return changed;
  }

  /// A GPU that might round otherwise is sent the result.
  [[nodiscard]] bool may_join(const task& job, const std::set<std::size_t>& sites, std::size_t gpu) const {
    return job.rounds_alike || sites.empty() ||
           context_->device(*sites.begin()).traits.architecture == context_->device(gpu).traits.architecture;
  }

  const schedule_context* context_;
  std::set<std::size_t> gpus_;      // That the pass uses.
  std::set<std::size_t> on_a_cpu_;  // The origins of unsplit tasks.
  std::map<const storage*, std::set<std::size_t>> readers_;
  std::map<std::size_t, std::set<std::size_t>> sites_;
};

}  // namespace yoke::detail
