#pragma once

#include <yoke/error.hpp>
#include <yoke/report.hpp>
#include <yoke/runtime/background_run.hpp>

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/runtime.hpp>
#endif

#include <chrono>
#include <memory>
#include <utility>

namespace yoke {

/// A run in the background. Destroying or replacing the handle waits for the run, and drops any exception from it.
/// When another exception destroys it, the run is stopped first.
class [[nodiscard]] run_handle {
 public:
  /// Refers to no run.
  run_handle() = default;

  /// Returns the run's report, or throws what the run threw. It may be called again, and from any thread.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  report wait() const { return run().wait(); }

  /// Whether the run has ended by then.
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) const {
    return run().wait_for(timeout);
  }

  [[nodiscard]] bool done() const { return run().done(); }

  /// The run ends once its items in flight have.
  void request_stop() const { run().request_stop(); }

 private:
  friend struct detail::handles;
  run_handle(detail::handles /*library*/, std::unique_ptr<detail::background_run> state) : state_(std::move(state)) {}

  [[nodiscard]] detail::background_run& run() const {
    if (!state_) throw error("this handle refers to no run");
    return *state_;
  }

  std::unique_ptr<detail::background_run> state_;
};

}  // namespace yoke
