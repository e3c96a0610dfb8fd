#pragma once

#include <yoke/backend/body_scope.hpp>
#include <yoke/report.hpp>
#include <yoke/runtime/compiled.hpp>
#include <yoke/runtime/crew_pool.hpp>
#include <yoke/runtime/entry_points.hpp>
#include <yoke/runtime/graph_state.hpp>
#include <yoke/runtime/tenancy.hpp>

#include <cstddef>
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
  engine(std::optional<std::vector<device_recipe>> recipes, strategy_maker policy)
      : crews_(std::move(recipes), std::move(policy)) {}

  [[nodiscard]] crew_pool& crews() { return crews_; }

  report run(graph_state& graph, const run_request& request) {
    const double started = clock_seconds();
    if (graph.user.held_above(body_owner)) refuse_own_graph();
    const device_loan while_running;
    // It holds nothing while it waits, since another run's predicate may need that.
    while (graph.user.lock_unless(request.stop)) {
      std::unique_lock mine(graph.user, std::adopt_lock);
      if (graph.running) refuse_own_graph();
      auto buffers = std::make_unique<tenancy>(compiled(graph));
      const std::shared_ptr<storage> busy = buffers->busy();
      if (!busy && request.instead) return hold_for(graph, request, *buffers);
      if (!busy) return run_epochs({graph, request, crew_pool::lease(crews_, graph), buffers, started});
      mine.unlock();
      turn& user = shared_storage::of(*busy).user();
      if (!user.lock_unless(request.stop)) break;
      user.unlock();
    }
    return make_report({0, true, {}}, started, {});
  }

 private:
  struct holdings {
    graph_state& graph;
    const run_request& request;
    const crew_pool::lease& hired;
    std::unique_ptr<tenancy>& buffers;
    double started = 0;
  };

  struct progress {
    std::size_t epochs = 0;
    bool stopped = false;
    crew::tally totals;
  };

  class run_scope {
   public:
    explicit run_scope(graph_state& graph) : graph_(&graph) {
      graph.running = true;
      ++runs_on_this_thread;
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

  static report hold_for(graph_state& graph, const run_request& request, const tenancy& buffers) {
    const run_scope running(graph);
    if (request.on_start) request.on_start();
    report made;
    try {
      made = request.instead();
    } catch (...) {
      static_cast<void>(buffers.return_borrowed());
      throw;
    }
    if (const auto failure = buffers.return_borrowed()) std::rethrow_exception(failure);
    return made;
  }

  report run_epochs(const holdings& held) {
    const run_scope running(held.graph);
    if (held.request.on_start) held.request.on_start();
    progress made{0, false, crew::tally(held.hired.staff().host().devices.size())};
    try {
      while (next_epoch(held, made)) {
      }
    } catch (const no_device_error& refused) {  // The likely cause is a GPU that was left out.
      static_cast<void>(held.buffers->return_borrowed());
      std::string message = refused.what();
      const report so_far = make_report(std::move(made), held.started, {});
      for (const std::string& note : so_far.notes()) message += "; " + note;
      throw error(message);
    } catch (...) {
      static_cast<void>(held.buffers->return_borrowed());
      throw;
    }
    if (const auto failure = held.request.is_stage ? nullptr : held.buffers->return_borrowed())
      std::rethrow_exception(failure);
    return make_report(std::move(made), held.started, held.hired.state()->notes());
  }

  static bool next_epoch(const holdings& held, progress& made) {
    const run_request& request = held.request;
    if (made.epochs == request.epochs) return false;
    // A predicate has changed a setting. Any new buffer is the graph's own, so nobody else has it.
    if (!held.graph.compiled) held.buffers = std::make_unique<tenancy>(compiled(held.graph));
    if (!request.is_stage) held.buffers->require_whole();
    const std::size_t left = request.epochs ? *request.epochs - made.epochs : 0;
    made.stopped = request.stop.stop_requested() ||
                   !held.hired.staff().run_epoch(held.hired.state(), *held.buffers, left, request, made.totals);
    if (made.stopped) return false;
    ++made.epochs;
    held.graph.count_epoch();
    return !request.done || !request.done();
  }

  [[nodiscard]] report make_report(progress made, double started, const std::vector<std::string>& more_notes) {
    return crews_.inspect([&](const machine& host, const knowledge& /*learnt*/, std::vector<std::string> notes) {
      made.totals.resize(host.listed());
      for (std::size_t i = 0; i < made.totals.size(); ++i) host.devices[i].describe(made.totals[i]);
      notes.insert(notes.end(), more_notes.begin(), more_notes.end());
      return report(made.epochs, clock_seconds() - started, std::move(made.totals), std::move(notes), made.stopped);
    });
  }

  crew_pool crews_;
};

}  // namespace yoke::detail
