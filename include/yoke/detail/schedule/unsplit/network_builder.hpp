#pragma once

#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/unsplit/believed_durations.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Describes a graph's unsplit tasks, and the devices, as the numbers that a search for a schedule needs.
class network_builder {
 public:
  network_builder(const schedule_context& context, task_network& network) : context_(&context), network_(&network) {}

  /// What does not change.
  void build() {
    network_->period = context_->graph.period();
    list_processors();
    list_edges();
    if (context_->table().has_device_memory) list_residents();
  }

  [[nodiscard]] const believed_durations& durations() const { return durations_; }

  /// What has been learnt, and where the rows are now. `epoch_seconds` is the shortest so far.
  void estimate(double epoch_seconds) {
    durations_.refresh(*network_);
    estimate_links();
    estimate_budgets();
    const std::size_t devices = context_->devices();
    network_->seconds = durations_.all();
    double least_work = 0;
    for (std::size_t rank = 0; rank < network_->tasks(); ++rank) {
      const std::size_t id = context_->graph.order[rank];
      for (std::size_t device = 0; device < devices; ++device) {
        float& seconds = network_->seconds[rank * devices + device];
        if (!network_->placed[rank]) {
          seconds = static_cast<float>(steady_span(id));
        } else {
          seconds = context_->layout.allowed[id][device] ? seconds + static_cast<float>(entry_seconds(id, device))
                                                         : task_network::cannot;
        }
      }
      least_work += std::ranges::min(network_->seconds_of(rank));
    }
    for (std::size_t cell = 0; cell < network_->fetch_seconds.size(); ++cell) {
      const auto& [buffer, rows] = resident_rows_[cell / devices];
      network_->residents[cell / devices].is_constant =
          context_->constant[buffer] && !wraps(rows, context_->graph.buffers[buffer].data->rows());
      const bool stays = !comes_every_epoch(buffer);
      network_->fetch_seconds[cell] = stays ? static_cast<float>(context_->table().fetch_seconds(
                                                  cell % devices, *context_->graph.buffers[buffer].data, rows))
                                            : 0;
    }
    const epochs_ahead ahead =
        context_->learnt().future.ahead(std::max(std::min(epoch_seconds, least_work), context_->epoch_seconds));
    const bool is_known = context_->learnt().future.is_known();
    network_->epochs = is_known ? ahead.sure : std::min(ahead.expected, tuning::horizon::most_times_sure * ahead.sure);
    // A backlog passes, so moving away from one has to pay at once.
    if (context_->table().knows_backlogs && context_->learnt().epochs > 0) network_->epochs = 1;
    spread_margins();
    value_tries(tuning::durations::paying_part * context_->learnt().future.ahead(epoch_seconds).expected);
  }

  /// With their buffer.
  [[nodiscard]] const std::pair<std::size_t, range>& rows_of(std::size_t resident) const {
    return resident_rows_[resident];
  }

 private:
  [[nodiscard]] bool is_placed(std::size_t id) const { return !context_->job(id).split && context_->job(id).size > 0; }
  [[nodiscard]] std::size_t rank_of(std::size_t id) const { return context_->graph.tasks[id].rank; }
  [[nodiscard]] bool comes_every_epoch(std::size_t buffer) const {
    return context_->fresh[buffer] || is_written_split_[buffer];
  }

  void list_processors() {
    bool caller_found = false;
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      const device_state& state = context_->device(device);
      for (std::size_t lane = 0; lane < state.traits.task_lanes; ++lane)
        network_->processors.push_back({device, lane, 0, !state.has_memory() && !std::exchange(caller_found, true)});
    }
    network_->into.resize(context_->devices());
    network_->out_of.resize(context_->devices());
  }

  /// The network numbers the tasks by rank.
  void list_edges() {
    const task_graph& graph = context_->graph;
    for (const std::size_t id : graph.order) {
      network_->placed.push_back(is_placed(id));
      network_->first_input.push_back(network_->first_input.back() + graph.tasks[id].waits +
                                      graph.tasks[id].inputs.size());
    }
    network_->inputs.resize(network_->first_input.back());
    std::vector<std::size_t> next = network_->first_input;
    const auto add = [&](std::size_t earlier, std::size_t later, std::size_t bytes) {
      network_->inputs[next[rank_of(later)]++] = {static_cast<std::uint32_t>(rank_of(earlier)),
                                                  static_cast<float>(bytes)};
    };
    for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
      graph.for_each_successor(id, [&](std::size_t later) { add(id, later, 0); });
      for (const data_edge& edge : graph.tasks[id].inputs) add(edge.earlier, id, edge.bytes);
    }
  }

  void list_residents() {
    const task_graph& graph = context_->graph;
    is_written_split_.resize(graph.buffers.size());
    std::map<std::tuple<std::size_t, std::size_t, std::size_t>, std::uint32_t> numbers;
    for (const std::size_t id : graph.order) {
      const planned_task& planned = graph.tasks[id];
      for (std::size_t i = 0; i < planned.buffers.size(); ++i) {
        const access& through = planned.job->accesses[i];
        if (planned.job->split && through.writes()) is_written_split_[planned.buffers[i]] = true;
        if (!is_placed(id) || through.mode == access_mode::value) continue;
        const range rows = planned.job->window(through, {0, 1});
        const auto [known, is_new] = numbers.try_emplace({planned.buffers[i], rows.begin, rows.end}, numbers.size());
        if (is_new) {
          network_->residents.push_back({static_cast<float>(through.buffer->bytes_of(rows))});
          resident_rows_.emplace_back(planned.buffers[i], rows);
          readers_.push_back(0);
        }
        if (through.writes()) network_->residents[known->second].last_writer = static_cast<std::uint32_t>(planned.rank);
        network_->uses.push_back({known->second, std::ranges::count(planned.live_in, i) > 0});
        readers_[known->second] += network_->uses.back().is_from_before ? 1 : 0;
      }
      network_->first_use.push_back(network_->uses.size());
    }
    network_->fetch_seconds.resize(network_->residents.size() * context_->devices());
  }

  /// The first epochs of a split task are lengthened by its copies, and its models are not. Before them, it is
  /// taken to stream its rows.
  [[nodiscard]] double steady_span(std::size_t id) const {
    const double span = context_->records[id].span;
    const task& job = context_->job(id);
    if (!job.split || !context_->table().has_device_memory) return span;
    if (span == 0)
      return static_cast<double>(footprint_bytes(job, job.indices())) / tuning::forecast::guessed_bytes_per_second;
    const split& shares = context_->group(id).shares;
    double longest = 0;
    for (std::size_t device = 0; device < shares.size(); ++device) {
      if (shares[device].empty()) continue;
      const double seconds = context_->compute_seconds(id, device, shares[device]);
      longest = std::max(longest, seconds + context_->device(device).latency);
    }
    return std::min(span, longest);
  }

  [[nodiscard]] double split_seconds(std::size_t device) const {
    double seconds = 0;
    for (const std::size_t id : context_->split_tasks) {
      const range share = context_->group(id).shares[device];
      if (!share.empty())
        seconds += static_cast<double>(context_->records[id].passes) * context_->compute_seconds(id, device, share);
    }
    return seconds;
  }

  /// Tasks that read the same rows share their move.
  [[nodiscard]] double move_seconds(std::size_t rank, std::size_t device) const {
    double seconds = 0;
    for (const task_network::use& each : network_->uses_of(rank)) {
      if (each.is_from_before)
        seconds += network_->fetch_seconds[each.resident * network_->devices() + device] / readers_[each.resident];
    }
    return seconds;
  }

  /// Only one epoch runs on a guess. So where the copies that a device saves are worth its margin, that counts once, as
  /// they do.
  void spread_margins() {
    const std::size_t devices = context_->devices();
    for (std::size_t rank = 0; rank < network_->tasks(); ++rank) {
      if (!network_->placed[rank] || durations_.is_timed(rank)) continue;
      const std::span<float> seconds = std::span(network_->seconds).subspan(rank * devices, devices);
      const auto fastest = static_cast<std::size_t>(std::ranges::min_element(seconds) - seconds.begin());
      for (std::size_t device = 0; device < devices; ++device) {
        const double margin = durations_.margin(rank, device);
        if (margin == 0 || seconds[device] == task_network::cannot) continue;
        if (move_seconds(rank, fastest) - move_seconds(rank, device) > margin)
          seconds[device] -= static_cast<float>(margin * (1 - 1 / network_->epochs));
      }
    }
  }

  /// Turns what each try may save in an epoch into what it may cost in this one. It has to repay its move first.
  /// A device with no timing at all is left to a probe, which moves one task.
  void value_tries(double paying_epochs) {
    const std::size_t devices = context_->devices();
    for (std::size_t cell = 0; cell < network_->values.size(); ++cell) {
      if (!durations_.is_timed_on(cell % devices)) network_->values[cell] = 0;
      const double saving = network_->values[cell];
      if (saving == 0) continue;
      const double move = move_seconds(cell / devices, cell % devices);
      const double part_left = std::max(1 - move / (saving * std::min(paying_epochs, network_->epochs)), 0.0);
      network_->values[cell] =
          static_cast<float>(part_left * saving * std::min(paying_epochs, tuning::durations::most_paying_epochs));
    }
  }

  /// For rows that pass between the task and the shares of a split one.
  [[nodiscard]] double exchange_seconds(std::size_t split_task, std::size_t device, double bytes) const {
    const task_group& group = context_->group(split_task);
    double seconds = 0;
    for (std::size_t other = 0; other < group.shares.size(); ++other) {
      const double part = static_cast<double>(group.shares[other].size()) / static_cast<double>(group.size);
      if (other != device) seconds += context_->table().copy_seconds(other, device, part * bytes);
    }
    return seconds;
  }

  /// For the rows that travel in every epoch, and are no other unsplit task's.
  [[nodiscard]] double entry_seconds(std::size_t id, std::size_t device) const {
    if (!context_->table().has_device_memory) return 0;
    const planned_task& planned = context_->graph.tasks[id];
    double seconds = 0;
    for (const std::size_t i : planned.live_in) {
      const access& through = planned.job->accesses[i];
      if (through.mode != access_mode::value && comes_every_epoch(planned.buffers[i]))
        seconds += context_->table().fetch_seconds(device, *through.buffer, planned.job->window(through, {0, 1}));
    }
    for (const data_edge& edge : planned.inputs) {
      if (context_->job(edge.earlier).split)
        seconds += exchange_seconds(edge.earlier, device, static_cast<double>(edge.bytes));
    }
    for (const std::size_t later : planned.opened_by_end) {
      if (!context_->job(later).split) continue;
      for (const data_edge& edge : context_->graph.tasks[later].inputs) {
        if (edge.earlier == id) seconds += exchange_seconds(later, device, static_cast<double>(edge.bytes));
      }
    }
    return seconds;
  }

  /// What the shares of the split tasks leave.
  void estimate_budgets() {
    network_->budgets.clear();
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      const device_state& each = context_->device(device);
      const std::size_t bytes =
          context_->split_tasks.empty() && each.has_memory() ? each.traits.memory->budget() : each.spare_bytes;
      network_->budgets.push_back(each.has_memory() ? static_cast<double>(bytes + context_->lent_bytes(device))
                                                    : forever);
    }
  }

  void estimate_links() {
    constexpr double many_bytes = device_state::many_bytes;
    const device_table& table = context_->table();
    std::vector<std::size_t> linked;
    for (processor& each : network_->processors) {
      const device_state& state = context_->device(each.device);
      // The GPUs of a host are alike in this, and their few samples are not.
      const bool is_timed = state.latency_samples > 0 && !state.traits.has_streams();
      const double latency = is_timed ? state.latency : tuning::forecast::usual_latency;
      each.wake_seconds = state.traits.queues_ahead ? latency : tuning::placement::wake_seconds;
      each.backlog = state.backlog;
      each.split_seconds =
          state.traits.has_streams() && !context_->graph.is_unrolled() ? split_seconds(each.device) : 0;
      network_->into[each.device] = {state.upload_seconds(1), state.upload_seconds_per_byte()};
      network_->out_of[each.device] = {state.download_seconds(1), state.download_seconds_per_byte()};
      if (state.has_memory()) linked.push_back(each.device);
    }
    const auto is_peer = [&](std::size_t device) {
      return device == linked[0] || table.copies.are_peers(linked[0], device);
    };
    if (linked.size() > 1 && std::ranges::all_of(linked, is_peer)) {
      network_->between_peers = {table.copy_seconds(linked[0], linked[1], 1),
                                 table.copy_seconds(linked[0], linked[1], many_bytes) / many_bytes};
    }
  }

  const schedule_context* context_;
  task_network* network_;
  believed_durations durations_{*context_};
  std::vector<std::pair<std::size_t, range>> resident_rows_;  // With their buffers.
  std::vector<double> readers_;         // By resident: the tasks that read it from before the epoch.
  std::vector<bool> is_written_split_;  // By buffer.
};

}  // namespace yoke::detail
