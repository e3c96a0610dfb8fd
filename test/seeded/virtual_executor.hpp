#pragma once

#include <yoke/detail/runtime/epoch_driver.hpp>
#include <yoke/detail/runtime/graph_run.hpp>
#include <yoke/graph.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "virtual_replay.hpp"
#include "virtual_world.hpp"

namespace seeded {

struct mishap {
  fault kind = fault::none;
  std::size_t epoch = 0;  ///< Of the run.
  std::size_t step = 0;   ///< Of the epoch. One that ends sooner is spared.
};

struct run_result {
  std::size_t epochs = 0;  ///< That finished.
  std::exception_ptr failure;
  bool struck = false;
  bool struck_a_replay = false;
  std::size_t replayed_epochs = 0;
  std::size_t replayed_passes = 0;
};

/// Drives yoke's own epoch driver through a virtual world, and strikes at chosen steps.
class virtual_executor {
 public:
  /// The last device is not the user's if `has_stand_in`.
  virtual_executor(machine_plan plan, bool has_stand_in, yoke::detail::strategy policy, std::uint64_t seed,
                   digest& record)
      : world_(std::move(plan), seed, record), policy_(std::move(policy)), driver_(open_devices(), has_stand_in) {}

  [[nodiscard]] const yoke::detail::device_table& table() const { return driver_.table(); }
  /// Summed over the runs that did not fail.
  [[nodiscard]] const std::vector<yoke::device_report>& counters() const { return counters_; }
  /// In the last epoch.
  [[nodiscard]] std::size_t steps() const { return steps_; }
  [[nodiscard]] const std::vector<ran_part>& ran() const { return world_.ran; }
  [[nodiscard]] bool has_fused() const { return has_fused_; }
  [[nodiscard]] std::size_t prefetches() const { return prefetches_; }
  [[nodiscard]] std::size_t windows_with_prefetches() const { return windows_with_prefetches_; }

  [[nodiscard]] bool has_lost_a_device() const {
    return std::ranges::any_of(table().devices,
                               [](const auto& each) { return each.has_memory() && each.traits.memory->lost(); });
  }

  run_result run(const yoke::graph& tasks, std::size_t epochs, mishap planned = {}, std::size_t in_flight = 1) {
    yoke::detail::graph_state& graph = *yoke::detail::handles::state(tasks);
    const yoke::detail::run_request request{.epochs = epochs, .in_flight = in_flight};
    yoke::detail::graph_run held(graph, request);
    yoke::detail::run_totals totals{.devices = counters_};
    run_result made;
    const auto run_epoch = [&](const yoke::detail::epoch_request& next) {
      const auto state = driver_.session_for(*next.graph, policy_, learnt_);
      return driver_.run_epoch(
          state, *next.buffers, totals, planned.kind == fault::stop, [&](const yoke::detail::dispatcher& /*schedule*/) {
            driver_.open(next.left, planned.kind == fault::stop, true);
            const double seconds = drive(next, {planned.kind, planned.epoch - totals.epochs, planned.step}, made);
            require_at_rest(*next.buffers->graph());
            return seconds;
          });
    };
    try {
      held.carry_out([&] { held.repeat(table(), totals, run_epoch, [](std::size_t /*epochs*/) { return true; }); });
      counters_ = totals.devices;
    } catch (const violation&) {
      throw;
    } catch (...) {
      made.failure = std::current_exception();
    }
    world_.heal();
    made.epochs = totals.epochs;
    made.replayed_epochs = totals.info.replayed_epochs;
    made.replayed_passes = totals.info.replayed_passes;
    return made;
  }

 private:
  static constexpr std::size_t step_budget = 1'000'000;

  std::vector<yoke::detail::backend*> open_devices() {
    std::vector<yoke::detail::backend*> opened;
    while (opened.size() < world_.plan().devices.size())
      opened.push_back(&backends_.emplace_back(world_, opened.size()));
    return opened;
  }

  [[nodiscard]] double elapsed() const { return world_.now() - began_; }

  /// Returns the length of the epoch, or of the window. `planned.epoch` counts from the first of them.
  double drive(const yoke::detail::epoch_request& next, mishap planned, run_result& made) {
    began_ = world_.now();
    steps_ = 0;
    world_.ran.clear();
    const yoke::detail::replay_request allowed{.most_passes = next.most_at_once, .prepare = &prepare_};
    if (yoke::detail::replay_window* const epochs = driver_.plan_epochs(allowed)) {
      epochs->epoch_count = next.count;
      play(*epochs, planned, true, made);
      if (epochs->whole_passes > 0) world_.ran.clear();
      return elapsed();
    }
    driver_.begin();
    serve(planned, made);
    while (driver_.is_parked()) {
      yoke::detail::replay_window* const passes = driver_.plan_passes(allowed, elapsed());
      passes != nullptr ? play(*passes, planned, false, made) : serve(planned, made);
    }
    return elapsed();
  }

  bool strikes(mishap planned, run_result& made) {
    if (steps_++ != planned.step || planned.kind == fault::none) return false;
    planned.kind == fault::stop ? driver_.stop() : world_.inflict(planned.kind);
    return made.struck = true;
  }

  void play(yoke::detail::replay_window& window, mishap planned, bool is_of_epochs, run_result& made) {
    const double began = world_.now();
    const bool may_fail = planned.kind == fault::stop ? window.script->may_be_cut : planned.kind != fault::none;
    virtual_replay(world_, window, may_fail).play([&](std::size_t pass) {
      if (planned.epoch == (is_of_epochs ? pass : 0) && strikes(planned, made)) made.struck_a_replay = true;
    });
    const double seconds = world_.now() - began;
    if (driver_.in_progress()) {
      ++windows_with_prefetches_;
      serve(planned, made);
    }
    driver_.end_window(window, seconds);
  }

  void serve(mishap planned, run_result& made) {
    if (planned.epoch != 0) planned.kind = fault::none;
    for (driver_.submit_ready(elapsed()); driver_.in_progress(); driver_.submit_ready(elapsed())) {
      require(steps_ < step_budget, "an epoch does not end");
      require(!world_.idle(), "commands wait for each other");
      strikes(planned, made);
      if (const double alarm = began_ + driver_.schedule().wake_at(); alarm < world_.next_time()) {
        constexpr double waking_seconds = 1e-6;
        world_.advance_to(std::max(alarm, world_.now()) + waking_seconds);
        driver_.wake(elapsed());
      } else if (const auto ended = world_.step(driver_.has_failed())) {
        const instruction& done = ended->order->step();
        has_fused_ = has_fused_ || (done.what == action::run && done.job->members.size() > 1);
        prefetches_ += done.is_prefetch ? 1 : 0;
        driver_.complete(*ended->order, ended->result, elapsed());
      }
    }
  }

  void require_at_rest(const yoke::detail::task_graph& graph) const {
    require(world_.idle(), "an epoch ended with commands in flight");
    for (const yoke::detail::device_state& device : table().devices)
      require(device.in_flight.empty() && device.beside.empty(), "a batch outlived its epoch");
    for (const yoke::detail::planned_buffer& buffer : graph.buffers) {
      for (const auto& at : buffer.data->replicas()) {
        const auto is_held = [](const auto& place) { return place->users > 0 || place->leaving; };
        require(at->uses.empty() && std::ranges::none_of(at->extents, is_held), "memory is held after its epoch");
      }
    }
  }

  virtual_world world_;
  yoke::detail::strategy policy_;
  std::deque<virtual_backend> backends_;
  yoke::detail::epoch_driver driver_;
  yoke::detail::model_cache learnt_;
  std::vector<yoke::device_report> counters_;
  std::function<bool(const yoke::detail::recording&)> prepare_ = [](const auto& /*script*/) { return true; };
  double began_ = 0;
  std::size_t steps_ = 0;
  bool has_fused_ = false;
  std::size_t prefetches_ = 0;
  std::size_t windows_with_prefetches_ = 0;
};

}  // namespace seeded
