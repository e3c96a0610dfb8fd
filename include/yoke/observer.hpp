#pragma once
#include <yoke/impl/hide_macros.hpp>

#include <yoke/report.hpp>

#include <cstddef>
#include <functional>
#include <optional>

namespace yoke {

/// Where a run stands. It is good until the call that it was given to returns.
struct run_progress {
  std::size_t run = 0;                      ///< Tells runs apart: no two of a process have the same.
  std::size_t epochs = 0;                   ///< Those that have ended.
  std::optional<std::size_t> total_epochs;  ///< Unknown when a predicate decides.
  double seconds = 0;
  std::function<report()> so_far;  ///< Makes the report, as if the run had ended here.
};

/// Follows the runs of the executors that it is attached to. It is called on a run's own thread, so runs that overlap
/// call it at once.
class observer {
 public:
  virtual ~observer() = default;

  /// After each epoch, before the predicate. It may do what a predicate may, and what it throws ends the run.
  virtual void on_epoch(const run_progress& /*now*/) {}

  /// Once for each run that got its graph and its buffers, whether it finished, was stopped or threw.
  virtual void on_end(const run_progress& /*now*/) noexcept {}
};

}  // namespace yoke

#include <yoke/impl/restore_macros.hpp>
