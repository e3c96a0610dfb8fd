#pragma once

#include <yoke/detail/control/horizon.hpp>
#include <yoke/detail/schedule/placement/placement_search.hpp>
#include <yoke/detail/schedule/placement/share_costs.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <vector>

namespace yoke::detail {

/// A placement to run now, and perhaps a faster one to take once the devices that it adds have prefetched their rows.
struct deferred_move {
  const candidate* first = nullptr;
  const candidate* later = nullptr;  ///< Null when there is none.
  double wait = 0;                   ///< In epochs of the first.
  double move = 0;                   ///< What is left to move by then, in seconds.

  [[nodiscard]] double over(double epochs) const {
    const double staying = first->times.over(epochs);
    if (later == nullptr || epochs <= wait) return staying;
    return std::min(staying, first->times.over(wait) + move + (epochs - wait) * later->times.steady);
  }

  [[nodiscard]] bool is_repaid_by(double epochs) const {
    return move < epochs * (first->times.steady - later->times.steady);
  }
};

/// Prices the moves that wait for a prefetch. A narrow link then holds up no epoch, even in a run that ends before
/// the rows have arrived.
class deferred_moves {
 public:
  deferred_moves(const schedule_context& context, const share_costs& costs, const std::deque<candidate>& found,
                 const move_limits& allowed)
      : context_(&context), found_(&found), allowed_(allowed), bytes_(context.layout.groups.size()) {
    for (std::size_t group = 0; group < bytes_.size(); ++group) {
      for (const std::size_t buffer : costs.moved_buffers(group)) {
        const storage& data = *context.graph.buffers[buffer].data;
        (context.constant[buffer] ? bytes_[group].constant : bytes_[group].changing) +=
            static_cast<double>(data.bytes_of(data.all()));
      }
    }
  }

  /// Compares the best move to make at once with all pairs of candidates. `present` may be null.
  [[nodiscard]] deferred_move best(const candidate& direct, const candidate* present) const {
    const epochs_ahead ahead = allowed_.ahead;
    deferred_move chosen = best_after(direct);
    const bool is_brief = direct.times.move < tuning::planner::least_gain * direct.times.over(ahead.sure);
    if (is_brief && &direct != present) return chosen;
    double least = chosen.over(ahead.expected);
    for (const candidate& first : *found_) {
      const double penalty = present != nullptr && &first != present ? 1 + allowed_.band : 1;
      const auto wins = [&](const deferred_move& each) { return penalty * each.over(ahead.expected) < least; };
      for_each_after(first, wins, [&](const deferred_move& each) {
        // The first may be slow, so the rest of the move must be one that the planner is sure to make.
        if (!each.is_repaid_by(ahead.sure) || each.over(ahead.sure) > allowed_.most_seconds) return;
        chosen = each;
        least = penalty * each.over(ahead.expected);
      });
    }
    return chosen;
  }

 private:
  /// Of a group, for all of its indices: those that an epoch reads from before it.
  struct live_bytes {
    double constant = 0;
    double changing = 0;
  };

  /// Waiting is free, so each is given the expected epochs after the longest wait.
  [[nodiscard]] deferred_move best_after(const candidate& first) const {
    std::vector<deferred_move> paying;
    const auto pays = [&](const deferred_move& each) { return each.is_repaid_by(allowed_.ahead.expected); };
    for_each_after(first, pays, [&](const deferred_move& each) { paying.push_back(each); });
    if (paying.empty()) return {&first};
    const double epochs = std::ranges::max(paying, {}, &deferred_move::wait).wait + allowed_.ahead.expected;
    return std::ranges::min(paying, {}, [epochs](const deferred_move& each) { return each.over(epochs); });
  }

  /// Visits the faster candidates that have rows to prefetch and `will_do`. That is asked first of a free move, which
  /// spares pricing most.
  template <class WillDo, class Visit>
  void for_each_after(const candidate& first, WillDo will_do, Visit visit) const {
    const double in_an_epoch = upload_seconds_in_an_epoch(first);
    std::vector<std::size_t> idle;
    for (std::size_t device = 0; device < context_->devices() && in_an_epoch > 0; ++device) {
      if (context_->may_prefetch[device] && !first.shares.uses(device)) idle.push_back(device);
    }
    for (const candidate& later : *found_) {
      if (later.times.steady >= (1 - allowed_.band) * first.times.steady) continue;
      double uploads = 0;
      for (const std::size_t device : idle) uploads = std::max(uploads, later.forecast.constant_seconds[device]);
      if (uploads == 0) continue;
      const double left = uploads - tuning::prefetch::time_beside(first.times.move);
      deferred_move priced{&first, &later, std::max(std::ceil(left / in_an_epoch), 1.0)};
      if (!will_do(priced)) continue;
      // Links work side by side, so waiting saves no more than one of them carries meanwhile.
      const double least_left = later.times.move - std::max(uploads, first.times.move);
      priced.move = std::max(move_seconds(first, later, idle), least_left);
      if (will_do(priced)) visit(priced);
    }
  }

  /// Epochs that no host thread takes part in, or waits for, are queued in long windows.
  [[nodiscard]] double upload_seconds_in_an_epoch(const candidate& first) const {
    bool is_queued = context_->is_replaying && context_->learnt().future.is_known();
    for (std::size_t device = 0; device < context_->devices(); ++device)
      is_queued = is_queued && (context_->device(device).traits.has_streams() || !first.shares.uses(device));
    const double passes = is_queued ? std::max(tuning::replay::window_seconds / first.times.steady, 1.0) : 1;
    return tuning::prefetch::time_beside(passes * first.times.steady) / passes;
  }

  /// Rows that change leave their devices and then reach the new ones. The `idle` devices have their constant rows.
  [[nodiscard]] double move_seconds(const candidate& first, const candidate& later,
                                    const std::vector<std::size_t>& idle) const {
    double leaving = 0;
    double arriving = 0;
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      const bool has_constants = std::ranges::binary_search(idle, device);
      double lost = 0;
      double gained = 0;
      for (std::size_t group = 0; group < bytes_.size(); ++group) {
        const range before = first.shares.shares[group][device];
        const range after = later.shares.shares[group][device];
        const std::size_t kept = intersection(before, after).size();
        const auto size = static_cast<double>(context_->layout.groups[group].size);
        lost += bytes_[group].changing * static_cast<double>(before.size() - kept) / size;
        gained += (bytes_[group].changing + (has_constants ? 0 : bytes_[group].constant)) *
                  static_cast<double>(after.size() - kept) / size;
      }
      leaving = std::max(leaving, context_->device(device).download_seconds(lost));
      arriving = std::max(arriving, context_->device(device).upload_seconds(gained));
    }
    return leaving + arriving;
  }

  const schedule_context* context_;
  const std::deque<candidate>* found_;
  move_limits allowed_;
  std::vector<live_bytes> bytes_;  // By group.
};

}  // namespace yoke::detail
