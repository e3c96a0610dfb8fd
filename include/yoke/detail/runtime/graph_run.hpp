#pragma once

#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/graph/unroller.hpp>
#include <yoke/detail/runtime/buffer_locks.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/epoch_request.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/tuning/streams.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace yoke::detail {

/// One run of a graph, on real or simulated devices: its hold on the graph and the buffers, and the loop over epochs.
class graph_run {
 public:
  /// Waits for other runs that have the graph or one of its buffers. See has_begun().
  graph_run(graph_state& graph, const run_request& request) : graph_(&graph), request_(&request) {
    if (graph.user.held_above(body_owner)) refuse_own_graph();
    // It holds nothing while it waits, since another run's predicate may need that.
    while (take(graph.user)) {
      graph_lock_ = std::unique_lock(graph.user, std::adopt_lock);
      if (graph.running) refuse_own_graph();
      const std::shared_ptr<storage> busy = at_start_.emplace(compiled(graph)).busy();
      if (!busy) return;
      at_start_.reset();
      graph_lock_.unlock();
      reentrant_lock& user = shared_storage::of(*busy).user();
      if (!take(user)) return;
      user.unlock();
    }
  }

  /// False when a stop came first, or it has parked.
  [[nodiscard]] bool has_begun() const { return at_start_.has_value(); }
  [[nodiscard]] const buffer_locks& buffers() const { return after_change_ ? *after_change_ : *at_start_; }

  /// Calls `work()` as the run. Makes lent memory current however that ends, then calls `at_end()`, and throws the
  /// first failure.
  template <class Work, class AtEnd = void (*)()>
  void carry_out(Work work, AtEnd at_end = [] {}) {
    const running_scope running(*graph_);
    if (request_->on_start) request_->on_start();
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    const std::exception_ptr in_returning = failure || !request_->is_stage ? buffers().return_borrowed() : nullptr;
    at_end();
    if (failure || in_returning) std::rethrow_exception(failure ? failure : in_returning);
  }

  /// `run_epoch(epoch_request)` is false when it was stopped, and may run several. `goes_on(epochs)` is asked after
  /// them. If the run `is_inspected`, that is after each.
  template <class RunEpoch, class GoesOn>
  void repeat(const device_table& table, run_totals& totals, RunEpoch run_epoch, GoesOn goes_on,
              bool is_inspected = false) {
    const std::size_t in_flight = is_inspected ? 1 : epochs_that_fit(table, totals);
    std::size_t* const count = epoch_count_if_read();
    while (totals.epochs != request_->epochs) {
      // A predicate has changed a setting. Any new buffer is the graph's own, so nobody else has it.
      if (!graph_->compiled) after_change_ = std::make_unique<buffer_locks>(compiled(*graph_));
      if (!request_->is_stage) buffers().require_whole();
      const std::size_t left = request_->epochs ? *request_->epochs - totals.epochs : 0;
      const std::size_t most_at_once = is_inspected || request_->done ? 1 : std::max<std::size_t>(left, 1);
      const epoch_request next{graph_, &buffers(), left, most_at_once, count};
      try {
        const bool unrolls = in_flight > 1 || request_->flag;
        totals.stopped =
            request_->stop.stop_requested() ||
            !(unrolls ? run_unrolled(table, totals, run_epoch, left, in_flight, is_inspected) : run_epoch(next));
      } catch (...) {
        tell_before_failing(goes_on, count_new_epochs(totals));
        throw;
      }
      const std::size_t finished = count_new_epochs(totals);
      if ((finished > 0 && !goes_on(finished)) || totals.stopped || totals.has_ended) return;
    }
  }

 private:
  class running_scope {
   public:
    explicit running_scope(graph_state& graph) : graph_(&graph) {
      graph.running = true;
      ++runs_on_this_thread;
      exit_watch::arm();
    }
    running_scope(const running_scope&) = delete;
    running_scope& operator=(const running_scope&) = delete;
    ~running_scope() {
      graph_->running = false;
      --runs_on_this_thread;
    }

   private:
    graph_state* graph_;
  };

  [[nodiscard]] bool take(reentrant_lock& lock) const {
    if (lock.try_lock()) return true;
    return !(request_->parks_on && request_->parks_on(lock)) && lock.lock_unless(request_->stop);
  }

  template <class GoesOn>
  static void tell_before_failing(GoesOn& goes_on, std::size_t finished) noexcept {
    try {
      if (finished > 0) goes_on(finished);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report
    }
  }

  /// As many of those that were asked for as the devices have room for, with their versions of the buffers.
  [[nodiscard]] std::size_t epochs_that_fit(const device_table& table, run_totals& totals) const {
    const std::size_t wanted = std::min(request_->in_flight, tuning::unrolling::most_in_flight);
    if (wanted == 1 || !table.has_device_memory) return wanted;
    double room = -static_cast<double>(buffers().graph()->bytes);
    std::size_t memories = 0;
    for (const device_state& each : table.devices) {
      room += each.has_memory() ? static_cast<double>(each.traits.memory->budget()) : 0;
      memories += each.has_memory() ? 1 : 0;
    }
    const std::size_t bytes = unroller::bytes_per_epoch(*graph_, request_->flag);
    const auto needed = static_cast<double>(bytes * std::min(memories, tuning::unrolling::devices_per_version));
    room = std::max(room, 0.0);
    if (needed * static_cast<double>(wanted - 1) <= room) return wanted;
    const std::size_t fitting = 1 + static_cast<std::size_t>(room / needed);
    totals.notes.push_back("in_flight is lowered to " + std::to_string(fitting) + ", since each further epoch has " +
                           std::to_string(bytes) +
                           " bytes of buffers of its own, and the devices' budgets hold no more");
    return fitting;
  }

  /// Runs the next several epochs as one graph. `left` is 0 when unknown.
  template <class RunEpoch>
  bool run_unrolled(const device_table& table, run_totals& totals, RunEpoch& run_epoch, std::size_t left,
                    std::size_t in_flight, bool is_inspected) {
    if (!graph_->unrolled || !graph_->unrolled->is_for(in_flight, request_->flag))
      graph_->unrolled = std::make_shared<unroller>(*graph_, in_flight, request_->flag);
    unroller& epochs = *graph_->unrolled;
    const std::size_t length = is_inspected ? 1 : epochs.next_length(left > 0 ? left : SIZE_MAX);
    const std::shared_ptr<graph_state> unrolled = epochs.unroll(length);
    const buffer_locks versions(compiled(*unrolled));  // Each is this run's already, or hidden.
    const auto settle = [&] {
      if (!table.simulation) epochs.settle(length, totals.new_epochs, totals.has_ended);
    };
    bool is_unstopped = false;
    try {
      is_unstopped = run_epoch(epoch_request{unrolled.get(), &versions, divide_up(left, length)});
    } catch (...) {
      settle();
      throw;
    }
    settle();
    return is_unstopped;
  }

  [[nodiscard]] std::size_t* epoch_count_if_read() const {
    const auto& all = buffers().graph()->buffers;
    const bool is_read =
        std::ranges::any_of(all, [&](const planned_buffer& each) { return each.data == graph_->epoch; });
    return is_read ? reinterpret_cast<std::size_t*>(graph_->epoch->host().data) : nullptr;
  }

  std::size_t count_new_epochs(run_totals& totals) {
    const std::size_t count = std::exchange(totals.new_epochs, 0);
    totals.epochs += count;
    if (count > 0) graph_->count_epochs(count);
    return count;
  }

  [[noreturn]] static void refuse_own_graph() { throw error("a graph cannot be run from inside its own run"); }

  graph_state* graph_;
  const run_request* request_;
  device_loan while_running_;
  std::unique_lock<reentrant_lock> graph_lock_;
  std::optional<buffer_locks> at_start_;
  std::unique_ptr<buffer_locks> after_change_;
};

}  // namespace yoke::detail
