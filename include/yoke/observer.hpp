#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/report.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>

namespace yoke {

/// Where a run stands. It is good until the call that it was given to returns.
struct run_progress {
  std::size_t run = 0;                      ///< Tells runs apart: no two of a process have the same.
  std::size_t epochs = 0;                   ///< Those that have ended.
  std::optional<std::size_t> total_epochs;  ///< Unknown when a predicate decides.
  double seconds = 0;
  std::function<report()> so_far;  ///< Makes the report, as if the run had ended here.
};

/// A device that has ended no work for far longer than was predicted.
struct device_stall {
  std::size_t run = 0;     ///< As in run_progress.
  std::size_t device = 0;  ///< Its position in the executor's list.
  std::string task;        ///< Empty when it is on a copy.
  double seconds = 0;
  std::optional<double> predicted_seconds;  ///< Nothing when the work has not been timed before.
  std::string message;                      ///< All that in one line, with the device's name.
};

/// Follows the runs of the executors that it is attached to. It is called on a run's own thread, so runs that overlap
/// call it at once.
class observer {
 public:
  virtual ~observer() = default;

  /// After each epoch, before the predicate. It may do what a predicate may, and what it throws ends the run.
  virtual void on_epoch(const run_progress& /*now*/) {}

  /// Return true if on_epoch() leaves the run's buffers and graph alone. Epochs then need not wait for it, and it may
  /// hear of each a few milliseconds late, or under in_flight of many at a time.
  [[nodiscard]] virtual bool only_watches() const noexcept { return false; }

  /// Once for each run that got its graph and its buffers, whether it finished, was stopped or threw.
  virtual void on_end(const run_progress& /*now*/) noexcept {}

  /// Once for each stall, during the epoch, on a thread of yoke's. It may request a stop, but must leave the run's
  /// buffers and graph alone.
  virtual void on_stall(const device_stall& /*stall*/) noexcept {}
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
