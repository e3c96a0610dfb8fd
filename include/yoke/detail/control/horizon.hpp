#pragma once

#include <yoke/detail/tuning/placement.hpp>

#include <algorithm>
#include <cstddef>

namespace yoke::detail {

/// The epochs over which a move may pay, counting the present one.
struct epochs_ahead {
  double sure = 1;      ///< A move that these repay is free to make.
  double expected = 1;  ///< One that only these repay is a risk.
};

/// How long a graph will go on, however it is called: run(g, n), run_until, or run(g) in a loop.
class horizon {
 public:
  /// `left` counts the epoch that begins, and is 0 when unknown. Rows of borrowed GPU memory return after each run, so
  /// for those no move outlasts it.
  void open(std::size_t left, bool moves_outlast_run = true) {
    moves_outlast_run_ = moves_outlast_run;
    begins_run_ = left != left_;
    left_ = left;
  }

  void count(std::size_t epochs) {
    past_ += static_cast<double>(epochs);
    left_ -= std::min(left_, epochs);
  }

  /// The caller has said how many. One alone says nothing, since run(g) is often called in a loop.
  [[nodiscard]] bool is_known() const { return left_ > (begins_run_ ? 1 : 0); }

  [[nodiscard]] epochs_ahead ahead(double epoch_seconds) const {
    namespace numbers = tuning::horizon;
    const auto left = static_cast<double>(left_);
    if (!moves_outlast_run_ && left_ > 0) return {left, left};
    // A later run can make its own moves, once it is known to exist.
    if (is_known()) return {left, begins_run_ ? left + std::max(numbers::later_runs * left, past_) : left};
    const double each = std::max(epoch_seconds, shortest_epoch);
    const double expected = std::max(
        {numbers::fewest_expected_epochs, numbers::expected_seconds / each, numbers::expected_times_past * past_});
    return {std::max({1.0, numbers::sure_seconds / each - past_, numbers::sure_part_of_past * past_}), expected};
  }

  [[nodiscard]] double sure_seconds(double epoch_seconds) const { return epoch_seconds * ahead(epoch_seconds).sure; }

 private:
  static constexpr double shortest_epoch = 1e-6;

  std::size_t left_ = 0;
  double past_ = 0;
  bool begins_run_ = true;
  bool moves_outlast_run_ = true;
};

}  // namespace yoke::detail
