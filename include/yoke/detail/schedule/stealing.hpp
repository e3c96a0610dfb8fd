#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Moves unstarted work from the device that will finish last, when the epoch then ends sooner, copies included.
/// What moves is a column: the same indices of every open task of a group, so that data between them stays together.
class thief {
 public:
  thief(const schedule_context& work, epoch_state& state, forecast& outlooks)
      : work_(&work), epoch_state_(&state), forecast_(&outlooks) {}

  /// The forecasts have changed.
  void forget_victims() { victims_known_ = false; }

  /// `off_limits(group)` says which groups may not be stolen from.
  template <class OffLimits>
  bool steal_for(std::size_t device, OffLimits off_limits) {
    for (const std::size_t victim : victims()) {
      if (victim == device || forecast_->of(victim).finish() <= forecast_->of(device).finish()) continue;
      std::optional<candidate> best;
      seen_.clear();
      // The latest task of each group stands for it, since it has the most left.
      for (std::size_t position = epoch_state_->horizon().size(); position-- > 0;) {
        const std::size_t id = epoch_state_->horizon()[position];
        const task_group& group = work_->group(id);
        if (epoch_state_->tasks[id].queues[victim].pieces.empty() || std::ranges::count(seen_, &group) > 0) continue;
        seen_.push_back(&group);
        if (!work_->fit.allowed[id][device] || off_limits(group)) continue;
        const std::optional<candidate> found = best_candidate(id, victim, device);
        if (found && (!best || found->advantage() > best->advantage())) best = found;
      }
      if (!best) continue;
      take(*best->group, victim, device, best->column);
      return true;
    }
    return false;
  }

  void take(const task_group& group, std::size_t victim, std::size_t device, range column) {
    for (const std::size_t id : epoch_state_->horizon()) {
      if (&work_->group(id) == &group) epoch_state_->hand_over(id, victim, device, column);
    }
    ++work_->host.devices[device].counters.steals;
    forecast_->invalidate(victim);
    forecast_->invalidate(device);
    forget_victims();
  }

  /// What taking a column would do to the two devices, in seconds.
  struct candidate {
    const task_group* group = nullptr;
    range column;
    double victim_gain = 0;
    double thief_cost = 0;
    double back = 0;  ///< For its results to return, which the next task or epoch waits for.

    [[nodiscard]] double advantage() const { return victim_gain / thief_cost; }
  };

  [[nodiscard]] candidate price(const task_group& group, std::size_t victim, std::size_t device, range column) const {
    const device_state& state = work_->host.devices[device];
    candidate result{&group, column};
    double compute = 0;
    double copy = 0;
    double shortest = 0;
    touched_.clear();
    for (const std::size_t id : epoch_state_->horizon()) {
      if (&work_->group(id) != &group) continue;
      for (const pending_range& each : epoch_state_->tasks[id].queues[victim].pieces) {
        const range part = intersection(each.indices, column);
        if (part.empty() || each.anchored) continue;
        result.victim_gain +=
            work_->model(id).map.work(part) * forecast_->queue_rate(id, victim) * forecast_->of(victim).stretch;
        compute += work_->compute_seconds(id, device, part);
        shortest = work_->shortest_batch(id, device);
        add_copies(id, victim, device, part, copy, result.back);
      }
    }
    const double exposed = state.traits.copies_overlap ? std::min({compute, copy, shortest}) : 0;
    result.thief_cost = work_->combined_seconds(device, compute, copy) + exposed;
    // A device that its share fills has to evict that, and load it again.
    if (state.full() && work_->epochs_left != 1)
      result.thief_cost += state.upload_seconds(static_cast<double>(state.traits.memory->budget()));
    if (copy > 0) result.thief_cost += state.latency + work_->host.devices[victim].latency;
    return result;
  }

  /// About `size` indices from the end of `source`: at least a whole item, and starting on a grain.
  [[nodiscard]] range tail_of(std::size_t id, range source, double size) const {
    const task_group& group = work_->group(id);
    const auto count = static_cast<std::size_t>(std::min(static_cast<double>(source.size()), size));
    const std::size_t last = round_down(source.end - std::min(source.size(), group.grain), group.grain);
    return {std::max(std::min(round_up(source.end - count, group.grain), last), source.begin), source.end};
  }

 private:
  static constexpr std::size_t most_victims = 3;

  [[nodiscard]] const std::vector<std::size_t>& victims() {
    if (std::exchange(victims_known_, true)) return victims_;
    victims_.clear();
    for (std::size_t device = 0; device < work_->devices(); ++device) {
      if (forecast_->of(device).queued > 0) victims_.push_back(device);
    }
    const auto kept = victims_.begin() + static_cast<std::ptrdiff_t>(std::min(victims_.size(), most_victims));
    std::ranges::partial_sort(victims_, kept, std::greater{},
                              [&](std::size_t device) { return forecast_->of(device).finish(); });
    victims_.erase(kept, victims_.end());
    return victims_;
  }

  /// Inputs come once for the whole column. Rows that the victim will want again have to travel back.
  void add_copies(std::size_t id, std::size_t victim, std::size_t device, range part, double& copy,
                  double& back) const {
    const task& job = work_->job(id);
    const std::size_t last = work_->group(id).tasks.back();
    const bool group_goes_on =
        epoch_state_->tasks[last].unissued > 0 && std::ranges::count(epoch_state_->horizon(), last) == 0;
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      if (through.mode == access_mode::value || through.mode == access_mode::accumulate) continue;
      const std::size_t position = work_->graph.tasks[id].buffers[i];
      const planned_buffer& buffer = work_->graph.buffers[position];
      const range window = job.window(through, part);
      auto known = std::ranges::find(touched_, position, &touched_buffer::position);
      if (known == touched_.end()) known = touched_.insert(known, {position, {}, {}});
      if (through.reads())
        copy += work_->host.fetch_seconds(device, *through.buffer, window) * unseen_part(known->seen, window);
      const bool wanted_later = buffer.read_split && group_goes_on;
      if (through.writes() && (work_->carried_over(position) || wanted_later)) {
        const double bytes =
            static_cast<double>(through.buffer->bytes_of(window)) * unseen_part(known->written, window);
        back += work_->host.copy_seconds(device, victim, bytes);
        known->written = hull(known->written, window);
      }
      known->seen = hull(known->seen, window);
    }
  }

  static double unseen_part(range seen, range window) {
    return window.empty()
               ? 0
               : 1 - static_cast<double>(intersection(seen, window).size()) / static_cast<double>(window.size());
  }

  /// The tail of the victim's largest piece, as long as makes the two finish together, or the thief finish on time.
  [[nodiscard]] std::optional<candidate> best_candidate(std::size_t id, std::size_t victim, std::size_t device) const {
    const task_group& group = work_->group(id);
    const device_state& state = work_->host.devices[device];
    const double late = forecast_->of(victim).finish();
    const double early = forecast_->of(device).finish();
    const double least_gain = work_->model(id).on[device].fixed() + state.latency / 2;
    if (late - early < 2 * least_gain) return std::nullopt;

    const auto& pieces = epoch_state_->tasks[id].queues[victim].pieces;
    const pending_range largest =
        std::ranges::max(pieces, {}, [](const pending_range& each) { return each.anchored ? 0 : each.indices.size(); });
    if (largest.anchored) return std::nullopt;
    const range source = largest.indices;
    const double own_limit = std::max(forecast_->fair_finish(id) - early, work_->shortest_batch(id, device));

    // Costs are not proportional to the size, so it takes a few tries to find it.
    candidate found = price(group, victim, device, source);
    for (int attempt = 0; attempt < 4 && found.victim_gain > found.back; ++attempt) {
      const double scale =
          std::min((late - early) / (found.victim_gain + found.thief_cost), own_limit / found.thief_cost);
      const range next = tail_of(id, source, static_cast<double>(found.column.size()) * scale);
      if (std::abs(scale - 1) < 0.03 || next == found.column) break;
      found = price(group, victim, device, next);
    }
    const bool pays = std::min(found.victim_gain, late - early - found.thief_cost) > least_gain + found.back;
    return pays ? std::optional(found) : std::nullopt;
  }

  struct touched_buffer {
    std::size_t position = 0;
    range seen;
    range written;
  };

  const schedule_context* work_;
  epoch_state* epoch_state_;
  forecast* forecast_;
  std::vector<std::size_t> victims_;
  bool victims_known_ = false;
  std::vector<const task_group*> seen_;
  mutable std::vector<touched_buffer> touched_;
};

}  // namespace yoke::detail
