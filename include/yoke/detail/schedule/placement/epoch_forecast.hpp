#pragma once

#include <yoke/detail/schedule/model/cost_estimates.hpp>
#include <yoke/detail/schedule/placement/link_queues.hpp>
#include <yoke/detail/schedule/placement/needed_replicas.hpp>
#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/schedule/placement/row_ledger.hpp>
#include <yoke/detail/schedule/placement/share_costs.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

/// What the forecast takes as given.
struct forecast_inputs {
  std::vector<std::size_t> unsplit_devices;  ///< By task.
  std::vector<bool> is_issued;               ///< By task, in the epoch under way. Empty between epochs.
  bool is_replayed = false;
  bool waits_each_epoch = false;  ///< The caller does, so no epoch is queued behind another.
};

/// Prices a placement that has not run. It walks the tasks in order, as lowering would, with a clock for each device
/// and link in place of commands: once from the memories as they are, and once more for an epoch like all that follow.
class epoch_forecast {
 public:
  forecast_inputs given;

  epoch_forecast(const schedule_context& context, const cost_estimates& estimates, const share_costs& costs)
      : context_(&context),
        estimates_(&estimates),
        costs_(&costs),
        queues_(context),
        windows_(context.devices()),
        overflow_(context.devices()),
        gates_(context.graph.tasks.size()),
        replicas_(context) {}

  /// Before forecasts, whenever the memories may have changed.
  void read_memories() { memories_.read_memories(*context_); }
  [[nodiscard]] const row_ledger& memories() const { return memories_; }

  /// Ever. A measure of its cost.
  [[nodiscard]] std::size_t items_walked() const { return items_walked_; }

  /// For a placement that has just been forecast. It still counts, since the count also stands for finding its borders.
  [[nodiscard]] placement_forecast reuse(const placement_forecast& known) {
    items_walked_ += known.items;
    return known;
  }

  [[nodiscard]] placement_forecast of(const placement& tried) {
    const std::size_t walked_before = items_walked_;
    begin(tried);
    const bool has_begun = std::ranges::count(given.is_issued, true) > 0;
    double first = has_begun ? walk(given.is_issued) : 0;
    double copying = has_begun ? queues_.byte_seconds() : 0;
    first += walk({});
    copying += queues_.byte_seconds();
    const double steady = walk({}, queues_.is_replayed() && !given.waits_each_epoch && cpus_ == 0);
    const double unsettled = has_begun ? steady * (1 + part_left_) : steady;
    double rehoming = 0;
    for (std::size_t each = 0; each < context_->devices(); ++each)
      rehoming = std::max(rehoming, costs_->rehoming_seconds(tried, each));
    const double exposed = tuning::forecast::exposed_part_of_move *
                           (copying - queues_.byte_seconds() * unsettled / std::max(steady, 1e-12));
    const epoch_times times{steady, std::max({first - unsettled, exposed, 0.0}) + rehoming + return_seconds(),
                            gpus_.size() + cpus_ > 1 ? waits_ + 1 : 0, queues_.byte_seconds()};
    return {times, exchanges_, constant_seconds_, items_walked_ - walked_before};
  }

 private:
  /// When a task's stated predecessors end.
  struct gate {
    double opens = 0;
    std::size_t device = no_task;  // Of the last to end.
  };

  [[nodiscard]] const device_state& device(std::size_t number) const { return context_->device(number); }

  void begin(const placement& tried) {
    tried_ = &tried;
    rows_ = memories_;
    gpus_.clear();
    bool is_replayed = given.is_replayed;
    cpus_ = 0;
    constant_seconds_.assign(context_->devices(), 0);
    for (std::size_t each = 0; each < context_->devices(); ++each) {
      overflow_[each] = costs_->overflow(tried, each);
      is_replayed = is_replayed && overflow_[each] == 1;
      if (!tried.uses(each)) continue;
      if (device(each).traits.has_streams()) {
        gpus_.push_back(each);
      } else {
        ++cpus_;
      }
    }
    queues_.set_replayed(is_replayed);
    replicates_ = is_replayed && cpus_ == 0 && !gpus_.empty() &&
                  (replicas_.find(tried, gpus_) || !context_->gathers_on_host(gpus_.size()));
    hides_halos_.clear();
    for (const task_group& group : context_->layout.groups) {
      list_items(group.tasks.front());
      double seconds = 0;
      for (const std::size_t id : group.tasks) {
        seconds += (fixed_seconds(id, items_.front()) + work_seconds(id, items_.front())) /
                   std::max(estimates_->passes(id), 1.0);
      }
      hides_halos_.push_back(seconds >= static_cast<double>(group.tasks.size()) *
                                            context_->shortest_hiding_kernel(items_.front().device));
    }
  }

  /// After a walk: to bring back to borrowed GPU memory the rows that other devices have written.
  [[nodiscard]] double return_seconds() const {
    double seconds = 0;
    for (std::size_t buffer = 0; context_->borrows_gpu_memory() && buffer < context_->graph.buffers.size(); ++buffer) {
      const storage& data = *context_->graph.buffers[buffer].data;
      if (data.lent_extent() == nullptr || !context_->graph.buffers[buffer].written) continue;
      const std::size_t home = data.lent_extent()->at->device;
      for (std::size_t other = 0; other < context_->devices(); ++other) {
        const auto bytes = static_cast<double>(data.bytes_of(rows_.at(buffer, other).unsaved));
        if (other != home) seconds += context_->table().copy_seconds(other, home, bytes);
      }
    }
    return seconds;
  }

  /// An epoch that `follows_on` is queued behind the last, so its first halos travel while that one ends.
  double walk(const std::vector<bool>& skipped, bool follows_on = false) {
    ends_.clear();
    for (std::size_t each = 0; follows_on && each < context_->devices(); ++each) ends_.push_back(queues_.free_at(each));
    rows_.begin_epoch(context_->fresh, ends_);
    queues_.begin_epoch(follows_on);
    std::ranges::fill(gates_, gate{});
    exchanges_.assign(context_->layout.groups.size(), {});
    waits_ = 0;
    double all_work = 0;
    double work_left = 0;
    for (const std::size_t id : context_->graph.order) {
      const double work = context_->job(id).split && context_->job(id).size > 0 ? costs_->work_seconds(id, 0) : 0;
      all_work += work;
      const bool runs = context_->job(id).size > 0 && estimates_->passes(id) > 0 && (skipped.empty() || !skipped[id]);
      work_left += runs ? work : 0;
      const gate end = runs ? add_task(id) : gates_[id];
      for (const std::size_t next : context_->graph.tasks[id].opened_by_end) {
        if (end.opens > gates_[next].opens) gates_[next] = end;
      }
    }
    if (!skipped.empty()) part_left_ = all_work > 0 ? work_left / all_work : 0;
    return queues_.end_epoch(given.waits_each_epoch || cpus_ > 0);
  }

  /// Fills in items_. Returns whether they are replicas of one.
  bool list_items(std::size_t id) {
    const task& job = context_->job(id);
    items_.clear();
    if (job.split) {
      const split& shares = tried_->shares[context_->layout.group_of[id]];
      for (std::size_t each = 0; each < shares.size(); ++each) {
        if (!shares[each].empty()) items_.push_back({each, shares[each]});
      }
      return false;
    }
    if (job.is_replicable && replicates_) {
      for (const std::size_t gpu : gpus_) {
        if (replicas_.is_needed(id, gpu)) items_.push_back({gpu, {0, 1}});
      }
      if (items_.empty()) items_.push_back({gpus_.front(), {0, 1}});
      return true;
    }
    items_.push_back({given.unsplit_devices[id], {0, 1}});
    return false;
  }

  gate add_task(std::size_t id) {
    const bool is_replicated = list_items(id);
    items_walked_ += items_.size();
    const double passes = estimates_->passes(id);
    for (const item& each : items_) {
      list_reads(id, each, is_replicated);
      if (context_->job(id).merges) list_sums(id, each.device, is_replicated);
    }
    queues_.carry_out_copies();
    gate last;
    for (item& each : items_) {
      const gate& before = gates_[id];
      const bool is_gated = before.device != no_task && !is_replicated;
      const double opens = is_gated ? before.opens + passes * queues_.gate_seconds(before.device, each.device) : 0;
      each.times = queues_.run(each.device, opens, fixed_seconds(id, each), work_seconds(id, each));
      if (each.times.end > last.opens) last = {each.times.end, each.device};
    }
    note_writes(id, is_replicated);
    return is_replicated ? gate{} : last;
  }

  struct item {
    std::size_t device = 0;
    range indices;
    link_queues::item_times times = {};
  };

  [[nodiscard]] double fixed_seconds(std::size_t id, const item& each) const {
    if (context_->job(id).split) return costs_->fixed_seconds(id, each.device) * overflow_[each.device];
    if (context_->job(id).is_fusible && replicates_ && gpus_.size() == 1) return 0;
    const double known = context_->learnt().durations().seconds(context_->graph.tasks[id].origin, each.device);
    return estimates_->passes(id) *
           std::max(known, device(each.device).traits.has_streams() ? device(each.device).fixed_seconds() : 0);
  }

  [[nodiscard]] double work_seconds(std::size_t id, const item& each) const {
    const task& job = context_->job(id);
    if (!job.split) return 0;
    const cost_map& map = context_->model(id).map;
    return costs_->work_seconds(id, each.device) * map.work(each.indices) / map.work(job.indices()) *
           overflow_[each.device];
  }

  [[nodiscard]] static bool reads_whole(const task& job, const access& through) {
    return through.map.same_for_all() || !job.split || 2 * through.map.reach >= through.buffer->rows();
  }

  /// Written columns go back to whoever holds their rows, unless one device writes all of them and has room for that.
  [[nodiscard]] bool returns_columns(const task& job, const access& through) const {
    if (!job.split || !through.map.is_transposed() || !through.writes()) return false;
    const auto bytes = static_cast<double>(through.buffer->bytes_of(through.buffer->all()));
    return items_.front().indices.size() < through.buffer->columns() ||
           bytes > tuning::packing::columns_of_spare * context_->capacity(items_.front().device);
  }

  /// Only the present share's columns or named rows are kept. Any other's would be packed anew.
  [[nodiscard]] bool is_already_packed(std::size_t id, std::size_t position, const item& reader) const {
    return context_->keeps_packed(id, position, reader.device, reader.indices) &&
           context_->group(id).shares[reader.device] == reader.indices;
  }

  void list_reads(std::size_t id, const item& reader, bool is_urgent) {
    const task& job = context_->job(id);
    exchange_load load;
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      // Columns come even to be overwritten.
      const bool needs_rows = job.accesses[i].reads() || job.accesses[i].map.is_transposed();
      if (needs_rows && !is_already_packed(id, i, reader)) list_read(id, i, reader, is_urgent, load);
    }
    waits_ += load.copies / static_cast<double>(items_.size());
    charge(id, load);
  }

  /// For the access at that position. The copies from other devices are added to `load`.
  void list_read(std::size_t id, std::size_t position, const item& reader, bool is_urgent, exchange_load& load) {
    const task& job = context_->job(id);
    const access& through = job.accesses[position];
    const double trips = returns_columns(job, through) ? 2 : 1;
    const std::size_t buffer = context_->graph.tasks[id].buffers[position];
    const std::size_t writer = rows_.of(buffer).writer;
    // Rows that were written outside a loop travel once for all its passes.
    const double times = writer == no_task ? 1 : std::min(estimates_->passes(id), estimates_->passes(writer));
    const auto copy = [&](std::optional<std::size_t> source, range part) {
      if (through.mode == access_mode::value && (!source || !device(*source).has_memory())) return;
      const double bytes = trips * job.needed_bytes(through, reader.indices, part);
      queues_.add_copy({.source = source,
                        .from = source ? &rows_.at(buffer, *source) : nullptr,
                        .to = reader.device,
                        .rows = part,
                        .bytes = bytes,
                        .times = times,
                        .is_whole = reads_whole(job, through),
                        .is_halo = through.map.reach > 0,
                        .is_hidden = through.map.reach > 0 && job.split && hides_halos_[context_->layout.group_of[id]],
                        .is_urgent = is_urgent,
                        .is_staged = !is_urgent && is_staged(through)});
      count_if_constant(job, buffer, reader.device, bytes);
      if (!source) return;
      load = {load.copies + times, load.bytes + times * bytes};
      const bool is_between_groups =
          writer != no_task && (!job.split || context_->layout.group_of[writer] != context_->layout.group_of[id]);
      if (is_between_groups) charge(writer, {times, times * bytes});
    };
    const range held = rows_.at(buffer, reader.device).valid;
    for (const range rows : unwrap(job.window(through, reader.indices), through.buffer->rows()))
      rows_.read(buffer, reader.device, rows, copy);
    if (returns_columns(job, through)) rows_.at(buffer, reader.device).valid = held;
  }

  void count_if_constant(const task& reader, std::size_t buffer, std::size_t to, double bytes) {
    if (context_->constant[buffer] && reader.split && overflow_[to] == 1)
      constant_seconds_[to] += device(to).upload_seconds(bytes);
  }

  void list_sums(std::size_t merge, std::size_t to, bool is_urgent) {
    const sum_source& merged = *context_->job(merge).merges;
    std::size_t id = merge;
    while (context_->graph.tasks[id].origin != merged.task) --id;
    const task& job = context_->job(id);
    if (!job.split || job.size == 0) return;
    const split& shares = tried_->shares[context_->layout.group_of[id]];
    exchange_load load;
    sums_.resize(shares.size());
    for (std::size_t source = 0; source < shares.size(); ++source) {
      if (shares[source].empty() || source == to) continue;
      const range rows = job.window(job.accesses[merged.access], shares[source]);
      const auto bytes = static_cast<double>(job.accesses[merged.access].buffer->bytes_of(rows));
      sums_[source] = {.ready = queues_.free_at(source)};
      queues_.add_copy({.source = source,
                        .from = &sums_[source],
                        .to = to,
                        .rows = rows,
                        .bytes = bytes,
                        .times = estimates_->passes(merge),
                        .is_whole = true,
                        .is_urgent = is_urgent});
      load = {load.copies + estimates_->passes(merge), load.bytes + estimates_->passes(merge) * bytes};
    }
    waits_ += load.copies / static_cast<double>(items_.size());
    charge(id, load);
  }

  /// The host handles each copy of a buffer that is not pinned.
  [[nodiscard]] bool is_staged(const access& through) const {
    return !through.map.is_packed() && !through.buffer->host().is_worth_pinning(queues_.is_replayed());
  }

  void charge(std::size_t id, const exchange_load& load) {
    const auto readers = static_cast<double>(items_.size());
    if (!context_->job(id).split) return;
    exchange_load& sum = exchanges_[context_->layout.group_of[id]];
    sum = {sum.copies + load.copies / readers, sum.bytes + load.bytes / readers};
  }

  void note_writes(std::size_t id, bool is_replicated) {
    const task& job = context_->job(id);
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      if (!through.writes()) continue;
      const std::size_t buffer = context_->graph.tasks[id].buffers[i];
      std::ranges::fill(windows_, range{});
      for (const item& each : items_)
        windows_[each.device] = intersection(job.window(through, each.indices), through.buffer->all());
      for (std::size_t each = 0; returns_columns(job, through) && each < windows_.size(); ++each)
        windows_[each] = rows_.at(buffer, each).valid;
      rows_.write(buffer, id, windows_);
      for (const item& each : items_) {
        row_ledger::holding& own = rows_.at(buffer, each.device);
        own.ready = each.times.end;
        own.edges_ready = each.times.edges_end;
        if (is_replicated && &each != &items_.front()) own.unsaved = {};
      }
    }
  }

  const schedule_context* context_;
  const cost_estimates* estimates_;
  const share_costs* costs_;
  row_ledger memories_;
  std::size_t items_walked_ = 0;

  // Of the placement being priced, and kept for their capacity.
  const placement* tried_ = nullptr;
  row_ledger rows_;
  link_queues queues_;
  std::vector<range> windows_;
  std::vector<double> overflow_;
  std::vector<double> ends_;
  std::vector<bool> hides_halos_;  // By group.
  std::vector<gate> gates_;
  needed_replicas replicas_;
  std::vector<std::size_t> gpus_;
  std::vector<item> items_;
  std::vector<row_ledger::holding> sums_;
  std::vector<exchange_load> exchanges_;
  std::vector<double> constant_seconds_;
  std::size_t cpus_ = 0;  // This and `gpus_` have shares.
  bool replicates_ = false;
  double waits_ = 0;
  double part_left_ = 0;  // Of the epoch under way.
};

}  // namespace yoke::detail
