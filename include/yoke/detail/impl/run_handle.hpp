#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/impl/entry_points.hpp>
#include <yoke/detail/runtime/background_run.hpp>
#include <yoke/error.hpp>
#include <yoke/run_handle.hpp>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke {

YOKE_DETAIL_IMPL run_handle::run_handle() noexcept = default;
YOKE_DETAIL_IMPL run_handle::run_handle(run_handle&& other) noexcept = default;
YOKE_DETAIL_IMPL run_handle::~run_handle() { detail::background_run::dispose_of(std::move(state_)); }

YOKE_DETAIL_IMPL run_handle& run_handle::operator=(run_handle&& other) noexcept {
  detail::background_run::dispose_of(std::exchange(state_, std::move(other.state_)));
  return *this;
}

YOKE_DETAIL_IMPL run_handle::run_handle(detail::handles /*library*/, std::unique_ptr<detail::background_run> state)
    : state_(std::move(state)) {}

YOKE_DETAIL_IMPL report run_handle::wait() const { return run().wait(); }

YOKE_DETAIL_IMPL bool run_handle::wait_seconds(double seconds) const {
  constexpr double longest = 1e9;  // Thirty years. Ten times that overflows the clock, and the wait would end at once.
  return run().wait_for(std::chrono::duration<double>(std::min(std::max(0.0, seconds), longest)));
}

YOKE_DETAIL_IMPL bool run_handle::done() const { return run().done(); }

YOKE_DETAIL_IMPL void run_handle::request_stop() const { run().request_stop(); }

YOKE_DETAIL_IMPL detail::background_run& run_handle::run() const {
  if (!state_) throw error("this handle refers to no run");
  return *state_;
}

}  // namespace yoke
// NOLINTEND(misc-definitions-in-headers)
