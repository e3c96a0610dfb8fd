#pragma once

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/runtime/context_pool.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/graph_run.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/sync/run_turn.hpp>
#include <yoke/detail/util/clock.hpp>
#include <yoke/observer.hpp>
#include <yoke/report.hpp>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Runs graphs in real time: leases a run context, tells the observers, and reports.
class engine {
 public:
  engine(std::optional<std::vector<device_descriptor>> descriptors, strategy_maker policy)
      : contexts_(new context_pool(std::move(descriptors), std::move(policy))) {}
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine() { delete_unless_inherited{contexts_.load()->made_in}(contexts_.load()); }

  /// The child of a fork gets new ones, since the threads of the old are gone.
  [[nodiscard]] context_pool& contexts() {
    context_pool* present = contexts_;
    if (!present->made_in.is_inherited()) return *present;
    std::unique_ptr<context_pool> fresh = present->blank_copy();
    if (!contexts_.compare_exchange_strong(present, fresh.get())) return *present;
    never_destroy(present);
    return *fresh.release();
  }

  void set_attached(const std::shared_ptr<observer>& watcher, bool attached) {
    const std::scoped_lock lock(observers_mutex_);
    const auto known = std::ranges::find(observers_, watcher);
    if (attached && known == observers_.end()) {
      observers_.push_back(watcher);
    } else if (!attached && known != observers_.end()) {
      observers_.erase(known);
    }
    observed_ = !observers_.empty();
  }

  /// Null when there is nobody to tell.
  template <class Report>
  std::unique_ptr<run_watch> watch(const run_request& request, Report so_far) {
    if (!observed_ || request.is_stage || works_for_an_observer()) return nullptr;
    const std::scoped_lock lock(observers_mutex_);
    return std::make_unique<run_watch>(observers_, request.epochs, std::move(so_far));
  }

  report run(graph_state& graph, const run_request& request) {
    const double started = clock_seconds();
    if (request.turn && !request.turn->await(request.stop)) return make_report({.stopped = true}, started, {});
    graph_run held(graph, request);
    if (!held.has_begun()) return make_report({.stopped = true}, started, {});
    if (!request.instead) return run_epochs(graph, held, request, started);
    report made;
    held.carry_out([&] { made = request.instead(); });
    return made;
  }

 private:
  report run_epochs(graph_state& graph, graph_run& held, const run_request& request, double started) {
    context_pool::lease leased(contexts(), graph);
    run_totals totals;
    std::unique_ptr<run_watch> observers;
    const auto repeat = [&] {
      observers = watch(request, [&] { return make_report(totals, started, leased.state()->notes()); });
      const run_watch* const told = observers ? observers.get() : request.whole_run;
      const auto run_epoch = [&](const epoch_request& next) {
        return leased.context().run_epoch(leased.state_for(*next.graph), next, request, told, totals);
      };
      const auto after = [&](std::size_t epochs) { return goes_on(request, observers.get(), epochs, totals.info); };
      held.repeat(leased.context().driver().table(), totals, run_epoch, after,
                  observers && observers->may_touch_data());
    };
    try {
      held.carry_out(repeat, [&] { observers.reset(); });
    } catch (const no_device_error& refused) {  // The likely cause is a GPU that was left out.
      std::string message = refused.what();
      const report so_far = make_report(std::move(totals), started, {});
      for (const std::string& note : so_far.notes()) message += "; " + note;
      throw error(message);
    }
    return make_report(std::move(totals), started, leased.state()->notes());
  }

  static bool goes_on(const run_request& request, run_watch* observers, std::size_t epochs, run_info& info) {
    if (observers == nullptr && !request.done) return true;
    const double called = clock_seconds();
    for (std::size_t each = 0; observers != nullptr && each < epochs; ++each) observers->epoch_ended();
    const bool is_done = request.done && request.done();
    info.predicate_seconds += clock_seconds() - called;
    return !is_done;
  }

  [[nodiscard]] report make_report(run_totals totals, double started, const std::vector<std::string>& more_notes) {
    const bool is_directed = std::fegetround() != FE_TONEAREST;
    return contexts().inspect(
        [&](const device_table& table, const model_cache& /*learnt*/, std::vector<std::string> notes) {
          close_accounts(table, totals);
          notes.insert(notes.end(), totals.notes.begin(), totals.notes.end());
          notes.insert(notes.end(), more_notes.begin(), more_notes.end());
          if (const std::string* failure = contexts().trace_failure()) notes.push_back(*failure);
          if (is_directed && contexts().has_used_a_gpu(totals.devices))
            notes.emplace_back("the caller has set a rounding mode, but kernels on a GPU always round to nearest");
          return report(totals.epochs, clock_seconds() - started, std::move(totals.devices), std::move(notes),
                        totals.stopped, std::move(totals.info));
        });
  }

  std::mutex observers_mutex_;
  std::vector<std::shared_ptr<observer>> observers_;
  std::atomic<bool> observed_ = false;
  std::atomic<context_pool*> contexts_;  // Owned.
};

}  // namespace yoke::detail
