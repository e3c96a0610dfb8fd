#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cstddef>

namespace yoke::detail {

/// How far the epochs of an unrolled graph have come. To the dispatcher, they are all one epoch.
class stream_progress {
 public:
  stream_progress(schedule_context& context, const epoch_state& state) : context_(&context), epoch_(&state) {}

  /// The epoch_state is that of an earlier epoch until begin().
  void reset() { has_begun_ = has_source_ended_ = false; }
  void begin() { has_begun_ = true; }

  /// Of a task that has just run. True for a test that finds the flag false, which must then release no successor.
  [[nodiscard]] bool ends_at(const task& job) {
    const bool ends = job.mark == epoch_mark::test && !context_->table().loop_goes_on(job, 0);
    has_source_ended_ = has_source_ended_ || ends;
    return ends;
  }

  [[nodiscard]] bool has_source_ended() const { return has_source_ended_; }

  [[nodiscard]] std::size_t finished_epochs() const {
    const auto is_reached = [this](std::size_t id) { return epoch_->tasks[id].waits == 0; };
    return has_begun_ ? static_cast<std::size_t>(std::ranges::count_if(context_->graph.epoch_ends, is_reached)) : 0;
  }

 private:
  schedule_context* context_;
  const epoch_state* epoch_;
  bool has_begun_ = false;
  bool has_source_ended_ = false;
};

}  // namespace yoke::detail
