#pragma once

#include <yoke/detail/schedule/placement/row_ledger.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/detail/tuning/placement.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace yoke::detail {

/// The clocks of a forecast: when each device, and each direction of its link, is next free.
class link_queues {
 public:
  struct copy {
    std::optional<std::size_t> source;  ///< Nothing for the host's memory.
    row_ledger::holding* from = nullptr;
    std::size_t to = 0;
    range rows;
    double bytes = 0;
    double times = 1;       ///< In an epoch.
    bool is_whole = false;  ///< Every item needs all of it.
    bool is_halo = false;
    bool is_hidden = false;  ///< A halo of kernels that are long enough to run beside it, however small it is.
    bool is_urgent = false;  ///< Nothing could run beside it.
    bool is_staged = false;
    double leaves_at = 0;  ///< For its last link.
  };

  struct item_times {
    double edges_end = 0;
    double end = 0;
  };

  explicit link_queues(const schedule_context& context) : context_(&context), clocks_(context.devices()) {}

  void set_replayed(bool is_replayed) {
    is_replayed_ = is_replayed;
    for (std::size_t each = 0; each < clocks_.size(); ++each) {
      // A replay's round trips bypass the dispatcher, whose own are all that has been timed.
      const bool is_guessed =
          has_streams(each) && (is_replayed || device(each).latency_samples < tuning::latency::comparable_samples);
      clocks_[each].latency = is_guessed ? tuning::forecast::usual_latency : context_->table().comparable_latency(each);
    }
  }

  [[nodiscard]] bool is_replayed() const { return is_replayed_; }
  [[nodiscard]] double free_at(std::size_t device) const {
    return std::max(clocks_[device].compute, clocks_[device].needed_last);
  }

  [[nodiscard]] std::size_t devices_used() const {
    return static_cast<std::size_t>(std::ranges::count(clocks_, true, &clock::is_used));
  }

  /// That the busiest link has spent on bytes.
  [[nodiscard]] double byte_seconds() const { return std::ranges::max(clocks_, {}, &clock::byte_seconds).byte_seconds; }

  /// Where the epoch `follows_on`, a link that fell idle before its device did starts on its copies that much earlier.
  void begin_epoch(bool follows_on) {
    for (clock& each : clocks_) {
      const auto start = [&](double link) { return follows_on ? std::min(link - each.compute, 0.0) : 0; };
      each = {.latency = each.latency, .in = {start(each.in.free_at)}, .out = {start(each.out.free_at)}};
    }
  }

  /// Returns the epoch's length. Unless the host `waits`, a replay's next epoch is already queued.
  [[nodiscard]] double end_epoch(bool waits) const {
    double end = 0;
    for (std::size_t each = 0; each < clocks_.size(); ++each) {
      const bool makes_trip = !is_replayed_ || (waits && has_streams(each));
      if (clocks_[each].is_used) end = std::max(end, free_at(each) + (makes_trip ? clocks_[each].latency : 0));
    }
    if (devices_used() == 1 || waits) return end;
    // Each GPU's thread has its stream wait for the last epoch of every other.
    const double submission =
        tuning::forecast::launch_seconds + static_cast<double>(devices_used() + 1) * tuning::forecast::event_seconds;
    return std::max(end + tuning::forecast::handover_seconds, is_replayed_ ? submission : 0);
  }

  /// From the end of a task on one device until one that waits for all of it starts on another.
  [[nodiscard]] double gate_seconds(std::size_t from, std::size_t to) const {
    return is_replayed_ ? handover(from, to) : (clocks_[from].latency + clocks_[to].latency) / 2;
  }

  void add_copy(const copy& added) { copies_.push_back(added); }

  /// Those of one task. All leave before any arrives, as in a recording.
  void carry_out_copies() {
    for (copy& each : copies_) each.leaves_at = each.source ? send(each) : 0;
    for (const copy& each : copies_) receive(each);
    copies_.clear();
  }

  /// An item, after its copies.
  item_times run(std::size_t device, double opens, double fixed, double work) {
    clock& own = clocks_[device];
    own.is_used = true;
    const double start = std::max({own.compute, opens, own.needed_first});
    const double submission = has_streams(device) ? own.edge_items * tuning::forecast::edge_submission_seconds : 0;
    own.compute = std::max(start + std::max(fixed * (1 + own.edge_items) + work, submission),
                           is_replayed_ ? own.uploaded : own.uploaded_before);
    own.uploaded_before = own.uploaded;
    own.needed_first = own.uploaded = own.edge_items = 0;
    own.in.held_until = own.out.held_until = -forever;
    return {start + fixed, free_at(device)};
  }

 private:
  struct link_clock {
    double free_at = 0;
    double held_until = -forever;  // By the present task's copies between kernels.
  };

  struct clock {
    double latency = 0;
    double compute = 0;
    link_clock in = {};
    link_clock out = {};
    double byte_seconds = 0;
    double needed_last = 0;  // The dynamic path computes in batches, each as its rows arrive, and so ends no sooner.
    bool is_used = false;
    // Of its next item.
    double needed_first = 0;  // When the rows arrive that it needs before it starts.
    double uploaded = 0;      // When the last of those from the host do.
    double edge_items = 0;
    // The same for the item before. On the dynamic path the next task runs beside those uploads, but no later one.
    double uploaded_before = 0;
  };

  [[nodiscard]] const device_state& device(std::size_t number) const { return context_->device(number); }
  [[nodiscard]] bool has_streams(std::size_t number) const { return device(number).traits.has_streams(); }

  [[nodiscard]] double handover(std::size_t from, std::size_t to) const {
    if (from == to) return 0;
    const bool queues = device(from).traits.queues_ahead && device(to).traits.queues_ahead;
    if (queues || (is_replayed_ && !has_streams(from) && !has_streams(to))) return tuning::forecast::handover_seconds;
    if (!is_replayed_) return (clocks_[from].latency + clocks_[to].latency) / 2;
    return clocks_[has_streams(from) ? from : to].latency / 2;
  }

  /// Whether it takes the device's own time, and not only its link's.
  [[nodiscard]] bool is_inline(const copy& which, std::size_t on) const {
    const bool is_small = which.is_urgent || (which.bytes <= tuning::replay::inline_copy_bytes && !which.is_hidden);
    return !device(on).traits.copies_overlap || (is_replayed_ && has_streams(on) && is_small);
  }

  [[nodiscard]] bool is_direct(const copy& which) const {
    return which.source && context_->table().copies.are_peers(*which.source, which.to);
  }

  /// Shares' edges are items of their own, so that halos travel while the rest is computed.
  [[nodiscard]] bool has_edge_item(const copy& which, std::size_t on) const {
    return which.is_halo && (!is_replayed_ || (device(on).has_memory() && !is_inline(which, on)));
  }

  /// Of a leg through the host. Some of the small copies that have been timed were staged, and a replay pins what it
  /// can, so it goes by the rate of large ones.
  [[nodiscard]] double leg_seconds(const copy& which, std::size_t on, action direction) const {
    const device_state& own = device(on);
    const bool is_upload = direction == action::upload;
    double seconds = 0;
    if (is_replayed_ && has_streams(on)) {
      seconds = own.fixed_seconds() +
                which.bytes * (is_upload ? own.upload_seconds_per_byte() : own.download_seconds_per_byte());
    } else {
      seconds = is_upload ? own.upload_seconds(which.bytes) : own.download_seconds(which.bytes);
    }
    return which.times * (seconds + (which.is_staged ? clocks_[on].latency : 0));
  }

  /// Returns when the copy ends. One between kernels holds up only the same task's others, since those of later tasks
  /// may have left before it.
  double occupy(link_clock& link, const copy& which, std::size_t on, double ready, double seconds) {
    if (!is_inline(which, on)) return link.free_at = std::max({link.free_at, link.held_until, ready}) + seconds;
    return link.held_until = clocks_[on].compute = std::max({link.free_at, clocks_[on].compute, ready}) + seconds;
  }

  double send(const copy& which) {
    const std::size_t source = *which.source;
    row_ledger::holding& from = *which.from;
    clock& own = clocks_[source];
    const bool is_early =
        has_edge_item(which, source) && tuning::halos_to_reorder * which.rows.size() <= from.unsaved.size();
    const double ready = is_early ? from.edges_ready : from.ready;
    if (!device(source).has_memory() || is_direct(which)) return ready;
    if (contains(from.sent, which.rows)) return from.sent_at;
    const double end = occupy(own.out, which, source, ready, leg_seconds(which, source, action::download));
    own.byte_seconds +=
        which.times * (device(source).download_seconds(which.bytes) - device(source).download_seconds(1));
    from.sent = which.rows;
    return from.sent_at = end;
  }

  void receive(const copy& which) {
    clock& own = clocks_[which.to];
    double at = which.source ? which.leaves_at + which.times * handover(*which.source, which.to) : 0;
    if (device(which.to).has_memory()) {
      const auto seconds = [&](double bytes) {
        return which.times * (is_direct(which) ? context_->table().copy_seconds(*which.source, which.to, bytes)
                                               : device(which.to).upload_seconds(bytes));
      };
      const bool crosses_host = which.source && !is_direct(which);
      if (is_direct(which)) at = std::max(at, clocks_[*which.source].out.free_at);
      at = occupy(own.in, which, which.to, at,
                  crosses_host ? leg_seconds(which, which.to, action::upload) : seconds(which.bytes));
      if (is_direct(which)) clocks_[*which.source].out.free_at = at;
      own.byte_seconds += seconds(which.bytes) - seconds(1);
    }
    const bool is_pipelined = !is_replayed_ && !which.is_whole;
    double& needed = is_pipelined ? own.needed_last : own.needed_first;
    needed = std::max(needed, at);
    if (!which.source) own.uploaded = std::max(own.uploaded, at);
    if (which.source && has_edge_item(which, which.to))
      own.edge_items = std::min(own.edge_items + 1, is_replayed_ ? 2.0 : 1.0);
  }

  const schedule_context* context_;
  std::vector<clock> clocks_;
  std::vector<copy> copies_;
  bool is_replayed_ = false;
};

}  // namespace yoke::detail
