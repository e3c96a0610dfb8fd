#pragma once

#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/runtime/buffer_locks.hpp>
#include <yoke/detail/runtime/context_pool.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/util/clock.hpp>
#include <yoke/observer.hpp>
#include <yoke/report.hpp>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Runs graphs in real time: takes the turns that a run needs, counts its epochs, and reports.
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
    if (graph.user.held_above(body_owner)) refuse_own_graph();
    const device_loan while_running;
    // It holds nothing while it waits, since another run's predicate may need that.
    while (graph.user.lock_unless(request.stop)) {
      std::unique_lock mine(graph.user, std::adopt_lock);
      if (graph.running) refuse_own_graph();
      const buffer_locks buffers(compiled(graph));
      const std::shared_ptr<storage>& busy = buffers.busy();
      if (!busy && request.instead) return hold_for(graph, request, buffers);
      if (!busy) return run_epochs({graph, request, context_pool::lease(contexts(), graph), buffers, started});
      mine.unlock();
      reentrant_lock& user = shared_storage::of(*busy).user();
      if (!user.lock_unless(request.stop)) break;
      user.unlock();
    }
    return make_report({true, {}}, started, {});
  }

 private:
  struct holdings {
    graph_state& graph;
    const run_request& request;
    const context_pool::lease& hired;
    const buffer_locks& at_start;
    double started = 0;
    mutable std::unique_ptr<buffer_locks> after_change = nullptr;

    [[nodiscard]] const buffer_locks& buffers() const { return after_change ? *after_change : at_start; }
  };

  struct progress {
    bool stopped = false;
    run_context::counters totals;
  };

  class run_scope {
   public:
    explicit run_scope(graph_state& graph) : graph_(&graph) {
      graph.running = true;
      ++runs_on_this_thread;
      exit_watch::arm();
    }
    run_scope(const run_scope&) = delete;
    run_scope& operator=(const run_scope&) = delete;
    ~run_scope() {
      graph_->running = false;
      --runs_on_this_thread;
    }

   private:
    graph_state* graph_;
  };

  [[noreturn]] static void refuse_own_graph() { throw error("a graph cannot be run from inside its own run"); }

  static report hold_for(graph_state& graph, const run_request& request, const buffer_locks& buffers) {
    const run_scope running(graph);
    if (request.on_start) request.on_start();
    report made;
    const std::exception_ptr failure = failure_of([&] { made = request.instead(); });
    end_with(failure, buffers);
    return made;
  }

  report run_epochs(const holdings& held) {
    const run_scope running(held.graph);
    if (held.request.on_start) held.request.on_start();
    progress made;
    made.totals.devices.resize(held.hired.context().host().devices.size());
    try {
      const auto observers = watch(held.request, [&] { return report_so_far(held, made); });
      const std::exception_ptr failure = failure_of([&] {
        while (next_epoch(held, made, observers.get())) {
        }
      });
      if (failure || !held.request.is_stage) end_with(failure, held.buffers());
    } catch (const no_device_error& refused) {  // The likely cause is a GPU that was left out.
      std::string message = refused.what();
      const report so_far = make_report(std::move(made), held.started, {});
      for (const std::string& note : so_far.notes()) message += "; " + note;
      throw error(message);
    }
    return make_report(std::move(made), held.started, held.hired.state()->notes());
  }

  template <class Work>
  static std::exception_ptr failure_of(Work work) {
    try {
      work();
    } catch (...) {
      return std::current_exception();
    }
    return nullptr;
  }

  /// Makes lent memory current however the run has ended, and throws the first failure.
  static void end_with(const std::exception_ptr& failure, const buffer_locks& buffers) {
    const std::exception_ptr in_returning = buffers.return_borrowed();
    if (failure || in_returning) std::rethrow_exception(failure ? failure : in_returning);
  }

  static bool next_epoch(const holdings& held, progress& made, run_watch* observers) {
    const run_request& request = held.request;
    if (made.totals.epochs == request.epochs) return false;
    // A predicate has changed a setting. Any new buffer is the graph's own, so nobody else has it.
    if (!held.graph.compiled) held.after_change = std::make_unique<buffer_locks>(compiled(held.graph));
    if (!request.is_stage) held.buffers().require_whole();
    const std::size_t left = request.epochs ? *request.epochs - made.totals.epochs : 0;
    made.stopped = request.stop.stop_requested() ||
                   !held.hired.context().run_epoch(held.hired.state(), held.buffers(), left, request,
                                                   observers != nullptr ? observers : request.whole_run, made.totals);
    if (made.stopped) return false;
    ++made.totals.epochs;
    held.graph.count_epoch();
    if (observers == nullptr && !request.done) return true;
    const double called = clock_seconds();
    if (observers != nullptr) observers->epoch_ended();
    const bool goes_on = !request.done || !request.done();
    made.totals.info.predicate_seconds += clock_seconds() - called;
    return goes_on;
  }

  [[nodiscard, gnu::cold]] report report_so_far(const holdings& held, const progress& made) {
    return make_report(progress(made), held.started, held.hired.state()->notes());
  }

  [[nodiscard]] report make_report(progress&& made, double started, const std::vector<std::string>& more_notes) {
    const bool is_directed = std::fegetround() != FE_TONEAREST;
    return contexts().inspect(
        [&](const device_table& host, const model_cache& /*learnt*/, std::vector<std::string> notes) {
          run_context::counters& totals = made.totals;
          close_accounts(host, totals.devices, totals.info);
          notes.insert(notes.end(), more_notes.begin(), more_notes.end());
          if (const std::string* failure = contexts().trace_failure()) notes.push_back(*failure);
          if (is_directed && contexts().has_used_a_gpu(totals.devices))
            notes.emplace_back("the caller has set a rounding mode, but kernels on a GPU always round to nearest");
          return report(totals.epochs, clock_seconds() - started, std::move(totals.devices), std::move(notes),
                        made.stopped, std::move(totals.info));
        });
  }

  std::mutex observers_mutex_;
  std::vector<std::shared_ptr<observer>> observers_;
  std::atomic<bool> observed_ = false;
  std::atomic<context_pool*> contexts_;  // Owned.
};

}  // namespace yoke::detail
