#pragma once

#include <yoke/detail/schedule/model/cost_estimates.hpp>
#include <yoke/detail/schedule/placement/placement.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The bytes of some split tasks. All but the first are for all of their indices, and shrink with a share.
struct share_bytes {
  double whole = 0;  ///< That any share needs in memory.
  double divisible = 0;
  double arriving = 0;  ///< That come from the host or an unsplit task in every epoch.
  double read = 0;      ///< This and the next are summed over the tasks: what travels when nothing stays resident.
  double written = 0;

  void add(const share_bytes& more, double part = 1) {
    whole += more.whole;
    divisible += part * more.divisible;
    arriving += part * more.arriving;
    read += part * more.read;
    written += part * more.written;
  }
};

/// What some groups cost one device in an epoch, when it has the same part of each, and waits for no other device.
/// It is quick to ask, and so finds borders. The forecast then judges those.
class share_load {
 public:
  share_bytes bytes;
  double budget = forever;  ///< Of the device's memory.
  double fixed = 0;

  explicit share_load(const schedule_context& context, std::size_t device) : context_(&context), device_(device) {}

  void add_work(const cost_map& map, double whole_seconds) {
    if (map.flat()) {
      even_seconds_ += whole_seconds;
    } else {
      uneven_.emplace_back(&map, whole_seconds / map.work({0, map.size()}));
    }
  }

  /// For the part of the indices between two fractions, as are the next.
  [[nodiscard]] double compute_seconds(double from, double to) const {
    double seconds = even_seconds_ * (to - from);
    for (const auto& [map, rate] : uneven_) {
      const auto size = static_cast<double>(map->size());
      seconds += rate * map->work({static_cast<std::size_t>(std::round(from * size)),
                                   static_cast<std::size_t>(std::round(to * size))});
    }
    return seconds;
  }

  [[nodiscard]] double seconds(double from, double to) const {
    const double compute = compute_seconds(from, to);
    if (bytes.arriving == 0 && resident(to - from) == 1) return fixed + compute;
    return with_copies(compute, to - from);
  }

  /// The part of that much of the rows that stays in the device's memory.
  [[nodiscard]] double resident(double part) const {
    return memory_demand{bytes.whole, part * bytes.divisible}.resident(budget);
  }

  [[nodiscard]] double with_copies(double compute, double part) const {
    const device_state& state = context_->device(device_);
    const double streamed = 1 - resident(part);
    const double in = part * (bytes.arriving + streamed * (bytes.read - bytes.arriving));
    // Buffers that are needed whole, and do not fit together, evict each other before any item can start.
    const double swapping =
        bytes.whole > budget ? state.upload_seconds(bytes.whole) + state.download_seconds(part * bytes.written) : 0;
    const double out = part * streamed * bytes.written;
    const double copy = std::max(state.upload_seconds(in), state.download_seconds(out));
    const double seconds = fixed + context_->combined_seconds(device_, compute, copy);
    if (streamed == 0) return seconds;
    // Streamed batches are small, and each makes trips through the dispatcher: to be issued, saved and freed.
    const double batch_bytes =
        streaming_bytes(static_cast<double>(state.traits.memory->budget())) / tuning::streaming::batches;
    const double trip =
        tuning::forecast::usual_fixed_seconds + state.link_in.fixed() + state.link_out.fixed() + state.latency;
    const double trips = std::max(in, out) / batch_bytes * trip;
    return swapping + std::max(seconds, copy + trips) + 2 * (state.upload_seconds(batch_bytes) + trip);
  }

 private:
  const schedule_context* context_;
  std::size_t device_;
  double even_seconds_ = 0;
  std::vector<std::pair<const cost_map*, double>> uneven_;  // With the seconds for a unit of its work.
};

/// The costs of each group on each device, summed over its tasks.
class share_costs {
 public:
  share_costs(const schedule_context& context, const cost_estimates& estimates)
      : context_(&context),
        estimates_(&estimates),
        bytes_(context.layout.groups.size()),
        factors_(context.layout.cohorts.size() * context.devices(), 1.0) {
    count_bytes();
  }

  [[nodiscard]] const share_bytes& bytes(std::size_t group) const { return bytes_[group]; }
  [[nodiscard]] double all_bytes() const { return all_bytes_; }

  /// Those that an epoch reads from before it, in proportion to a share, and that then stay.
  [[nodiscard]] const std::vector<std::size_t>& moved_buffers(std::size_t group) const { return moved_[group]; }

  /// It is in a branch that was not taken.
  [[nodiscard]] bool is_skipped(std::size_t group) const {
    return std::ranges::all_of(context_->layout.groups[group].tasks,
                               [&](std::size_t id) { return estimates_->passes(id) == 0; });
  }

  /// The PID's correction of a device's speed in a cohort.
  void set_factor(std::size_t cohort, std::size_t device, double factor) {
    factors_[cohort * context_->devices() + device] = factor;
  }

  /// In an epoch, for all of a task's indices.
  [[nodiscard]] double work_seconds(std::size_t id, std::size_t device) const {
    return estimates_->passes(id) * estimates_->of(id, device).whole /
           factors_[context_->group(id).cohort * context_->devices() + device];
  }
  [[nodiscard]] double fixed_seconds(std::size_t id, std::size_t device) const {
    return estimates_->passes(id) * estimates_->of(id, device).fixed;
  }

  /// With all of the device's budget.
  [[nodiscard]] share_load load(std::span<const std::size_t> groups, std::size_t device) const {
    share_load sum(*context_, device);
    sum.budget = context_->capacity(device);
    for (const std::size_t group : groups) {
      sum.bytes.add(bytes_[group]);
      for (const std::size_t id : context_->layout.groups[group].tasks) {
        sum.fixed += fixed_seconds(id, device);
        sum.add_work(context_->model(id).map, work_seconds(id, device));
      }
    }
    return sum;
  }

  /// Of a device's shares as they are.
  [[nodiscard]] double present_seconds(std::size_t cohort, std::size_t device) const {
    double seconds = 0;
    for (const std::size_t group : context_->layout.cohorts[cohort].groups) {
      const task_group& tasks = context_->layout.groups[group];
      const auto size = static_cast<double>(tasks.size);
      const range share = tasks.shares[device];
      if (!share.empty()) {
        seconds += load({&group, 1}, device)
                       .seconds(static_cast<double>(share.begin) / size, static_cast<double>(share.end) / size);
      }
    }
    return seconds;
  }

  /// How many times as long a device takes over its shares because they do not fit its memory.
  [[nodiscard]] double overflow(const placement& tried, std::size_t device) const {
    share_load sum = load({}, device);
    if (all_bytes_ <= sum.budget) return 1;
    double compute = 0;
    for (std::size_t group = 0; group < bytes_.size(); ++group) {
      const task_group& tasks = context_->layout.groups[group];
      const double part = static_cast<double>(tried.shares[group][device].size()) / static_cast<double>(tasks.size);
      if (part == 0) continue;
      sum.bytes.add(bytes_[group], part);
      for (const std::size_t id : tasks.tasks) compute += part * work_seconds(id, device) + fixed_seconds(id, device);
    }
    return compute == 0 || sum.resident(1) == 1 ? 1 : sum.with_copies(compute, 1) / compute;
  }

  /// Where a device has no room for a new home beside the old, the old has to go first, and all its rows travel.
  [[nodiscard]] double rehoming_seconds(const placement& tried, std::size_t device) const {
    const device_state& state = context_->device(device);
    if (!state.has_memory() || all_bytes_ <= static_cast<double>(state.traits.memory->available())) return 0;
    const auto is_same = [device](const split& shares, const task_group& now) {
      return shares[device] == now.shares[device];
    };
    if (std::ranges::equal(tried.shares, context_->layout.groups, is_same)) return 0;
    std::vector<claim> claims;
    for (std::size_t group = 0; group < bytes_.size(); ++group) {
      if (!tried.shares[group][device].empty())
        add_claims(*context_, context_->layout.groups[group], tried.shares[group][device], claims);
    }
    const memory_demand demand(*context_, claims);
    const double budget = context_->capacity(device);
    const double stays = demand.resident(budget);
    double new_bytes = 0;
    double seconds = 0;
    for (const claim& each : claims) {
      const planned_buffer& buffer = context_->graph.buffers[each.buffer];
      const replica* at = buffer.data->find_replica(state.traits.memory.get());
      if (each.sums || each.rows.empty() || at == nullptr || at->lent != nullptr ||
          home_will_do(at->home, each.rows, stays, demand.headroom(budget)))
        continue;
      new_bytes += stays * static_cast<double>(buffer.data->bytes_of(each.rows));
      std::size_t held = 0;
      for (const auto& place : at->extents) held += place->valid.count(place->window);
      seconds += (buffer.written ? 2 : 1) * state.upload_seconds(static_cast<double>(buffer.data->bytes_of({0, held})));
    }
    return new_bytes <= static_cast<double>(state.traits.memory->available()) ? 0 : seconds;
  }

  /// Again whenever the host has begun or ceased to rewrite a buffer. Each buffer counts for the first group to use it.
  void count_bytes() {
    std::vector<bool> is_counted(context_->graph.buffers.size());
    const std::vector<bool> is_needed_whole = list_needed_whole();
    all_bytes_ = 0;
    moved_.assign(bytes_.size(), {});
    for (std::size_t group = 0; group < bytes_.size(); ++group) {
      const task_group& tasks = context_->layout.groups[group];
      share_bytes& sum = bytes_[group] = {};
      // In the middle, where halos reach both ways.
      const std::size_t middle = round_down(tasks.size / 2, tasks.grain);
      std::vector<claim> least;
      std::vector<claim> most;
      add_claims(*context_, tasks, {middle, std::min(middle + tasks.grain, tasks.size)}, least);
      add_claims(*context_, tasks, {0, tasks.size}, most);
      const double least_part = std::min(static_cast<double>(tasks.grain) / static_cast<double>(tasks.size), 0.5);
      for (std::size_t i = 0; i < most.size(); ++i) {
        const std::size_t buffer = most[i].buffer;
        if (!most[i].sums && is_counted[buffer]) continue;
        is_counted[buffer] = is_counted[buffer] || !most[i].sums;
        const storage& data = *context_->graph.buffers[buffer].data;
        const auto all = static_cast<double>(data.bytes_of(most[i].rows));
        const double divisible =
            std::clamp((all - static_cast<double>(data.bytes_of(least[i].rows))) / (1 - least_part), 0.0, all);
        const double shared_out = !most[i].sums && is_needed_whole[buffer] ? 0 : divisible;
        sum.whole += all - shared_out;
        sum.divisible += shared_out;
        if (most[i].sums) continue;
        if (comes_every_epoch(buffer)) {
          sum.arriving += divisible;
        } else if (context_->graph.buffers[buffer].live_in && 2 * divisible > all) {
          moved_[group].push_back(buffer);
        }
      }
      for (const std::size_t id : tasks.tasks) count_traffic(context_->job(id), sum);
      sum.arriving = std::min(sum.arriving, sum.read);
      all_bytes_ += sum.whole + sum.divisible;
    }
  }

 private:
  /// By buffer: by each share of some group.
  [[nodiscard]] std::vector<bool> list_needed_whole() const {
    std::vector<bool> found(context_->graph.buffers.size());
    for (const task_group& group : context_->layout.groups) {
      std::vector<claim> claims;
      add_claims(*context_, group, {0, group.size}, claims);
      for (const claim& each : claims) {
        if (!each.divisible && !each.sums) found[each.buffer] = true;
      }
    }
    return found;
  }

  [[nodiscard]] bool comes_every_epoch(std::size_t buffer) const {
    const planned_buffer& planned = context_->graph.buffers[buffer];
    return planned.is_read_split() && (context_->fresh[buffer] || planned.written_unsplit);
  }

  static void count_traffic(const task& job, share_bytes& sum) {
    for (const access& through : job.accesses) {
      if (through.map.same_for_all() && !through.map.is_transposed()) continue;
      const auto bytes = static_cast<double>(through.buffer->bytes_of(job.window(through, job.indices())));
      if (through.reads()) sum.read += bytes;
      if (through.writes()) sum.written += bytes;
    }
  }

  const schedule_context* context_;
  const cost_estimates* estimates_;
  std::vector<share_bytes> bytes_;               // By group.
  std::vector<std::vector<std::size_t>> moved_;  // The same.
  double all_bytes_ = 0;
  std::vector<double> factors_;  // By cohort, then device.
};

}  // namespace yoke::detail
