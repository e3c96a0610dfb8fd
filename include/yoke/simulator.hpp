#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/graph.hpp>
#include <yoke/in_flight.hpp>
#include <yoke/policy.hpp>
#include <yoke/report.hpp>
#include <yoke/simulated_host.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

namespace yoke {
namespace detail {
class graph_simulation;
}  // namespace detail

/// Runs graphs on a described host in virtual time, through the executor's own dispatcher, and keeps what that learns
/// from one run to the next. Bodies do not run and buffers keep their values. It is for one thread at a time.
class simulator {
 public:
  template <policy Policy = policies::adaptive>
  explicit simulator(const simulated_host& host, Policy chosen = {})
      : state_(open(host, [&](std::size_t count) { return detail::make_strategy(std::move(chosen), count); })) {}

  simulator(simulator&&) noexcept = default;
  simulator& operator=(simulator&&) noexcept = default;
  ~simulator() = default;

  /// What each task of that name takes, whole, at speed 1. A host task takes that on any host. Others take no time.
  void cost(const std::string& name, double seconds);

  /// For how many passes the flag of each repeat_while or when of that name holds. Otherwise it holds for one.
  void passes(const std::string& name, std::size_t count);

  /// As the executor's, but a stop is heeded between epochs. The report's times are virtual, and include the host's
  /// reads since the last run.
  report run(const graph& tasks, std::size_t epochs = 1, std::stop_token stop = {});
  report run(const graph& tasks, std::size_t epochs, in_flight overlap, std::stop_token stop = {});

  /// What `done()` reads and writes is charged for, but it reads no results.
  template <std::predicate Predicate>
  report run_until(const graph& tasks, Predicate done, std::stop_token stop = {}) {
    return run_now(tasks, {std::nullopt, std::ref(done), std::move(stop)});
  }

 private:
  friend struct detail::handles;

  static std::shared_ptr<detail::graph_simulation> open(const simulated_host& host,
                                                        const detail::strategy_maker& policy);
  [[nodiscard]] detail::graph_simulation& state() const;
  [[nodiscard]] report run_now(const graph& tasks, const detail::run_request& request) const;

  std::shared_ptr<detail::graph_simulation> state_;
};

namespace detail {

// For yoke's own benchmarks and tests.

/// Each duration that the scheduler is told then has an error, of that relative standard deviation.
void add_timer_noise(simulator& host, double deviation, std::uint64_t seed);
/// The real time that forecasts and choices of placement have taken.
double planning_seconds(const simulator& host);
/// The scheduler is not told.
void change_speed(simulator& host, std::size_t device, double speed);

}  // namespace detail

}  // namespace yoke

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/impl/simulator.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
