#pragma once

#include <yoke/detail/runtime/epoch_driver.hpp>
#include <yoke/detail/runtime/graph_run.hpp>
#include <yoke/graph.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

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

  [[nodiscard]] bool has_lost_a_device() const {
    return std::ranges::any_of(table().devices,
                               [](const auto& each) { return each.has_memory() && each.traits.memory->lost(); });
  }

  run_result run(const yoke::graph& tasks, std::size_t epochs, mishap planned = {}) {
    yoke::detail::graph_state& graph = *yoke::detail::handles::state(tasks);
    const yoke::detail::run_request request{.epochs = epochs};
    yoke::detail::graph_run held(graph, request);
    const auto state = driver_.session_for(graph, policy_, learnt_);
    yoke::detail::run_totals totals{.devices = counters_};
    run_result made;
    const auto run_epoch = [&](std::size_t left) {
      return driver_.run_epoch(state, held.buffers(), totals, [&](const yoke::detail::dispatcher& /*schedule*/) {
        driver_.begin(left, planned.kind == fault::stop);
        const double seconds = drive(planned.epoch == totals.epochs ? planned : mishap{}, made.struck);
        require_at_rest(*held.buffers().graph());
        return seconds;
      });
    };
    try {
      held.carry_out([&] { held.repeat(totals, run_epoch, [] { return true; }); });
      counters_ = totals.devices;
    } catch (const violation&) {
      throw;
    } catch (...) {
      made.failure = std::current_exception();
    }
    world_.heal();
    made.epochs = totals.epochs;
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

  /// Returns the epoch's length.
  double drive(mishap planned, bool& struck) {
    const double began = world_.now();
    const auto elapsed = [&] { return world_.now() - began; };
    steps_ = 0;
    world_.ran.clear();
    for (driver_.submit_ready(0); driver_.in_progress(); driver_.submit_ready(elapsed()), ++steps_) {
      require(steps_ < step_budget, "an epoch does not end");
      require(!world_.idle(), "commands wait for each other");
      if (planned.kind != fault::none && steps_ == planned.step) {
        struck = true;
        planned.kind == fault::stop ? driver_.stop() : world_.inflict(planned.kind);
      }
      if (const double alarm = began + driver_.schedule().wake_at(); alarm < world_.next_time()) {
        constexpr double waking_seconds = 1e-6;
        world_.advance_to(std::max(alarm, world_.now()) + waking_seconds);
        driver_.wake(elapsed());
      } else if (const auto ended = world_.step(driver_.has_failed())) {
        const instruction& done = ended->order->step();
        has_fused_ = has_fused_ || (done.what == action::run && done.job->members.size() > 1);
        driver_.complete(*ended->order, ended->result, elapsed());
      }
    }
    return elapsed();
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
  std::size_t steps_ = 0;
  bool has_fused_ = false;
};

}  // namespace seeded
