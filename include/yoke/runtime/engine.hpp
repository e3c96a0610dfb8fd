#pragma once

#include <yoke/backend/body_scope.hpp>
#include <yoke/dispatch/dispatcher.hpp>
#include <yoke/report.hpp>
#include <yoke/runtime/device_set.hpp>
#include <yoke/runtime/entry_points.hpp>
#include <yoke/runtime/graph_state.hpp>
#include <yoke/runtime/relay.hpp>
#include <yoke/runtime/tenancy.hpp>
#include <yoke/runtime/turn.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Joins dispatchers to real back ends: the threads, the clock, the epochs and the errors.
class engine final : public completion_sink {
 public:
  /// Opens nothing until the first run. Without recipes it uses whatever the host has.
  engine(std::optional<std::vector<device_recipe>> recipes, strategy_maker policy)
      : recipes_(std::move(recipes)), make_strategy_(std::move(policy)) {}
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine() = default;

  /// Without a number of epochs, `done` alone decides.
  report run(graph_state& graph, std::optional<std::size_t> epochs, const std::function<bool()>& done) {
    const double started = clock_seconds();
    refuse_own_body();
    if (graph.user.held_above(body_owner)) refuse_own_graph();
    for (;;) {
      std::shared_ptr<storage> busy;
      {
        const std::scoped_lock both(user_, graph.user);
        if (graph.running) refuse_own_graph();
        open();
        const std::shared_ptr<dispatcher> schedule = session_for(graph);
        const tenancy buffers(schedule->work().graph);
        if (!buffers.busy()) return run_epochs({graph, schedule, buffers, started}, epochs, done);
        busy = buffers.busy();
      }
      const std::scoped_lock wait(shared_storage::of(*busy).user());
    }
  }

  /// Calls `use(machine, knowledge, notes)` between runs.
  template <class Use>
  auto inspect(Use use) {
    refuse_own_body();
    const std::scoped_lock mine(user_);
    open();
    return use(open_->host, learnt_, open_->devices.notes);
  }

  /// What was learnt has been replaced, so graphs must start from it afresh.
  void forget_sessions() { identity_ = std::make_shared<char>(); }

  void complete(command& done, outcome result) noexcept override {
    const auto lock = lock_soon();
    const double now = clock_seconds() - epoch_started_;
    open_->commands.complete(*current_, done, std::move(result), now);
    pass_on();
  }

  [[nodiscard]] bool cancelled() const noexcept override { return cancelled_.load(std::memory_order_relaxed); }

 private:
  using tally = std::vector<device_report>;

  struct opened {
    device_set devices;
    machine host{devices.traits()};
    relay commands{host, devices.pointers()};

    opened(const std::optional<std::vector<device_recipe>>& recipes, completion_sink& sink) : devices(recipes, sink) {
      host.devices.back().host_tasks_only = devices.has_stand_in;
    }
  };

  /// What a run holds.
  struct holdings {
    graph_state& graph;
    const std::shared_ptr<dispatcher>& schedule;
    const tenancy& buffers;
    double started = 0;
  };

  /// Marks the graph as running, and records who waits for it.
  class run_scope {
   public:
    run_scope(run_origin& origin, graph_state& graph) : graph_(&graph) {
      graph.running = true;
      origin.caller = std::this_thread::get_id();
      origin.outer = body_owner;
    }
    run_scope(const run_scope&) = delete;
    run_scope& operator=(const run_scope&) = delete;
    ~run_scope() { graph_->running = false; }

   private:
    graph_state* graph_;
  };

  /// The dispatcher holds the lock for microseconds, and waking from a sleep on it can take hundreds.
  [[nodiscard]] std::unique_lock<std::mutex> lock_soon() {
    constexpr double patience = 50e-6;
    std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) return lock;
    for (const double until = clock_seconds() + patience; clock_seconds() < until;) {
      if (lock.try_lock()) return lock;
    }
    lock.lock();
    return lock;
  }

  void refuse_own_body() {
    if (user_.held_above(body_owner))
      throw error("a body cannot use an executor that is waiting for it; give the inner graph another");
  }

  [[noreturn]] static void refuse_own_graph() { throw error("a graph cannot be run from inside its own run"); }

  void open() {
    if (open_) return;
    auto devices = std::make_unique<opened>(recipes_, *this);
    strategy_ = make_strategy_(devices->host.listed());
    devices->host.rooms.reclaim = [this](const device_memory& memory) { return evict_lodger(memory, *this); };
    open_ = std::move(devices);
  }

  report run_epochs(const holdings& held, std::optional<std::size_t> epochs, const std::function<bool()>& done) {
    const run_scope running(*this, held.graph);
    tally totals(open_->host.devices.size());
    std::size_t count = 0;
    try {
      while (!epochs || count < *epochs) {
        run_epoch(held.schedule, held.buffers, epochs ? *epochs - count : 0, totals);
        ++count;
        count_epoch(held.graph);
        if (done && done()) break;
      }
    } catch (...) {
      static_cast<void>(held.buffers.return_borrowed());
      throw;
    }
    if (const auto failure = held.buffers.return_borrowed()) std::rethrow_exception(failure);
    return make_report(*held.schedule, count, clock_seconds() - held.started, std::move(totals));
  }

  std::shared_ptr<dispatcher> session_for(graph_state& graph) {
    const auto failed_devices =
        static_cast<std::size_t>(std::ranges::count_if(open_->host.devices, [](const device_state& state) {
          return state.has_memory() && state.traits.memory->lost();
        }));
    if (std::exchange(failed_devices_, failed_devices) != failed_devices) forget_sessions();
    std::erase_if(graph.sessions, [](const graph_state::session& each) { return each.executor.expired(); });
    for (const graph_state::session& each : graph.sessions) {
      if (each.executor.lock() == identity_) return each.schedule;
    }
    const auto obstacle = [&](const task& job, std::size_t device) {
      return open_->devices.backends[device]->obstacle(job);
    };
    std::shared_ptr<dispatcher> schedule;
    try {
      schedule =
          std::make_shared<dispatcher>(open_->host, strategy_, plan(graph.tasks, graph.precedences), obstacle, learnt_);
    } catch (const no_device_error& refused) {  // The likely cause is a GPU that was left out.
      std::string message = refused.what();
      for (const std::string& note : open_->devices.notes) message += "; " + note;
      throw error(message);
    }

    graph.sessions.push_back({identity_, schedule});
    return schedule;
  }

  void run_epoch(const std::shared_ptr<dispatcher>& session, const tenancy& buffers, std::size_t epochs_left,
                 tally& totals) {
    machine& host = open_->host;
    dispatcher& schedule = *session;
    if (const auto previous = std::exchange(last_run_, session).lock(); previous && previous != session)
      previous->step_aside();
    buffers.settle_in(host);
    buffers.begin_epoch();
    std::unique_lock lock(mutex_);
    for (std::size_t i = 0; i < totals.size(); ++i) std::swap(host.devices[i].tally, totals[i]);
    current_ = &schedule;
    cancelled_.store(false, std::memory_order_relaxed);
    epoch_started_ = clock_seconds();
    schedule.begin_epoch(epochs_left);
    pass_on();
    lock.unlock();

    open_->devices.callers_device().serve();

    lock.lock();
    buffers.end_epoch();
    schedule.end_epoch(clock_seconds() - epoch_started_);
    for (std::size_t i = 0; i < totals.size(); ++i) std::swap(host.devices[i].tally, totals[i]);
  }

  void pass_on() {
    if (current_->failed()) cancelled_.store(true, std::memory_order_relaxed);
    open_->commands.submit_ready();
    if (current_->epoch_over()) open_->devices.callers_device().dismiss();
  }

  static void count_epoch(graph_state& graph) {
    const auto mine = graph.epoch->take_turn();
    std::size_t count = 0;
    std::memcpy(&count, graph.epoch->host().data, sizeof count);
    ++count;
    graph.epoch->mark_host_written();
    std::memcpy(graph.epoch->host().data, &count, sizeof count);
  }

  [[nodiscard]] report make_report(const dispatcher& schedule, std::size_t epochs, double seconds, tally totals) const {
    totals.resize(open_->host.listed());
    for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = open_->host.devices[i].described(std::move(totals[i]));
    std::vector<std::string> notes = open_->devices.notes;
    notes.insert(notes.end(), schedule.work().fit.notes.begin(), schedule.work().fit.notes.end());
    return {epochs, seconds, std::move(totals), std::move(notes)};
  }

  std::optional<std::vector<device_recipe>> recipes_;
  strategy_maker make_strategy_;
  strategy strategy_;
  turn user_;

  std::shared_ptr<const void> identity_ = std::make_shared<char>();
  std::size_t failed_devices_ = 0;
  knowledge learnt_;
  std::weak_ptr<dispatcher> last_run_;

  std::mutex mutex_;  // Guards the machine and the current dispatcher during an epoch.
  dispatcher* current_ = nullptr;
  double epoch_started_ = 0;
  std::atomic<bool> cancelled_ = false;
  std::unique_ptr<opened> open_;  // Last, so that its threads have ended before the rest goes.
};

}  // namespace yoke::detail
