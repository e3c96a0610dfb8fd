#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/device.hpp>
#include <yoke/error.hpp>
#include <yoke/graph.hpp>
#include <yoke/in_flight.hpp>
#include <yoke/observer.hpp>
#include <yoke/policy.hpp>
#include <yoke/report.hpp>
#include <yoke/run_handle.hpp>
#include <yoke/scalar.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

namespace yoke {
namespace detail {

template <class Executor>
const std::shared_ptr<engine>& engine_of(const Executor& runner) {
  if (!handles::state(runner)) throw error("this executor has been moved from");
  return handles::state(runner);
}

/// Null on a single host.
template <class Executor>
rank_group* ranks_of(const Executor& runner) {
  return handles::ranks(runner).get();
}

}  // namespace detail

/// Runs graphs on a list of devices, and keeps what it learns from one run to the next.
/// Several threads may use it at once. Runs that share a graph or a buffer take turns.
class executor {
 public:
  /// Every usable GPU and the CPU, less a core for each GPU, unless YOKE_DEVICES names others. They are looked for
  /// at the first run.
  executor();

  template <policy Policy = policies::adaptive>
  explicit executor(const std::vector<device>& devices, Policy chosen = {})
      : state_(make_engine(devices, [chosen = std::move(chosen)](std::size_t count) {
          return detail::make_strategy(chosen, count);
        })) {}

  executor(executor&&) noexcept = default;
  executor& operator=(executor&&) noexcept = default;
  ~executor() = default;

  /// When a body throws, the work in flight drains and the exception comes out as it is. A stop makes it return once
  /// the items in flight have ended.
  report run(const graph& tasks, std::size_t epochs = 1, std::stop_token stop = {});

  /// The same, with epochs that overlap.
  report run(const graph& tasks, std::size_t epochs, in_flight overlap, std::stop_token stop = {});

  /// Runs a stream of unknown length. When a task leaves `more` false, the tasks that were added after the last which
  /// writes it are skipped, that epoch is not counted, and those before it are finished.
  report run_while(const graph& tasks, const scalar<bool>& more, in_flight overlap, std::stop_token stop = {});

  /// Runs epochs until `done()`, which is called after each and may read and write buffers and scalars.
  template <std::predicate Predicate>
  report run_until(const graph& tasks, Predicate done, std::stop_token stop = {}) {
    return run_now(tasks, {std::nullopt, std::ref(done), std::move(stop)});
  }

  /// Returns at once. Whatever this thread then does with the graph or its buffers waits for the run. The graph and the
  /// executor may be destroyed meanwhile.
  run_handle run_async(const graph& tasks, std::size_t epochs = 1, std::stop_token stop = {});
  run_handle run_async(const graph& tasks, std::size_t epochs, in_flight overlap, std::stop_token stop = {});
  run_handle run_while_async(const graph& tasks, const scalar<bool>& more, in_flight overlap,
                             std::stop_token stop = {});

  template <std::predicate Predicate>
  run_handle run_until_async(const graph& tasks, Predicate done, std::stop_token stop = {}) {
    const auto owned = std::make_shared<Predicate>(std::move(done));
    return run_later(tasks, {std::nullopt, [owned]() -> bool { return (*owned)(); }, std::move(stop)});
  }

  /// Tells `watcher` about each run that starts from now on, until it is detached.
  void attach(const std::shared_ptr<observer>& watcher);

  /// Runs in progress keep it to their end.
  void detach(const std::shared_ptr<observer>& watcher);

 protected:
  /// With the devices of `other` and all that it learns. Each run waits for the turn that `take_turn` gives it.
  executor(detail::handles /*library*/, const executor& other, detail::turn_taker take_turn)
      : state_(detail::engine_of(other)), take_turn_(std::move(take_turn)) {}

  void spread_over(std::shared_ptr<detail::rank_group> ranks) { ranks_ = std::move(ranks); }

 private:
  friend struct detail::handles;

  static std::shared_ptr<detail::engine> make_engine(const std::vector<device>& devices, detail::strategy_maker policy);
  void address(detail::run_request& request) const;
  [[nodiscard]] report run_now(const graph& tasks, detail::run_request request) const;
  run_handle run_later(const graph& tasks, detail::run_request request) const;

  std::shared_ptr<detail::engine> state_;
  std::shared_ptr<detail::rank_group> ranks_;
  detail::turn_taker take_turn_;
};

}  // namespace yoke

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/impl/executor.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
