#pragma once

#include <yoke/detail/schedule/device_outlooks.hpp>
#include <yoke/detail/schedule/model/time_counts.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/estimation.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

// What each completion teaches at once, within the epoch.
namespace yoke::detail {

/// A copy's timer also runs while another stream's copy has the link. Returns its own part of `seconds`.
inline double own_link_seconds(link_use& last, const instruction& done, double seconds, double now) {
  const auto bytes = static_cast<double>(done.bytes);
  const link_use other = std::exchange(last, {done.what, done.device, bytes, now});
  if (other.what == done.what && other.device == done.device) return seconds;
  return std::clamp(now - other.heard_at, seconds * (bytes / (bytes + other.bytes)), seconds);
}

inline bool comes_in(const instruction& copy) { return copy.what == action::upload || copy.what == action::peer; }
inline bool goes_out(const instruction& copy) { return copy.what == action::download || copy.what == action::peer; }

inline void count_copies(device_table& table, const instruction& done, std::size_t times, double seconds) {
  device_report& counters = table.devices[done.device].counters;
  counters.copy_seconds += static_cast<double>(times) * seconds;
  if (comes_in(done)) counters.bytes_in += times * done.bytes;
  if (goes_out(done)) table.devices[done.source_device].counters.bytes_out += times * done.bytes;
}

inline void learn_from_copy(device_table& table, const instruction& done, double seconds, double now) {
  device_state& state = table.devices[done.device];
  count_copies(table, done, 1, seconds);
  double own = seconds;
  if (comes_in(done)) own = own_link_seconds(state.last_in, done, own, now);
  if (goes_out(done)) own = own_link_seconds(table.devices[done.source_device].last_out, done, own, now);
  if (!comes_in(done) && !goes_out(done)) return;
  link_model& link = state.link_for(done.what);
  // The other copy may have had a far slower link, so its part is only a guess.
  if (own == seconds || !link.has_rate()) link.observe(static_cast<double>(done.bytes), own);
  if (done.what == action::peer && link.has_rate()) table.timed_peer_link = &link;
}

/// The time that a batch added to its device's busy time. Overlapping items stretch each other, so their own times
/// would count some of it twice. Items that queue for a full GPU start their timers together and end in turn, so their
/// mean would make more streams look faster. Only their ends show that, but the ends are the noisier measure.
inline double exclusive_seconds(device_state& state, const batch& done) {
  constexpr double resolution = 1e-8;
  const bool flows_on = done.width > 1 && state.last_width == done.width &&
                        done.first_start < state.last_end + tuning::queueing::flow_gap * done.mean_duration;
  // Streams that flow on from one batch to the next drift apart, so their starts say nothing.
  const double by_items = done.mean_duration + (flows_on ? 0 : done.last_start - done.first_start);
  const double by_ends = flows_on ? done.mean_end - state.last_end : done.last_end - done.first_start;
  state.last_end = done.mean_end;
  state.last_width = done.width;
  const bool queued = by_ends > (flows_on ? tuning::queueing::in_a_flow : tuning::queueing::in_a_batch) * by_items;
  return std::max(queued ? by_ends : by_items, resolution);
}

inline void learn_latency(device_state& state, const batch& done, double seconds, double now) {
  if (!done.onto_idle) return;
  const double issued_at = done.unblocked_at - state.latency;
  const double sample = now - issued_at - seconds;
  if (state.latency_samples++ == 0) {
    state.latency = std::clamp(sample, tuning::latency::least_first, tuning::latency::most_first);
    return;
  }
  using tuning::latency::largest_error;
  const bool replaces_cold =
      state.latency_samples <= tuning::latency::cold_samples && sample > 0 && sample < state.latency;
  const double gain = std::min(replaces_cold ? 1 : tuning::latency::gain,
                               tuning::latency::longest_useful_batch * state.latency / seconds);
  state.latency *= 1 + gain * std::clamp(sample / state.latency - 1, -largest_error, largest_error);
}

inline void learn_streams(task_cost& cost, const batch& done, double rate, bool shows_rate) {
  if (done.trial) {
    cost.streams.observe_trial(rate);
  } else if (const auto factor = shows_rate ? cost.streams.observe(rate) : std::nullopt) {
    cost.recent.scale_rate(*factor);
    cost.rate.scale(*factor);
  }
}

/// The part of a batch's `seconds` that it waited for other runs, if the backlogs account for that.
inline double backlog_wait(const schedule_context& context, const batch& done, double seconds) {
  return context.table().knows_backlogs && done.queued_seconds < seconds ? done.queued_seconds : 0;
}

/// False when its time was not believed.
inline bool learn_from_unsplit(schedule_context& context, std::size_t device, const batch& done, double now) {
  device_state& state = context.device(device);
  const double seconds = done.first_lane == 0 ? exclusive_seconds(state, done) : done.mean_duration;
  const task& job = context.job(done.task);
  count_unsplit_time(context.table(), state, job, done, seconds);
  if (state.traits.slow_first_item && state.loaded.insert(job.on_cuda).second) return false;
  if (done.first_lane == 0) learn_latency(state, done, seconds, now);
  context.learnt().durations().record(context.graph.tasks[done.task].origin, device,
                                      seconds - backlog_wait(context, done, seconds));
  return true;
}

/// `ahead` is how much more work the device has in this epoch, in seconds.
inline void learn_from_batch(schedule_context& context, std::size_t device, const batch& done, double now,
                             double ahead) {
  device_state& state = context.device(device);
  task_model& model = context.model(done.task);
  task_cost& cost = model.on[device];
  const double elapsed = exclusive_seconds(state, done);
  const double seconds = elapsed - backlog_wait(context, done, elapsed);
  count_split_time(state, done, elapsed, cost.fixed());
  const bool loading = !std::exchange(cost.loaded, true) && state.traits.slow_first_item;
  const double predicted = cost.has_rate() ? context.compute_seconds(done.task, device, done.indices) : 0;
  if (loading || !cost.gate.admits(done.indices, seconds, predicted)) {
    if (done.trial) cost.streams.drop_trial();
    return;
  }
  learn_latency(state, done, elapsed, now);

  const std::size_t grain = context.group(done.task).grain;
  const double amount = model.map.work(done.indices);
  const double rate = cost.recent.net(seconds) / amount;
  const bool shows_rate = cost.shows_rate(seconds);
  const bool usual_width = !done.trial && done.width == cost.streams.streams();

  const bool knew_fixed = cost.recent.separated();
  if (usual_width || done.indices.size() <= grain) cost.observe(amount, seconds);
  if (usual_width && shows_rate && cost.rate.known()) {
    using tuning::pace::largest_step, tuning::pace::marked_ratio;
    const double ratio = std::clamp(rate / cost.rate.level(), state.pace / largest_step, state.pace * largest_step);
    const bool marked = ratio > marked_ratio * state.pace || marked_ratio * ratio < state.pace;
    state.pace *=
        std::pow(ratio / state.pace, std::max(evidence(seconds, ahead), marked ? tuning::pace::marked_gain : 0));
  }
  if (usual_width && shows_rate && model.epochs == 0 && state.speed_weight > 0)
    model.costliest = std::max(model.costliest, rate * state.speed);
  model.record(done, seconds);
  ++cost.batches;
  ++cost.timings;
  state.shortest_item = std::min(state.shortest_item, seconds);
  // The batches so far were counted as all work.
  if (!knew_fixed) count_overhead(state.counters, static_cast<double>(cost.batches) * cost.fixed());
  cost.largest = std::max(cost.largest, done.indices.size());
  // One grain of a finely divided task takes little but the fixed cost, and would make the device look slow.
  const bool coarse = context.is_coarse(done.task);
  const bool large_enough = !coarse && cost.batches > 1 && done.indices.size() >= context.first_size(done.task);
  cost.rough_rate = cost.rough_rate || (usual_width && (coarse || large_enough));
  const std::size_t streams = cost.streams.streams();
  learn_streams(cost, done, rate, usual_width && shows_rate && cost.has_rate());
  if (cost.streams.streams() != streams) ++context.explorations;
}

}  // namespace yoke::detail
