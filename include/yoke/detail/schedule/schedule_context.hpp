#pragma once

#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/schedule/graph_layout.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>
#include <yoke/detail/schedule/model/task_model.hpp>
#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/schedule/strategy.hpp>
#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What a task has done in the present epoch, or between epochs in the last.
struct task_record {
  std::size_t passes = 1;
  double thread_seconds = 0;  ///< In its latest pass, summed over its items and their threads.
  double opened_at = 0;       ///< This and the next are of a split task's latest pass.
  double span = 0;
};

/// Where and when the dynamic path last began a task.
struct task_start {
  std::size_t sequence = 0;  ///< Greater than that of any task which it waited for.
  std::size_t device = 0;    ///< This and the next are of an unsplit task.
  std::size_t lane = 0;
};

/// One graph on some devices, with what has been learnt about it. Nothing can be changed through a const reference,
/// which is all that a policy gets.
class schedule_context {
 public:
  const strategy& chosen;
  const task_graph& graph;
  graph_layout layout;
  std::vector<std::size_t> split_tasks;
  std::vector<std::size_t> namesakes;  ///< By split task: the last before it with its name, size and body, or no_task.
  std::vector<task_record> records;
  std::vector<task_start> starts;
  std::size_t tasks_started = 0;
  /// Counts the times that the dynamic path has found a better number of streams, or tried another device for an
  /// unsplit task.
  std::size_t explorations = 0;
  /// The shares are for replay, in which no item waits for the dispatcher.
  bool is_replaying = false;
  /// By buffer: the host rewrites it before every epoch.
  std::vector<bool> fresh;
  /// By buffer: split tasks only read it, the host has it, and nothing has changed it since the last epoch.
  std::vector<bool> constant;
  /// By device: it can upload such rows while others compute.
  std::vector<bool> may_prefetch;
  /// By task: it has not been timed, and may take no more than a trial allows.
  std::vector<bool> on_trial;
  /// The epoch that is forecast for the present shares. Zero before the first plan.
  double epoch_seconds = 0;
  /// The last epoch needed next to no stealing.
  bool settled = false;
  /// The run may be asked to stop.
  bool stoppable = false;
  /// It has been. Items in flight read this.
  std::atomic<bool> stopped = false;

  /// Summed over the finished epochs.
  double seconds_run = 0;

  schedule_context(device_table& devices, const strategy& policy, const task_graph& compiled,
                   const unsupported_reason_finder& unsupported_reason, graph_models& so_far)
      : chosen(policy),
        graph(compiled),
        layout(graph, devices, unsupported_reason),
        namesakes(graph.tasks.size(), no_task),
        records(graph.tasks.size()),
        starts(graph.tasks.size()),
        fresh(graph.buffers.size()),
        constant(graph.buffers.size()),
        may_prefetch(devices.devices.size()),
        on_trial(graph.tasks.size()),
        table_(&devices),
        learnt_(&so_far),
        models_(graph.tasks.size()),
        lent_bytes_(devices.devices.size()) {
    for (const planned_buffer& each : graph.buffers) {
      if (const extent* const lent = each.data->lent_extent())
        lent_bytes_[lent->at->device] += each.data->bytes_of(lent->window);
    }
    std::map<std::tuple<std::string_view, std::size_t, launcher>, std::size_t> latest;
    for (std::size_t id = 0; id < models_.size(); ++id) {
      if (!job(id).split) continue;
      models_[id] = so_far.model(graph.tasks[id].origin);
      if (job(id).size > 0) split_tasks.push_back(id);
      namesakes[id] =
          std::exchange(latest.try_emplace({job(id).name, job(id).size, job(id).on_host}, no_task).first->second, id);
    }
  }

  [[nodiscard]] const device_table& table() const { return *table_; }
  [[nodiscard]] device_table& table() { return *table_; }
  [[nodiscard]] const device_state& device(std::size_t number) const { return table_->devices[number]; }
  [[nodiscard]] device_state& device(std::size_t number) { return table_->devices[number]; }
  [[nodiscard]] const graph_models& learnt() const { return *learnt_; }
  [[nodiscard]] graph_models& learnt() { return *learnt_; }
  /// Of a split task.
  [[nodiscard]] const task_model& model(std::size_t id) const { return *models_[id]; }
  [[nodiscard]] task_model& model(std::size_t id) { return *models_[id]; }

  /// Those rows are back in the user's memory after each run.
  [[nodiscard]] bool borrows_gpu_memory() const { return std::ranges::max(lent_bytes_) > 0; }
  /// Of the buffers that are in the user's own memory there, and so outside the budget.
  [[nodiscard]] std::size_t lent_bytes(std::size_t device) const { return lent_bytes_[device]; }
  /// Its budget, with those.
  [[nodiscard]] double capacity(std::size_t number) const {
    const device_state& state = table_->devices[number];
    return state.has_memory() ? static_cast<double>(state.traits.memory->budget() + lent_bytes_[number]) : forever;
  }

  [[nodiscard]] const policy_rules& rules() const { return chosen.rules; }
  [[nodiscard]] std::size_t devices() const { return table_->devices.size(); }
  [[nodiscard]] const task& job(std::size_t id) const { return *graph.tasks[id].job; }
  [[nodiscard]] const task_group& group(std::size_t id) const { return layout.groups[layout.group_of[id]]; }

  [[nodiscard]] placement present_shares() const {
    placement present;
    for (const task_group& each : layout.groups) present.shares.push_back(each.shares);
    return present;
  }

  /// Whether a stop may leave some indices of an item there unrun. Its rows count as written from its issue, so they
  /// must hold their old values until then, and no item may be queued behind it that needs its results.
  [[nodiscard]] bool may_cut_short(std::size_t device) const {
    return stoppable && table_->devices[device].traits.stops_mid_item;
  }

  /// Whether a replay on that many GPUs leaves to the host the joins and merges that no GPU needs. A GPU would collect
  /// their parts one after another, and the host, if it waits for each epoch anyway, gets them side by side.
  [[nodiscard]] bool gathers_on_host(std::size_t gpus) const {
    return gpus >= tuning::replay::fewest_gpus_to_gather && !learnt_->future.is_known();
  }

  /// Beside shorter kernels, a replay's small copies stay on the kernels' stream.
  [[nodiscard]] double shortest_hiding_kernel(std::size_t device) const {
    return table_->copies.has_peers(device) ? tuning::replay::shortest_hiding_kernel_of_peers
                                            : tuning::replay::shortest_hiding_kernel;
  }

  /// What a batch of a split task would take just now.
  [[nodiscard]] double compute_seconds(std::size_t id, std::size_t device, range indices) const {
    const task_model& costs = model(id);
    return costs.on[device].fixed() + costs.rate_now(*table_, device) * costs.map.work(indices);
  }

  /// Whether a device is taken to have the columns, or the named rows, that some indices read through an access. No
  /// extent shows those, but a share that has run keeps them while the buffer and the names do not change.
  [[nodiscard]] bool keeps_packed(std::size_t id, std::size_t position, std::size_t device, range indices) const {
    if (!job(id).accesses[position].map.is_packed() || !job(id).split || seconds_run == 0) return false;
    const access& packed = job(id).accesses[position];
    for (std::size_t i = 0; i < job(id).accesses.size(); ++i) {
      const bool matters =
          i == position || (packed.map.names && job(id).accesses[i].buffer == packed.map.names->source());
      const std::size_t buffer = graph.tasks[id].buffers[i];
      if (matters && (graph.buffers[buffer].written || fresh[buffer])) return false;
    }
    return fetches_as_share(id, device, indices);
  }

  /// What it would take to bring a device the inputs of some indices.
  [[nodiscard]] double fetch_seconds(std::size_t id, std::size_t device, range indices) const {
    if (!table_->has_device_memory) return 0;
    const task& reader = job(id);
    double seconds = 0;
    for (std::size_t i = 0; i < reader.accesses.size(); ++i) {
      const access& through = reader.accesses[i];
      if (!through.reads() || through.mode == access_mode::value || keeps_packed(id, i, device, indices)) continue;
      seconds += table_->fetch_seconds(device, reader, through, indices);
    }
    return seconds;
  }

  /// The part of that which is not an investment. Rows that a device keeps writing have to reach their home once, so
  /// sparing it the copy only puts it off. So do constant rows, once timings have decided the shares.
  [[nodiscard]] double avoidable_fetch_seconds(std::size_t id, std::size_t device, range indices) const {
    const task& reader = job(id);
    double seconds = 0;
    for (std::size_t i = 0; i < reader.accesses.size(); ++i) {
      const access& through = reader.accesses[i];
      if (!through.reads() || through.mode == access_mode::value || keeps_packed(id, i, device, indices)) continue;
      const range window = reader.window(through, indices);
      const device_state& state = table_->devices[device];
      const replica* at = through.buffer->find_replica(state.traits.memory.get());
      const bool at_home = !state.has_memory() || (at != nullptr && contains(at->home, window));
      if (!at_home || through.map.is_packed() || !must_reach_home(graph.tasks[id].buffers[i]))
        seconds += table_->fetch_seconds(device, reader, through, indices);
    }
    return seconds;
  }

  /// Whether the named rows and the columns of some indices are fetched for all of the device's share at once, and so
  /// need working out only once.
  [[nodiscard]] bool fetches_as_share(std::size_t id, std::size_t device, range indices) const {
    const range share = group(id).shares[device];
    if (on_trial[id] || rules().shared_queue || !contains(share, indices)) return false;
    // A share that writes columns may take their whole buffer. No smaller item needs less of that, nor of its like.
    const bool writes_columns = std::ranges::any_of(
        job(id).accesses, [](const access& through) { return through.map.is_transposed() && through.writes(); });
    std::size_t bytes = 0;
    for (const access& through : job(id).accesses) {
      if (writes_columns ? through.map.same_for_all() : through.map.is_transposed())
        bytes += job(id).window_bytes(through, share);
    }
    const device_state& state = table_->devices[device];
    return !state.has_memory() ||
           static_cast<double>(bytes) <= tuning::packing::columns_of_spare * static_cast<double>(state.spare_bytes);
  }

  /// The bytes that an item needs outside the device's homes.
  [[nodiscard]] std::size_t guest_bytes(std::size_t id, std::size_t device, range indices) const {
    const device_memory* memory = table_->devices[device].traits.memory.get();
    std::size_t bytes = 0;
    for (const access& through : job(id).accesses) {
      if (through.map.is_transposed() && (through.writes() || !fetches_as_share(id, device, indices)))
        bytes += job(id).window_bytes(through, indices);
      if (through.map.same_for_all()) continue;  // No smaller item would need less.
      const replica* at = through.mode == access_mode::accumulate ? nullptr : through.buffer->find_replica(memory);
      const range window = job(id).window(through, indices);
      if (at == nullptr || !contains(at->home, window)) bytes += through.buffer->bytes_of(window);
    }
    return bytes;
  }

  [[nodiscard]] bool must_reach_home(std::size_t position) const {
    const planned_buffer& buffer = graph.buffers[position];
    return !fresh[position] && !buffer.written_unsplit && (buffer.written || epoch_seconds > 0);
  }

  /// Whether the next epoch will read what the split tasks of this one write to a buffer.
  [[nodiscard]] bool carried_over(std::size_t position) const {
    const planned_buffer& buffer = graph.buffers[position];
    return buffer.written && buffer.live_in && !fresh[position] && !buffer.written_unsplit;
  }

  /// Computing and copying together.
  [[nodiscard]] double combined_seconds(std::size_t device, double compute, double copy) const {
    return table_->devices[device].traits.copies_overlap ? std::max(compute, copy) : compute + copy;
  }

  /// `size` indices of `available`, and the rest too if that is only a part of a grain.
  [[nodiscard]] range with_remainder(std::size_t id, range available, std::size_t size) const {
    const bool takes_all = size >= available.size() || available.size() - size < group(id).grain;
    return takes_all ? available : range{available.begin, available.begin + size};
  }

  [[nodiscard]] std::size_t under_watchdog(std::size_t id, std::size_t device, range available) const {
    const double limit = table_->devices[device].traits.max_item_seconds;
    const task_model& costs = model(id);
    if (is_forever(limit)) return available.size();
    if (!costs.on[device].has_rate()) return std::max<std::size_t>(costs.on[device].largest * tuning::batch::growth, 1);
    return costs.map.indices_for(available, limit / 2 / costs.rate_now(table(), device));
  }

  /// The front of `left`, with its part of the work when that many lanes share it.
  [[nodiscard]] range lane_part(std::size_t id, range left, std::size_t lanes) const {
    if (lanes == 1) return left;
    const cost_map& map = model(id).map;
    const std::size_t grain = group(id).grain;
    const std::size_t size = map.indices_for(left, map.work(left) / static_cast<double>(lanes));
    const std::size_t most = (left.size() / grain - (lanes - 1)) * grain;
    return {left.begin, left.begin + std::clamp(round_down(size + grain / 2, grain), grain, most)};
  }

  /// It has so few grains that one shows its rate, and a few could stall a slow device.
  [[nodiscard]] bool is_coarse(std::size_t id) const {
    return job(id).size / group(id).grain <= tuning::task_model::coarse_grains * table_->listed();
  }

  /// The indices in a batch while nothing is known.
  [[nodiscard]] std::size_t first_size(std::size_t id) const {
    const std::size_t grain = group(id).grain;
    return std::max(round_down(job(id).size / (tuning::batch::first_divisor * table_->listed()), grain),
                    tuning::batch::fewest_first_grains * grain);
  }

  /// A shorter batch spends too much of its time on its own overhead, or ends before the next can be queued.
  [[nodiscard]] double shortest_batch(std::size_t id, std::size_t device) const {
    const task_cost& cost = model(id).on[device];
    const auto streams = static_cast<double>(cost.streams.streams());
    return std::max({tuning::batch::fixed_costs * cost.fixed() * std::sqrt(streams),
                     tuning::batch::latencies * table_->devices[device].latency, tuning::batch::least_seconds});
  }

 private:
  device_table* table_;
  graph_models* learnt_;
  std::vector<task_model*> models_;
  std::vector<std::size_t> lent_bytes_;
};

}  // namespace yoke::detail
