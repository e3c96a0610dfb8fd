#pragma once

#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/util/clock.hpp>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The right to run bodies on a host or emulated device: one for each of its threads, shared by all the runs there.
class lane_pool {
 public:
  explicit lane_pool(std::size_t lanes) : taken_(lanes) {}

  [[nodiscard]] bool contended() const { return contended_.load(std::memory_order_relaxed); }

  /// Holds a lane for some bodies in turn. A lane that is lent goes only to other runs, so no two chunks of a run ever
  /// share one.
  class lease final : public device_right {
   public:
    lease(lane_pool& pool, const run_origin& run) : pool_(&pool), run_(&run), waited_(pool.take(*this)) {}
    lease(const lease&) = delete;
    lease& operator=(const lease&) = delete;
    ~lease() { pool_->give_back(*this); }

    [[nodiscard]] std::size_t lane() const { return lane_; }

    /// For its first lane, in seconds, as far as other runs had the lanes.
    [[nodiscard]] double waited() const { return waited_; }

    void lend() noexcept override { pool_->give_back(*this, true); }
    void reclaim() noexcept override { pool_->take(*this); }

   private:
    friend lane_pool;

    lane_pool* pool_;
    const run_origin* run_;
    std::size_t lane_ = 0;
    bool lent_ = false;
    bool has_lane_ = false;
    double waited_;  // Last, since the pool sets the rest meanwhile.
  };

 private:
  [[nodiscard]] bool suits(const lease& asking, std::size_t lane) const {
    if (asking.lent_) return lane == asking.lane_;
    return std::ranges::none_of(
        lenders_, [&](const lease* lender) { return lender->lane_ == lane && lender->run_ == asking.run_; });
  }

  void grant(lease& asking, std::size_t lane) {
    if (std::exchange(asking.lent_, false)) std::erase(lenders_, &asking);
    asking.lane_ = lane;
    asking.has_lane_ = true;
    taken_[lane] = asking.run_;
  }

  /// Returns how long it waited for other runs.
  double take(lease& asking) {
    std::unique_lock lock(mutex_);
    if (!asking.lent_) {  // Room for every lease, so that lending and reclaiming cannot fail.
      const std::size_t leases = taken_.size() + waiting_.size() + lenders_.size() + 1;
      waiting_.reserve(leases);
      lenders_.reserve(leases);
    }
    for (std::size_t lane = 0; lane < taken_.size(); ++lane) {
      if (taken_[lane] != nullptr || !suits(asking, lane)) continue;
      grant(asking, lane);
      return 0;
    }
    const double began = clock_seconds();
    const auto own_lanes = static_cast<double>(std::ranges::count(taken_, asking.run_));
    waiting_.push_back(&asking);
    contended_.store(true, std::memory_order_relaxed);
    granted_.wait(lock, [&] { return asking.has_lane_; });
    return (clock_seconds() - began) * (1 - own_lanes / static_cast<double>(taken_.size()));
  }

  /// The lane goes straight to the longest waiter, or a busy run would take it again before that had woken.
  void give_back(lease& holder, bool as_loan = false) {
    const std::scoped_lock lock(mutex_);
    holder.has_lane_ = false;
    holder.lent_ = as_loan;
    if (as_loan) lenders_.push_back(&holder);
    taken_[holder.lane_] = nullptr;
    const auto next = std::ranges::find_if(waiting_, [&](const lease* each) { return suits(*each, holder.lane_); });
    if (next == waiting_.end()) return;
    grant(**next, holder.lane_);
    waiting_.erase(next);
    contended_.store(!waiting_.empty(), std::memory_order_relaxed);
    granted_.notify_all();
  }

  std::atomic<bool> contended_ = false;
  std::mutex mutex_;
  std::condition_variable granted_;
  std::vector<const run_origin*> taken_;  // By the run that has the lane.
  std::vector<lease*> waiting_;
  std::vector<const lease*> lenders_;
};

}  // namespace yoke::detail
