#pragma once

#include <yoke/detail/control/cost_map.hpp>
#include <yoke/detail/control/link_model.hpp>
#include <yoke/detail/device/device_traits.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/instruction/command_pool.hpp>
#include <yoke/detail/instruction/residency.hpp>
#include <yoke/detail/instruction/transfers.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <set>
#include <utility>
#include <vector>

namespace yoke::detail {

/// When a share does not fit, this much of the budget is for streaming and the rest stays resident.
inline double streaming_bytes(double budget) {
  return std::max(budget * tuning::streaming::part_of_budget,
                  std::min(budget * tuning::streaming::part_of_small_budget, tuning::streaming::enough_bytes));
}

/// Consecutive indices that a device was given at once, as one item on each of `width` streams.
/// It is the unit that is sized and timed.
struct batch {
  std::size_t task = 0;
  range indices;
  std::size_t width = 0;
  std::size_t first_lane = 0;
  double thread_seconds = 0;
  double queued_seconds = 0;
  std::size_t skipped = 0;  ///< Indices, because of a stop.
  bool trial = false;       ///< Of another number of streams.
  bool onto_idle = false;   ///< Nothing stood in its way, so its round trip shows the device's latency.
  double seconds = 0;       ///< Predicted, as is the next.
  double copy_seconds = 0;
  double unblocked_at = 0;         ///< When its last predecessor ended; predicted while `waits` is positive.
  std::size_t waits = 0;           ///< Commands that it waits for, apart from the device's own items.
  std::vector<command*> items;     ///< Those still in flight.
  std::vector<timed_range> ended;  ///< The others.
  double first_start = forever;    ///< These five by the device's clock.
  double last_start = -forever;
  double mean_end = 0;
  double last_end = -forever;
  double mean_duration = 0;

  /// Keeps the lists' capacity.
  void reset(std::size_t id, range first) {
    batch blank;
    blank.items = std::move(items);
    blank.ended = std::move(ended);
    *this = std::move(blank);
    ended.clear();
    task = id;
    indices = first;
  }

  /// So that adding that many items, and ending them, allocates nothing.
  void reserve(std::size_t most_items) {
    items.reserve(most_items);
    ended.reserve(most_items);
  }

  void end_item(command& item, const outcome& result) {
    const double took = std::max(result.end - result.start, 1e-9);
    first_start = std::min(first_start, result.start);
    last_start = std::max(last_start, result.start);
    last_end = std::max(last_end, result.end);
    mean_end += result.end / static_cast<double>(width);
    mean_duration += took / static_cast<double>(width);
    thread_seconds += result.thread_seconds > 0 ? result.thread_seconds : took - result.queued_seconds;
    queued_seconds += result.queued_seconds;
    skipped += result.skipped;
    ended.push_back({item.step().device, item.step().indices, took});
    std::erase(items, &item);
  }
};

/// Whether waiting for `earlier` can leave the device of `item` idle.
inline bool holds_up(const command& earlier, const command& item) {
  return earlier.step().what != action::run || earlier.step().device != item.step().device;
}

/// The latest copy over one direction of a device's link.
struct link_use {
  action what = action::run;  ///< With the next, its stream.
  std::size_t device = 0;
  double bytes = 0;
  double heard_at = -forever;  ///< By the dispatcher's clock.
};

/// What the dispatcher knows of a device, whatever the task.
struct device_state {
  /// So many that the fixed cost of their copy is nothing.
  static constexpr double many_bytes = 1e9;

  device_traits traits;
  bool host_tasks_only = false;  ///< Not one of the user's: it stands in when none of those works in host memory.

  link_model link_in;
  link_model link_out;
  link_model link_from_peers;
  double latency = 0;  ///< From submitting an item to hearing of its end, less the item's own time.
  double pace = 1;     ///< How long its items are taking just now, over what the models say.
  std::size_t latency_samples = 0;
  double speed = 1;         ///< Beside the other devices, in any task. It starts as the rated speed.
  double speed_weight = 0;  ///< Of the timings behind that: one over the square of its relative error.
  double shortest_item = forever;

  std::set<launcher> loaded;  ///< The bodies of unsplit tasks that have run here.

  std::list<batch> in_flight;
  std::list<batch> beside;       ///< Unsplit tasks on its other lanes, which hold up none of those.
  double last_heard = 0;         ///< When a batch last completed, by the dispatcher's clock.
  double last_end = -forever;    ///< The same by the device's.
  double busy_until = -forever;  ///< By the device's clock, with `beside` counted.
  std::size_t last_width = 1;
  std::size_t last_issued_width = 1;
  double link_free_at = 0;
  double backlog = 0;  ///< When it will have done what other runs have given it.
  link_use last_in;
  link_use last_out;
  std::size_t spare_bytes = 0;  ///< The budget that is not set aside for its shares.
  double resident = 1;          ///< The part of each share, at its end, that stays in its memory.
  device_report counters;

  /// Adds to a report what the device's traits say.
  void describe(device_report& totals) const {
    totals.name = traits.name;
    totals.peak_memory_bytes = has_memory() ? traits.memory->peak() : 0;
  }

  [[nodiscard]] std::list<batch>& list_for(const batch& which) { return which.first_lane == 0 ? in_flight : beside; }
  /// For a copy that crosses one.
  [[nodiscard]] link_model& link_for(action copy) {
    if (copy == action::peer) return link_from_peers;
    return copy == action::upload ? link_in : link_out;
  }
  [[nodiscard]] bool has_memory() const { return traits.memory != nullptr; }
  /// The most that a command is likely to cost apart from its work.
  [[nodiscard]] double fixed_seconds() const { return std::min(shortest_item, tuning::forecast::usual_fixed_seconds); }
  [[nodiscard]] bool has_timed_host_link() const { return link_in.has_rate() || link_out.has_rate(); }
  [[nodiscard]] bool full() const {
    return has_memory() && spare_bytes < traits.memory->budget() / tuning::streaming::full_divisor;
  }
  /// The most that one batch may need outside the homes.
  [[nodiscard]] std::size_t guest_limit() const {
    const auto evicting = static_cast<std::size_t>(streaming_bytes(static_cast<double>(traits.memory->budget())));
    return (full() ? evicting : spare_bytes) / tuning::streaming::batches;
  }
  [[nodiscard]] double upload_seconds(double bytes) const { return link_seconds(link_in, link_out, bytes); }
  [[nodiscard]] double download_seconds(double bytes) const { return link_seconds(link_out, link_in, bytes); }
  /// Without the fixed cost of a copy.
  [[nodiscard]] double upload_seconds_per_byte() const { return upload_seconds(many_bytes) / many_bytes; }
  [[nodiscard]] double download_seconds_per_byte() const { return download_seconds(many_bytes) / many_bytes; }

 private:
  [[nodiscard]] double link_seconds(const link_model& wanted, const link_model& opposite, double bytes) const {
    return bytes > 0 && has_memory() ? wanted.seconds(bytes, opposite) : 0;
  }
};

/// An executor's devices, with their memories and the commands in flight. It outlasts graphs and runs.
class device_table {
 public:
  std::vector<device_state> devices;
  command_pool commands;
  transfers copies{commands};
  residency memories;
  std::list<batch> spare_batches;
  bool has_device_memory = false;
  double planning_seconds = 0;  ///< Real time, for benchmarks. No choice depends on it.
  bool has_surveyed_links = false;
  bool knows_backlogs = false;  ///< In this epoch. The waits for other runs are then no part of a task's time.
  double timing_error = tuning::forecast::guessed_timing_error;  ///< Of a short command, relative.
  const link_model* timed_peer_link = nullptr;                   ///< The latest that has shown its rate.
  std::shared_ptr<const void> simulation;  ///< Tells one set of simulated devices from another. Null for real ones.
  const task* longest_task = nullptr;      ///< Of the unsplit ones in this epoch, unless all are tiny.
  double longest_seconds = 0;
  /// Whether a loop with a flag makes another pass. Its first task has just read the flag on the host, and no writer
  /// can have started since. Simulated devices compute no flags, and replace this.
  std::function<bool(const task& loop, std::size_t passes)> loop_goes_on = [](const task& loop,
                                                                              std::size_t /*passes*/) {
    return *loop.accesses.front().buffer->host().data != std::byte{0};
  };

  explicit device_table(const std::vector<device_traits>& listed)
      : devices(listed.size()), memories(memories_of(listed), copies) {
    for (std::size_t i = 0; i < listed.size(); ++i) {
      devices[i].traits = listed[i];
      devices[i].speed = listed[i].speed_hint;
    }
    has_device_memory = std::ranges::any_of(devices, &device_state::has_memory);
  }
  device_table(const device_table&) = delete;
  device_table& operator=(const device_table&) = delete;
  ~device_table() = default;

  void recycle(std::size_t device, const batch& done) {
    std::list<batch>& list = devices[device].list_for(done);
    spare_batches.splice(spare_batches.begin(), list,
                         std::ranges::find(list, &done, [](const batch& each) { return &each; }));
  }

  [[nodiscard]] bool has_gpus() const {
    return std::ranges::any_of(devices, [](const device_state& each) { return each.traits.has_streams(); });
  }

  /// How many of the devices are the user's. They come first.
  [[nodiscard]] std::size_t listed() const { return devices.size() - (devices.back().host_tasks_only ? 1 : 0); }

  /// For comparing devices. Their first samples include set-up, and differ by more than their latencies do, so until a
  /// device has more it is credited with the least that any has shown.
  [[nodiscard]] double comparable_latency(std::size_t device) const {
    if (devices[device].latency_samples >= tuning::latency::comparable_samples) return devices[device].latency;
    double least = 0;
    for (const device_state& each : devices) {
      if (each.latency > 0 && (least == 0 || each.latency < least)) least = each.latency;
    }
    return least;
  }

  /// The legs of a copy through the host overlap from one item to the next, so the slower one counts. They also stand
  /// in for a peer link that has not been timed, unless they are guesses themselves and another peer link is not.
  [[nodiscard]] double copy_seconds(std::size_t from, std::size_t to, double bytes) const {
    const link_model* direct = &devices[to].link_from_peers;
    if (!direct->has_rate()) direct = devices[to].has_timed_host_link() ? nullptr : timed_peer_link;
    if (bytes > 0 && direct != nullptr && copies.are_peers(from, to)) return direct->seconds(bytes, *direct);
    const auto slower_leg = [&](double size) {
      return std::max(devices[from].download_seconds(size), devices[to].upload_seconds(size));
    };
    if (bytes == 0 || !copies.are_peers(from, to)) return slower_leg(bytes);
    // A small copy to the host may be staged, and one to a peer is not.
    return slower_leg(bytes) - std::max(slower_leg(1) - tuning::forecast::usual_fixed_seconds, 0.0);
  }

  /// Between epochs: each device is to take rows over the faster of its links.
  void choose_sources() {
    constexpr auto bytes = static_cast<double>(tuning::link::enough_bytes);
    copies.begin_epoch();
    for (std::size_t device = 0; device < devices.size(); ++device) {
      const link_model& direct = devices[device].link_from_peers;
      copies.set_prefers_peers(
          device, direct.has_rate() && direct.seconds(bytes, direct) < devices[device].upload_seconds(bytes));
    }
  }

  /// How long it would take to bring `device` the rows of `window` that it lacks.
  [[nodiscard]] double fetch_seconds(std::size_t device, const storage& buffer, range window) const {
    return fetch_seconds(device, buffer, window,
                         [&](range rows) { return static_cast<double>(buffer.bytes_of(rows)); });
  }

  /// The same for what some indices need through one access.
  [[nodiscard]] double fetch_seconds(std::size_t device, const task& job, const access& through, range indices) const {
    return fetch_seconds(device, *through.buffer, job.window(through, indices),
                         [&](range rows) { return job.needed_bytes(through, indices, rows); });
  }

 private:
  template <class BytesOf>
  [[nodiscard]] double fetch_seconds(std::size_t device, const storage& buffer, range window, BytesOf bytes_of) const {
    const device_state& to = devices[device];
    const replica* own = buffer.find_replica(to.traits.memory.get());
    double seconds = 0;
    for (const range rows : unwrap(window, buffer.rows())) {
      bool has_all = rows.empty();
      if (own != nullptr && !has_all) {
        own->extents.for_each_holding(rows, buffer.rows(),
                                      [&](const extent& place) { has_all = has_all || place.valid.covers(rows); });
      }
      if (has_all) continue;
      range_set missing = buffer.zero().gaps(rows);
      if (own != nullptr) take_from(buffer, *own, missing, [](const extent& /*holder*/, range /*part*/) {});
      copies.take_from_others(buffer, device, own, missing, [&](const extent& holder, range part) {
        seconds += holder.at->memory ? copy_seconds(holder.at->device, device, bytes_of(part))
                                     : to.upload_seconds(bytes_of(part));
      });
    }
    return seconds;
  }

  static std::vector<std::shared_ptr<device_memory>> memories_of(const std::vector<device_traits>& listed) {
    std::vector<std::shared_ptr<device_memory>> all;
    all.reserve(listed.size());
    for (const device_traits& traits : listed) all.push_back(traits.memory);
    return all;
  }
};

}  // namespace yoke::detail
