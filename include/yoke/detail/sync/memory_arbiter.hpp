#pragma once

#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/detail/util/capacity.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <vector>

namespace yoke::detail {

/// Lets the epochs of different runs overlap as long as device memory is plentiful, since none can evict what another
/// is using. Otherwise they take turns, long enough for moving the data to pay. Every call is made under the executor's
/// lock.
class memory_arbiter {
 public:
  /// One run context's.
  struct claim {
    const run_origin* run = nullptr;
    std::function<void()> give_way;  ///< Frees what others could not evict.
    std::size_t bytes = 0;
    bool in_epoch = false;

    /// An epoch with a blocked body may be waiting for the very run that asks.
    [[nodiscard]] bool is_worth_waiting_for() const { return in_epoch && run->blocked_bodies == 0; }
  };

  /// enrol() then cannot throw.
  void prepare_to_enrol() { reserve_one_more(claims_); }
  void enrol(claim& added) { claims_.push_back(&added); }

  void withdraw(claim& idle) { std::erase(claims_, &idle); }
  void count_memory(std::size_t budget) { plenty_ = std::min(plenty_, budget / tuning::arbiter::copies); }

  /// An `urgent` epoch is one that another is waiting for, and starts in whatever memory is left. False after a stop.
  bool begin_epoch(claim& own, std::size_t bytes, bool urgent, std::unique_lock<std::mutex>& lock,
                   const std::stop_token& stop) {
    const auto is_free = [&] { return bytes == 0 || (overdue_.empty() && fits(own, bytes, false)); };
    if (!urgent && !is_free()) {
      own.give_way();
      end_run(own);
      if (!changed_.wait_for(lock, stop, patience(bytes), is_free) && !take_over(own, bytes, lock, stop)) return false;
    }
    own.bytes = bytes;
    own.in_epoch = true;
    return true;
  }

  void end_epoch(claim& own) {
    own.in_epoch = false;
    if (!overdue_.empty()) changed_.notify_all();
  }

  void end_run(claim& own) {
    own.bytes = 0;
    if (claims_.size() > 1) changed_.notify_all();
  }

 private:
  [[nodiscard]] std::chrono::duration<double> patience(std::size_t bytes) const {
    for (const claim* each : claims_) bytes += each->bytes;
    return std::chrono::duration<double>(std::clamp(static_cast<double>(bytes) * tuning::arbiter::seconds_per_byte,
                                                    tuning::arbiter::shortest_turn, tuning::arbiter::longest_turn));
  }

  [[nodiscard]] bool fits(const claim& own, std::size_t bytes, bool beside_epochs_only) const {
    std::size_t others = 0;
    for (const claim* each : claims_)
      others += each != &own && (each->is_worth_waiting_for() || !beside_epochs_only) ? each->bytes : 0;
    return others == 0 || others + bytes <= plenty_;
  }

  bool take_over(claim& own, std::size_t bytes, std::unique_lock<std::mutex>& lock, const std::stop_token& stop) {
    overdue_.push_back(&own);
    constexpr std::chrono::milliseconds look_again(20);  // A body that blocks sends no word of it.
    const auto is_next = [&] { return overdue_.front() == &own && fits(own, bytes, true); };
    bool granted = false;
    while (!granted && !stop.stop_requested()) granted = changed_.wait_for(lock, stop, look_again, is_next);
    std::erase(overdue_, &own);
    changed_.notify_all();
    for (claim* each : claims_) {
      if (!granted || each->in_epoch) continue;
      each->give_way();
      each->bytes = 0;
    }
    return granted;
  }

  std::vector<claim*> claims_;
  std::deque<claim*> overdue_;
  std::size_t plenty_ = SIZE_MAX;
  std::condition_variable_any changed_;
};

}  // namespace yoke::detail
