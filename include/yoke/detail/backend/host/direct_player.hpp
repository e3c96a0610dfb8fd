#pragma once

#include <yoke/detail/backend/host/lane_pool.hpp>
#include <yoke/detail/backend/step_player.hpp>
#include <yoke/detail/util/clock.hpp>

#include <functional>
#include <optional>
#include <utility>

namespace yoke::detail {

/// Carries out each step at once, on its own thread. It keeps its lane from one item to the next, unless it sleeps or
/// another run wants one: two runs whose threads each held some lanes could otherwise wait for each other.
class direct_player final : public step_player {
 public:
  /// The lease is null for a copy.
  using executor = std::function<void(const instruction&, lane_pool::lease*, outcome&)>;

  direct_player(lane_pool& lanes, const run_origin& run, executor execute)
      : lanes_(&lanes), run_(&run), execute_(std::move(execute)) {}

  void work(const recorded_step& step, outcome& result, bool /*is_timed*/) override {
    result.start = result.end = clock_seconds();
    if (lanes_->contended()) lease_.reset();
    const bool is_item = step.what.what == action::run;
    result.queued_seconds = is_item && !lease_ ? lease_.emplace(*lanes_, *run_).waited() : 0;
    execute_(step.what, is_item && lease_ ? &*lease_ : nullptr, result);
    result.end = clock_seconds();
  }

  void before_sleep() noexcept override { lease_.reset(); }
  void end_window(const replay_window& /*window*/, const thread_program& /*program*/) override { lease_.reset(); }

 private:
  lane_pool* lanes_;
  const run_origin* run_;
  executor execute_;
  std::optional<lane_pool::lease> lease_;
};

}  // namespace yoke::detail
