#pragma once

#include <yoke/detail/control/deferred_schedule.hpp>
#include <yoke/detail/control/list_schedule.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/schedule/prefetcher.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/unsplit/device_probes.hpp>
#include <yoke/detail/schedule/unsplit/network_builder.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Tells the prefetcher which constant rows the unsplit tasks will want. A device in use loads those of its tasks ahead
/// of them. An idle one loads those of its first probe, and of the deferred schedule.
class schedule_prefetch {
 public:
  schedule_prefetch(const schedule_context& context, const task_network& network, const network_builder& builder,
                    prefetcher& uploads)
      : context_(&context), network_(&network), builder_(&builder), prefetcher_(&uploads) {}

  /// A device has loaded all the rows that it was given, or has given up.
  [[nodiscard]] bool has_ended() const {
    return loading_devices_ > 0 && prefetcher_->loading_devices() < loading_devices_;
  }

  /// Its rows are on their way, and it will cost less once they are there.
  [[nodiscard]] bool is_awaited(const probe& planned) const {
    const auto is_missing = [&](const task_network::use& each) {
      return network_->lacks_constant(each.resident, planned.device);
    };
    return prefetcher_->is_loading(planned.device) && std::ranges::any_of(network_->uses_of(planned.rank), is_missing);
  }

  /// By device: whether it can prefetch, and has no task in `present`.
  [[nodiscard]] std::vector<bool> idle_devices(const list_schedule& present) const {
    std::vector<bool> idle(network_->devices());
    for (std::size_t device = 0; is_allowed() && device < idle.size(); ++device)
      idle[device] = prefetcher_->is_able(device);
    for (const list_schedule::entry& each : present.entries) {
      if (each.processor != task_network::nowhere) idle[network_->processors[each.processor].device] = false;
    }
    return idle;
  }

  void aim(const list_schedule& present, const deferred_schedule& later, const device_probes& probes) {
    if (!context_->split_tasks.empty() || network_->residents.empty()) return;
    std::vector<std::vector<claim>> claims(network_->devices());
    for (std::size_t device = 0; is_allowed() && device < claims.size(); ++device) {
      std::vector<std::uint32_t> tasks = present.tasks_on(*network_, device);
      const bool is_idle = tasks.empty();
      // After the first epoch, a peer has whatever rows it lacks.
      if (network_->is_fed_by_peers(device) && (is_idle || context_->learnt().epochs > 0)) continue;
      if (is_idle) tasks = tasks_to_come(device, later, probes);
      for (const std::uint32_t resident : network_->constants_of(tasks, device)) {
        // An idle device also claims what it has, or that would be forgotten.
        if (!is_idle && !network_->lacks_constant(resident, device)) continue;
        const auto& [buffer, rows] = builder_->rows_of(resident);
        claims[device].push_back({buffer, rows});
      }
    }
    prefetcher_->aim_at(std::move(claims));
    loading_devices_ = prefetcher_->loading_devices();
  }

 private:
  /// Split tasks, and other runs, may need the links that the schedule leaves idle.
  [[nodiscard]] bool is_allowed() const {
    return context_->rules().retune && context_->split_tasks.empty() && !context_->table().knows_backlogs;
  }

  [[nodiscard]] std::vector<std::uint32_t> tasks_to_come(std::size_t device, const deferred_schedule& later,
                                                         const device_probes& probes) const {
    std::vector<std::uint32_t> tasks;
    if (later.best() != nullptr) tasks = later.best()->tasks_on(*network_, device);
    const bool is_repeated = context_->learnt().epochs > 0 || context_->learnt().future.is_known();
    if (!is_repeated || builder_->durations().is_timed_on(device)) return tasks;
    if (const std::optional<probe> first = probes.cheapest_on(device))
      tasks.insert(tasks.begin(), static_cast<std::uint32_t>(first->rank));
    return tasks;
  }

  const schedule_context* context_;
  const task_network* network_;
  const network_builder* builder_;
  prefetcher* prefetcher_;
  std::size_t loading_devices_ = 0;  // As of the last aim().
};

}  // namespace yoke::detail
