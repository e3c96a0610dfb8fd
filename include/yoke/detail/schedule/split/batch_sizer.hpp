#pragma once

#include <yoke/detail/schedule/snapshot.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace yoke::detail {

/// Decides how many indices a batch gets. Submitted work cannot be stolen, so a batch is a part of the time that is
/// left: long at first, short near the end, and never so short that its overhead matters.
class batch_sizer {
 public:
  explicit batch_sizer(const snapshot& state) : context_(state.context), outlooks_(state.outlooks) {}

  /// The front of `from` to issue next. `longest` bounds it in seconds.
  [[nodiscard]] range cut(std::size_t id, std::size_t device, const pending_range& from, double longest) const {
    const task_group& group = context_->group(id);
    const range available = from.indices;
    const double weight = static_cast<double>(group.shares[device].size()) / static_cast<double>(group.size);
    const bool is_trial =
        from.held_by == anchor::trial && context_->on_trial[id] && context_->model(id).on[device].small_probes == 0;
    const std::size_t suggested = from.border || (is_trial && is_harmless(id, device, available))
                                      ? available.size()
                                      : suggest(id, device, available, longest);
    const std::size_t wanted = context_->chosen.item_size({device, group.size, available.size(), weight, suggested});
    const std::size_t size = std::min(wanted, context_->under_watchdog(id, device, available));
    return context_->with_remainder(id, available, std::max(round_down(size, group.grain), group.grain));
  }

 private:
  /// Whether the rest of a trial can go as one batch, which a coarse task needs to show its rate.
  [[nodiscard]] bool is_harmless(std::size_t id, std::size_t device, range indices) const {
    return context_->model(id).on[device].has_rate() &&
           context_->compute_seconds(id, device, indices) <= 2 * context_->shortest_batch(id, device);
  }

  [[nodiscard]] bool has_rivals(std::size_t id) const {
    return context_->rules().steal && context_->group(id).has_thieves;
  }

  [[nodiscard]] std::size_t suggest(std::size_t id, std::size_t device, range available, double longest) const {
    const device_state& state = context_->device(device);
    const task_model& model = context_->model(id);
    const task_cost& cost = model.on[device];
    const bool nothing_to_learn = context_->table().listed() == 1 && !state.has_memory() && state.traits.max_lanes == 1;
    if (context_->stoppable) {
      longest = std::min(longest, state.traits.stops_mid_item ? tuning::batch::longest_stoppable
                                                              : tuning::batch::longest_uninterrupted);
    }
    if (nothing_to_learn && !context_->stoppable) return available.size();
    const double wait = state.backlog - outlooks_->now();
    if (cost.small_probes > 0 && (wait <= 0 || !cost.has_rate())) return 1;
    const std::size_t first_size = context_->first_size(id);
    if (!cost.has_rate()) return context_->is_coarse(id) ? 1 : first_size;
    // Until a first pass has mapped the costs, any index may be as costly as the worst so far.
    const double worst = model.epochs == 0 && has_rivals(id) ? model.costliest / state.speed : 0;
    const double rate = model.rate_now(context_->table(), device);
    const double shortest = context_->shortest_batch(id, device);
    const double cautious = target_seconds(id, device, available) * rate / std::max(rate, worst);
    // Each batch queues behind those of other runs again, so it should be worth that wait.
    const double worth_wait = wait > 0 ? std::min(wait, outlooks_->fair_finish(id) - outlooks_->of(device).free_at) : 0;
    const double seconds = std::max(shortest, std::min(std::max(cautious, worth_wait), longest));
    std::size_t size = std::max<std::size_t>(model.map.indices_for(available, seconds / rate), 1);
    size = pipelined(id, device, {available.begin, available.begin + size}, seconds);
    if (!cost.recent.separated()) {
      // What looks like the rate may be all fixed cost, and only a larger batch can tell.
      const std::size_t harmless =
          model.map.indices_for(available, outlooks_->of(device).queued * tuning::batch::unshared_untimed_part / rate);
      size = std::max(size, std::min(tuning::batch::growth * cost.largest, harmless));
    }
    const range rest{available.begin + size, available.end};
    if (rest.size() < size / 2 &&
        rate * model.map.work(rest) < std::max(shortest, tuning::batch::joined_rest * seconds))
      size = available.size();
    if (cost.rate.known()) return size;
    // Batches that are far too short to matter grow faster, since each takes a round trip.
    const std::size_t brief =
        std::min(model.map.indices_for(available, shortest / rate), cost.largest * tuning::batch::brief_growth);
    return std::min(size, std::max({cost.largest * tuning::batch::growth, brief, first_size}));
  }

  /// Of a batch's copy and its computation, the shorter is exposed at one end of the pipeline. Small batches expose
  /// little and cost overhead; the square root balances the two.
  [[nodiscard]] std::size_t pipelined(std::size_t id, std::size_t device, range indices, double seconds) const {
    const device_state& state = context_->device(device);
    const double shortest = context_->shortest_batch(id, device);
    const double copy = state.traits.copies_overlap ? context_->fetch_seconds(id, device, indices) : 0;
    if (copy <= tuning::batch::negligible_copy * shortest) return indices.size();
    const double compute = context_->compute_seconds(id, device, indices);
    const double epoch = outlooks_->of(device).queued * std::max(1.0, copy / compute) + outlooks_->now();
    const double overhead = context_->model(id).on[device].fixed() + state.link_in.fixed();
    const double exposed = std::max(shortest, std::sqrt(epoch * overhead)) / 2;
    const double urgent = std::max(compute, context_->avoidable_fetch_seconds(id, device, indices));
    const double scale =
        std::max(std::min(exposed / std::min(copy, compute), seconds / urgent), shortest / std::max(copy, compute));
    return static_cast<std::size_t>(static_cast<double>(indices.size()) * std::min(scale, 1.0));
  }

  /// Time spent on the wrong number of streams is lost, so the search for it takes short steps. It could never end if
  /// they were too short to give each stream a grain.
  [[nodiscard]] double search_step_seconds(std::size_t id, std::size_t device, range available) const {
    const stream_tuner& tuner = context_->model(id).on[device].streams;
    const std::size_t width = std::max(tuner.streams(), tuner.due_trial().value_or(0));
    const range grains = context_->with_remainder(id, available, width * context_->group(id).grain);
    return 2 * std::max(context_->shortest_batch(id, device), context_->compute_seconds(id, device, grains));
  }

  [[nodiscard]] double target_seconds(std::size_t id, std::size_t device, range available) const {
    const task_cost& cost = context_->model(id).on[device];
    const bool known = cost.rate.known();
    const device_outlooks::outlook& own = outlooks_->of(device);
    const double queued = own.queued / own.stretch;
    const bool searching = cost.streams.due_trial() || (cost.streams.searching() && !known);
    const double longest = searching ? search_step_seconds(id, device, available) : forever;
    if (!has_rivals(id)) return known ? longest : std::min(longest, queued * tuning::batch::unshared_untimed_part);
    const double left =
        std::min(queued, (known ? outlooks_->recent_fair_finish(id) : outlooks_->fair_finish(id)) - own.free_at);
    if (!known) return std::min(left * tuning::batch::untimed_part, longest);
    if (context_->model(id).map_is_new()) return std::min(left * tuning::batch::unmapped_part, longest);
    const double epoch = outlooks_->now() + left;
    const bool calm = context_->settled && cost.rate.calm() && cost.streams.noise() < tuning::batch::calm_noise;
    const double shortest_calm =
        std::max(tuning::batch::calm_part_of_epoch * epoch, tuning::batch::calm_fixed_costs * cost.fixed());
    const double committed =
        context_->device(device).traits.queues_ahead
            ? left * (calm ? tuning::batch::calm_queued_part : tuning::batch::queued_part)
            : std::min(tuning::batch::unqueued_part * left, tuning::batch::unqueued_part_of_epoch * epoch);
    const double stagger = 1 - tuning::batch::stagger * static_cast<double>(device % tuning::batch::stagger_period);
    return std::min(std::max(committed * stagger, calm ? shortest_calm : 0), longest);
  }

  const schedule_context* context_;
  const device_outlooks* outlooks_;
};

}  // namespace yoke::detail
