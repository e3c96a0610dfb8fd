#pragma once

#include <yoke/detail/schedule/snapshot.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The same indices of every open task of a group move together, so that the data between those tasks stays together.
struct steal {
  std::size_t group = 0;
  std::size_t victim = 0;
  std::size_t thief = 0;
  range indices;
};

/// Chooses unstarted work to take from the device that will finish last, when the epoch then ends sooner, copies
/// included.
class work_stealer {
 public:
  /// What a steal would do to the two devices, in seconds.
  struct candidate {
    steal taken;
    double victim_gain = 0;
    double thief_cost = 0;
    double back = 0;  ///< For its results to return, which the next task or epoch waits for.

    [[nodiscard]] double advantage() const { return victim_gain / thief_cost; }
  };

  explicit work_stealer(const snapshot& state)
      : context_(state.context), epoch_(state.epoch), outlooks_(state.outlooks) {}

  [[nodiscard]] std::optional<steal> choose(std::size_t thief) const {
    for (const std::size_t victim : victims()) {
      if (victim == thief || outlooks_->of(victim).finish() <= outlooks_->of(thief).finish()) continue;
      std::optional<candidate> best;
      seen_.clear();
      // The latest task of each group stands for it, since it has the most left.
      for (std::size_t position = epoch_->lookahead().size(); position-- > 0;) {
        const std::size_t id = epoch_->lookahead()[position];
        const task_group& group = context_->group(id);
        if (epoch_->tasks[id].queues[victim].ranges.empty() || std::ranges::count(seen_, &group) > 0) continue;
        seen_.push_back(&group);
        // The plan may have left the thief out because it counted on the victim.
        const bool may_steal =
            group.may_steal[thief] || (context_->layout.allowed[id][thief] && outlooks_->is_too_late(id, victim));
        if (!may_steal || context_->on_trial[id] || outlooks_->is_too_late(id, thief)) continue;
        const std::optional<candidate> found = best_candidate(id, victim, thief);
        if (found && (!best || found->advantage() > best->advantage())) best = found;
      }
      if (best) return best->taken;
    }
    return std::nullopt;
  }

  [[nodiscard]] candidate price(const steal& taken) const {
    const std::size_t victim = taken.victim;
    const std::size_t device = taken.thief;
    const device_state& state = context_->device(device);
    candidate result{taken};
    double compute = 0;
    double copy = 0;
    double shortest = 0;
    touched_.clear();
    for (const std::size_t id : epoch_->lookahead()) {
      if (context_->layout.group_of[id] != taken.group) continue;
      for (const pending_range& each : epoch_->tasks[id].queues[victim].ranges) {
        const range part = intersection(each.indices, taken.indices);
        if (part.empty() || each.is_anchored()) continue;
        result.victim_gain +=
            context_->model(id).map.work(part) * outlooks_->queue_rate(id, victim) * outlooks_->of(victim).stretch;
        compute += context_->compute_seconds(id, device, part);
        shortest = context_->shortest_batch(id, device);
        add_copies(id, victim, device, part, copy, result.back);
      }
    }
    const double exposed = state.traits.copies_overlap ? std::min({compute, copy, shortest}) : 0;
    result.thief_cost = context_->combined_seconds(device, compute, copy) + exposed;
    // A device that its share fills has to evict that, and load it again.
    if (state.full()) result.thief_cost += state.upload_seconds(static_cast<double>(state.traits.memory->budget()));
    if (copy > 0) result.thief_cost += state.latency + context_->device(victim).latency;
    return result;
  }

  /// About `size` indices from the end of `source`: at least a whole item, and starting on a grain.
  [[nodiscard]] range tail_of(std::size_t id, range source, double size) const {
    const task_group& group = context_->group(id);
    const auto count = static_cast<std::size_t>(std::min(static_cast<double>(source.size()), size));
    const std::size_t last = round_down(source.end - std::min(source.size(), group.grain), group.grain);
    return {std::max(std::min(round_up(source.end - count, group.grain), last), source.begin), source.end};
  }

 private:
  [[nodiscard]] const std::vector<std::size_t>& victims() const {
    if (std::exchange(victims_revision_, outlooks_->revision()) == outlooks_->revision()) return victims_;
    victims_.clear();
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      if (outlooks_->of(device).queued > 0) victims_.push_back(device);
    }
    const auto kept =
        victims_.begin() + static_cast<std::ptrdiff_t>(std::min(victims_.size(), tuning::stealing::most_victims));
    std::ranges::partial_sort(victims_, kept, std::greater{},
                              [&](std::size_t device) { return outlooks_->of(device).finish(); });
    victims_.erase(kept, victims_.end());
    return victims_;
  }

  /// Inputs come once for the whole steal. Rows that the victim will want again have to travel back.
  void add_copies(std::size_t id, std::size_t victim, std::size_t device, range indices, double& copy,
                  double& back) const {
    const task& job = context_->job(id);
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      if (through.mode == access_mode::value || through.mode == access_mode::accumulate) continue;
      const std::size_t position = context_->graph.tasks[id].buffers[i];
      const planned_buffer& buffer = context_->graph.buffers[position];
      const range window = job.window(through, indices);
      auto known = std::ranges::find(touched_, position, &touched_buffer::position);
      if (known == touched_.end()) known = touched_.insert(known, {position, {}, {}});
      if (through.reads())
        copy += context_->table().fetch_seconds(device, job, through, indices) * unseen_part(known->seen, window);
      if (through.writes() && (context_->carried_over(position) || is_read_later(id, buffer))) {
        const double part = unseen_part(known->written, window);
        const double trip = context_->table().copy_seconds(
            device, victim, static_cast<double>(job.window_bytes(through, indices)) * part);
        // Rows that the victim has yet to get would have had to travel there in any case.
        const double spared =
            through.reads() ? context_->table().fetch_seconds(victim, *through.buffer, window) * part : 0;
        back += std::max(trip - spared, 0.0);
        known->written = hull(known->written, window);
      }
      if (!through.map.is_packed()) known->seen = hull(known->seen, window);
    }
  }

  /// To fetch the rows that a device is to keep.
  [[nodiscard]] double arrival_seconds(std::size_t id, std::size_t device, range indices) const {
    return context_->fetch_seconds(id, device, indices) - context_->avoidable_fetch_seconds(id, device, indices);
  }

  /// A victim may be late because its share is still arriving. The plan has priced that, and a steal only puts it off.
  /// But rows that no task writes may yet turn out to be new in every epoch, so it gives up those of them that would
  /// arrive after all the other devices have finished.
  [[nodiscard]] range part_worth_taking(std::size_t id, std::size_t victim, range indices) const {
    const double arrival = arrival_seconds(id, victim, indices);
    if (arrival <= context_->compute_seconds(id, victim, indices)) return indices;
    const auto is_carried_over = [&](std::size_t position) { return context_->carried_over(position); };
    if (context_->learnt().epochs > 0 || std::ranges::any_of(context_->graph.tasks[id].buffers, is_carried_over))
      return {};
    double others = 0;
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      if (device == victim) continue;
      double arriving = 0;
      for (const pending_range& each : epoch_->tasks[id].queues[device].ranges)
        arriving += arrival_seconds(id, device, each.indices);
      others = std::max({others, outlooks_->of(device).finish(), outlooks_->of(device).free_at + arriving});
    }
    const double late_part = (outlooks_->now() + arrival - others) / arrival;
    return late_part > 0 ? tail_of(id, indices, late_part * static_cast<double>(indices.size())) : range{};
  }

  /// By a split task that does not move with the steal.
  [[nodiscard]] bool is_read_later(std::size_t id, const planned_buffer& buffer) const {
    const std::size_t reader = buffer.last_split_reader;
    if (reader == no_task || reader <= id) return false;
    return context_->layout.group_of[reader] != context_->layout.group_of[id] ||
           std::ranges::count(epoch_->lookahead(), reader) == 0;
  }

  static double unseen_part(range seen, range window) {
    return window.empty()
               ? 0
               : 1 - static_cast<double>(intersection(seen, window).size()) / static_cast<double>(window.size());
  }

  /// The tail of the victim's largest range, as long as makes the two finish together, or the thief finish on time.
  [[nodiscard]] std::optional<candidate> best_candidate(std::size_t id, std::size_t victim, std::size_t device) const {
    const std::size_t group = context_->layout.group_of[id];
    const device_state& state = context_->device(device);
    const double late = outlooks_->of(victim).finish();
    const double early = outlooks_->of(device).finish();
    const double least_gain = context_->model(id).on[device].fixed() + state.latency / 2;
    if (late - early < 2 * least_gain) return std::nullopt;

    const auto& ranges = epoch_->tasks[id].queues[victim].ranges;
    const pending_range largest = std::ranges::max(
        ranges, {}, [](const pending_range& each) { return each.is_anchored() ? 0 : each.indices.size(); });
    if (largest.is_anchored()) return std::nullopt;
    const bool is_too_late = outlooks_->is_too_late(id, victim);
    const range source = is_too_late ? largest.indices : part_worth_taking(id, victim, largest.indices);
    if (source.empty()) return std::nullopt;
    const double own_limit = std::max(outlooks_->recent_fair_finish(id) - early, context_->shortest_batch(id, device));

    candidate found = price({group, victim, device, source});
    for (int attempt = 0; attempt < tuning::stealing::sizing_tries && found.victim_gain > found.back; ++attempt) {
      const double scale =
          std::min((late - early) / (found.victim_gain + found.thief_cost), own_limit / found.thief_cost);
      const range next = tail_of(id, source, static_cast<double>(found.taken.indices.size()) * scale);
      if (std::abs(scale - 1) < tuning::stealing::close_enough || next == found.taken.indices) break;
      found = price({group, victim, device, next});
    }
    const double most_gain = is_too_late ? forever : found.victim_gain;  // The last index spares the whole wait.
    const bool pays = std::min(most_gain, late - early - found.thief_cost) > least_gain + found.back;
    return pays ? std::optional(found) : std::nullopt;
  }

  struct touched_buffer {
    std::size_t position = 0;
    range seen;
    range written;
  };

  const schedule_context* context_;
  const epoch_state* epoch_;
  const device_outlooks* outlooks_;
  mutable std::vector<std::size_t> victims_;  // As of that revision of the outlooks.
  mutable std::size_t victims_revision_ = 0;
  mutable std::vector<const task_group*> seen_;  // This and the next are kept for their capacity.
  mutable std::vector<touched_buffer> touched_;
};

}  // namespace yoke::detail
