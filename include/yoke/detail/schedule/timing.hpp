#pragma once

#include <yoke/detail/schedule/forecast.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/time_counts.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

// What each completion teaches at once, within the epoch.
namespace yoke::detail {

inline void learn_from_copy(device_table& host, const command& done, double seconds) {
  device_state& state = host.devices[done.device];
  const auto bytes = static_cast<double>(done.bytes);
  state.counters.copy_seconds += seconds;
  if (done.what == action::upload) state.link_in.observe(bytes, seconds);
  if (done.what == action::peer) state.link_from_peers.observe(bytes, seconds);
  if (done.what == action::download) state.link_out.observe(bytes, seconds);
  if (done.what == action::upload || done.what == action::peer) state.counters.bytes_in += done.bytes;
  if (done.what == action::download || done.what == action::peer)
    host.devices[done.source_device].counters.bytes_out += done.bytes;
}

/// The time that a batch added to its device's busy time. Overlapping items stretch each other, so their own times
/// would count some of it twice. Items that queue for a full GPU start their timers together and end in turn, so their
/// mean would make more streams look faster. Only their ends show that, but the ends are the noisier measure.
inline double exclusive_seconds(device_state& state, const batch& done) {
  constexpr double resolution = 1e-8;
  constexpr double queueing_in_a_batch = 1.2;  // Two items that take turns give 4/3, and more give more.
  constexpr double queueing_in_a_flow = 1.3;
  const bool flows_on =
      done.width > 1 && state.last_width == done.width && done.first_start < state.last_end + done.mean_duration / 4;
  // Streams that flow on from one batch to the next drift apart, so their starts say nothing.
  const double by_items = done.mean_duration + (flows_on ? 0 : done.last_start - done.first_start);
  const double by_ends = flows_on ? done.mean_end - state.last_end : done.last_end - done.first_start;
  state.last_end = done.mean_end;
  state.last_width = done.width;
  const bool queued = by_ends > (flows_on ? queueing_in_a_flow : queueing_in_a_batch) * by_items;
  return std::max(queued ? by_ends : by_items, resolution);
}

inline void learn_latency(device_state& state, const batch& done, double seconds, double now) {
  if (!done.onto_idle) return;
  const double issued_at = done.unblocked_at - state.latency;
  const double sample = now - issued_at - seconds;
  if (state.latency_samples++ == 0) {
    state.latency = std::clamp(sample, 1e-7, 200e-6);
    return;
  }
  // A long batch's own timing error would drown it, and a busy host makes single samples far too long. So does the
  // start of a stream, which is why an early estimate gives way at once to a shorter sample.
  constexpr std::size_t early_samples = 4;
  const bool replaces_cold = state.latency_samples <= early_samples && sample > 0 && sample < state.latency;
  const double gain = std::min(replaces_cold ? 1 : 0.25, 4 * state.latency / seconds);
  state.latency *= 1 + gain * std::clamp(sample / state.latency - 1, -2.0, 2.0);
}

inline void learn_streams(task_cost& cost, const batch& done, double rate, bool telling) {
  if (done.trial) {
    cost.streams.observe_trial(rate);
  } else if (const auto factor = telling ? cost.streams.observe(rate) : std::nullopt) {
    cost.recent.scale_rate(*factor);
    cost.rate.scale(*factor);
  }
}

inline void learn_from_unsplit(const schedule_context& work, std::size_t device, const batch& done, double now) {
  device_state& state = work.host.devices[device];
  const double seconds = done.first_lane == 0 ? exclusive_seconds(state, done) : done.mean_duration;
  const task& job = work.job(done.task);
  count_unsplit_time(work.host, state, job, done, seconds);
  if (state.traits.slow_first_item && state.loaded.insert(job.on_cuda).second) return;
  if (done.first_lane == 0) learn_latency(state, done, seconds, now);
  work.learnt.durations->record(work.graph.tasks[done.task].origin, device, seconds);
}

/// `ahead` is how much more work the device has in this epoch, in seconds.
inline void learn_from_batch(const schedule_context& work, std::size_t device, const batch& done, double now,
                             double ahead) {
  device_state& state = work.host.devices[device];
  const task& job = work.job(done.task);
  task_model& model = work.model(done.task);
  task_cost& cost = model.on[device];
  const double seconds = exclusive_seconds(state, done);
  count_split_time(state, done, seconds, cost.fixed());
  const bool loading = !std::exchange(cost.loaded, true) && state.traits.slow_first_item;
  const double predicted = cost.has_rate() ? work.compute_seconds(done.task, device, done.indices) : 0;
  if (loading || !cost.gate.admits(done.indices, seconds, predicted)) {
    if (done.trial) cost.streams.drop_trial();
    return;
  }
  learn_latency(state, done, seconds, now);

  const std::size_t grain = work.group(done.task).grain;
  const double amount = model.map.work(done.indices);
  const double rate = cost.recent.net(seconds) / amount;
  const bool telling = cost.shows_rate(seconds);
  const bool usual_width = !done.trial && done.width == cost.streams.streams();

  const bool knew_fixed = cost.recent.separated();
  if (usual_width || done.indices.size() <= grain) cost.recent.observe(amount, seconds);
  if (usual_width && telling && cost.rate.known()) {
    constexpr double largest_step = 8;  // One wild timing must not write a device off.
    const double ratio = std::clamp(rate / cost.rate.level(), state.pace / largest_step, state.pace * largest_step);
    const bool marked = ratio > 1.5 * state.pace || 1.5 * ratio < state.pace;
    state.pace *= std::pow(ratio / state.pace, std::max(evidence(seconds, ahead), marked ? 0.7 : 0));
  }
  model.record(done, seconds);
  ++cost.batches;
  // The batches so far were counted as all work.
  if (!knew_fixed) count_overhead(state.counters, static_cast<double>(cost.batches) * cost.fixed());
  cost.largest = std::max(cost.largest, done.indices.size());
  // One grain of a finely divided task takes little but the fixed cost, and would make the device look slow.
  const bool coarse = job.size / grain <= 64 * work.host.listed();
  const bool large_enough = !coarse && cost.batches > 1 && done.indices.size() >= work.first_size(done.task);
  cost.rough_rate = cost.rough_rate || (usual_width && (coarse || large_enough));
  learn_streams(cost, done, rate, usual_width && telling && cost.has_rate());
}

}  // namespace yoke::detail
