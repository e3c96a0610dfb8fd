#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/util/handles.hpp>
#include <yoke/error.hpp>
#include <yoke/report.hpp>

#include <chrono>
#include <memory>

namespace yoke {
namespace detail {
class background_run;
}  // namespace detail

/// A run in the background. Destroying or replacing the handle waits for the run, and drops any exception from it.
/// When another exception destroys it, the run is stopped first.
class [[nodiscard]] run_handle {
 public:
  /// Refers to no run.
  run_handle() noexcept;
  run_handle(run_handle&& other) noexcept;
  run_handle& operator=(run_handle&& other) noexcept;
  ~run_handle();

  /// Returns the run's report, or throws what the run threw. It may be called again, and from any thread.
  report wait() const;  // NOLINT(modernize-use-nodiscard)

  /// Whether the run has ended by then.
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) const {
    return wait_seconds(std::chrono::duration<double>(timeout).count());
  }

  [[nodiscard]] bool done() const;

  /// The run ends once its items in flight have.
  void request_stop() const;

 private:
  friend struct detail::handles;
  run_handle(detail::handles /*library*/, std::unique_ptr<detail::background_run> state);

  [[nodiscard]] bool wait_seconds(double seconds) const;
  [[nodiscard]] detail::background_run& run() const;

  std::unique_ptr<detail::background_run> state_;
};

}  // namespace yoke

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/impl/run_handle.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
