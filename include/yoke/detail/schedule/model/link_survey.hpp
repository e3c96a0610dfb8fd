#pragma once

#include <yoke/detail/control/link_model.hpp>
#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/tuning/estimation.hpp>
#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Times each device's link to the host, and then to a peer, before any data is committed to it. It copies bytes that
/// mean nothing, in pairs of one size, and believes the faster of each pair. Their difference shows the timers' noise.
/// The size grows until a pair shows the rate.
class link_survey {
 public:
  explicit link_survey(device_table& table) : table_(&table) {}
  link_survey(const link_survey&) = delete;
  link_survey& operator=(const link_survey&) = delete;
  ~link_survey() { close(); }

  [[nodiscard]] bool is_open() const { return !links_.empty(); }

  void open() {
    host_ = host_block::on_own_pages(tuning::link::enough_bytes);
    links_.resize(table_->devices.size());
    for (std::size_t device = 0; device < links_.size(); ++device) {
      const device_state& state = table_->devices[device];
      if (!state.has_memory() || !state.traits.copies_overlap || state.traits.memory->lost()) continue;
      link& own = links_[device];
      own.room = std::min(tuning::link::enough_bytes,
                          state.traits.memory->available() / tuning::link_survey::memory_divisor / 2);
      if (own.room >= tuning::link_survey::second_bytes) own.block = state.traits.memory->allocate(2 * own.room);
    }
    for (std::size_t device = 0; device < links_.size(); ++device) {
      if (links_[device].block != nullptr) begin(device, action::upload);
    }
    finish_if_idle();
  }

  /// One of its copies has ended.
  void complete(const instruction& copy, double seconds) {
    link& own = links_[copy.device];
    if (copy.what == action::zero) return;
    if (!own.first_of_pair) {
      own.first_of_pair = seconds;
      return;
    }
    link_model& model = table_->devices[copy.device].link_for(copy.what);
    note_noise(*own.first_of_pair, seconds);
    model.observe(static_cast<double>(copy.bytes), std::min(seconds, *std::exchange(own.first_of_pair, std::nullopt)));
    if (copy.what == action::peer && model.has_rate()) table_->timed_peer_link = &model;
    if (model.has_rate() || copy.bytes <= tuning::link_survey::first_bytes || copy.bytes == own.room) return;
    const double wanted = tuning::link_survey::aim * model.bytes_to_show_rate();
    const auto least = static_cast<double>(copy.bytes * tuning::link_survey::least_growth);
    issue_pair(copy.device, copy.what,
               static_cast<std::size_t>(std::min(std::max(wanted, least), static_cast<double>(own.room))));
  }

  /// When no command is in flight: goes on to the peer links, or closes.
  void advance() {
    for (std::size_t device = 0; device < links_.size() && !has_begun_peers_; ++device) {
      if (links_[device].block != nullptr && choose_peer(device)) begin(device, action::peer);
    }
    has_begun_peers_ = true;
    finish_if_idle();
  }

  /// No command is in flight.
  void close() noexcept {
    for (std::size_t device = 0; device < links_.size(); ++device) {
      const link& own = links_[device];
      if (own.block != nullptr) table_->devices[device].traits.memory->release(own.block, 2 * own.room);
    }
    links_.clear();
    has_begun_peers_ = false;
    host_.pins.reset();  // Before the pages go.
    host_ = {};
  }

 private:
  void finish_if_idle() {
    if (table_->commands.in_flight() > 0) return;
    table_->has_surveyed_links = true;
    close();
  }

  struct link {
    std::byte* block = nullptr;  // Copies arrive in its first half, and leave from its second.
    std::size_t room = 0;        // Each half's.
    std::size_t peer = 0;
    std::optional<double> first_of_pair;
  };

  void note_noise(double first, double second) {
    squared_errors_ += 2 * std::pow((first - second) / std::max(first + second, tuning::latency::least_first), 2);
    table_->timing_error = std::max(std::sqrt(squared_errors_ / ++pairs_), tuning::forecast::least_timing_error);
  }

  /// The next in a ring, so that no two share a source.
  bool choose_peer(std::size_t device) {
    for (std::size_t step = 1; step < links_.size(); ++step) {
      const std::size_t other = (device + step) % links_.size();
      if (links_[other].block == nullptr || !table_->copies.are_peers(other, device)) continue;
      links_[device].peer = other;
      return true;
    }
    return false;
  }

  void begin(std::size_t device, action what) {
    link& own = links_[device];
    if (what == action::upload && choose_peer(device))
      issue({.what = action::zero, .device = device, .to = own.block + own.room, .bytes = own.room});
    if (table_->devices[device].link_for(what).has_rate()) return;
    issue_pair(device, what, tuning::link_survey::first_bytes);
    issue_pair(device, what, tuning::link_survey::second_bytes);
  }

  void issue_pair(std::size_t device, action what, std::size_t bytes) {
    instruction copy{.what = what, .device = device, .from = host_.data, .to = links_[device].block, .bytes = bytes};
    if (what == action::peer) {
      const link& source = links_[copy.source_device = links_[device].peer];
      copy.from = source.block + source.room;
      if (bytes > source.room) return;
    } else {
      copy.host = &host_;
    }
    issue(copy);
    issue(copy);
  }

  void issue(const instruction& step) { table_->commands.issue(step, {}); }

  device_table* table_;
  host_block host_;
  std::vector<link> links_;  // By device. Empty unless it is open.
  bool has_begun_peers_ = false;
  double pairs_ = 0;
  double squared_errors_ = 0;
};

}  // namespace yoke::detail
