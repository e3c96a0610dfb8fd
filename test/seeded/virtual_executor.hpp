#pragma once

#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/runtime/buffer_locks.hpp>
#include <yoke/detail/runtime/submitter.hpp>
#include <yoke/detail/schedule/session.hpp>
#include <yoke/graph.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <map>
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

/// Does for a virtual world what `engine` and `crew` do for real devices. Everything below them is yoke's own.
class virtual_executor {
 public:
  /// The last device is not the user's if `has_stand_in`.
  virtual_executor(machine_plan plan, bool has_stand_in, yoke::detail::strategy policy, std::uint64_t seed,
                   digest& record)
      : world_(std::move(plan), seed, record),
        policy_(std::move(policy)),
        host_(open_devices()),
        submitter_(host_, backend_pointers()) {
    host_.devices.back().host_tasks_only = has_stand_in;
    host_.rooms.reclaim = yoke::detail::evict_idle_buffer;
  }

  [[nodiscard]] const yoke::detail::device_table& host() const { return host_; }
  /// In the last epoch.
  [[nodiscard]] std::size_t steps() const { return steps_; }
  [[nodiscard]] const std::vector<ran_part>& ran() const { return world_.ran; }
  [[nodiscard]] bool has_fused() const { return has_fused_; }

  [[nodiscard]] bool has_lost_a_device() const {
    return std::ranges::any_of(host_.devices,
                               [](const auto& each) { return each.has_memory() && each.traits.memory->lost(); });
  }

  /// The graph must outlive the executor.
  run_result run(const yoke::graph& tasks, std::size_t epochs, mishap planned = {}) {
    yoke::detail::graph_state& graph = *yoke::detail::handles::state(tasks);
    const yoke::detail::buffer_locks buffers(yoke::detail::compiled(graph));
    yoke::detail::session& state = switch_to(graph);
    run_result made;
    try {
      for (; made.epochs < epochs; ++made.epochs) {
        const mishap now = planned.epoch == made.epochs ? planned : mishap{};
        buffers.begin_epoch(host_);
        yoke::detail::dispatcher& schedule = state.prepare(buffers.graph());
        schedule.begin_epoch(epochs - made.epochs, planned.kind == fault::stop);
        const double seconds = drive(schedule, now, made.struck);
        require_at_rest(*buffers.graph());
        buffers.end_epoch();
        if (!schedule.end_epoch(seconds)) break;
        graph.count_epoch();
      }
    } catch (const violation&) {
      throw;
    } catch (...) {
      made.failure = std::current_exception();
      buffers.end_epoch();
    }
    world_.heal();
    const std::exception_ptr unreturned = buffers.return_borrowed();
    if (!made.failure) made.failure = unreturned;
    return made;
  }

 private:
  static constexpr std::size_t step_budget = 1'000'000;

  std::vector<yoke::detail::device_traits> open_devices() {
    std::vector<yoke::detail::device_traits> traits;
    while (traits.size() < world_.plan().devices.size())
      traits.push_back(backends_.emplace_back(world_, traits.size()).traits());
    return traits;
  }

  std::vector<yoke::detail::backend*> backend_pointers() {
    std::vector<yoke::detail::backend*> pointers;
    pointers.reserve(backends_.size());
    for (virtual_backend& each : backends_) pointers.push_back(&each);
    return pointers;
  }

  yoke::detail::session& switch_to(const yoke::detail::graph_state& graph) {
    const auto unsupported_reason = [this](const auto& job, std::size_t device) {
      return backends_[device].unsupported_reason(job);
    };
    yoke::detail::session& next =
        sessions_.try_emplace(&graph, host_, policy_, unsupported_reason, learnt_).first->second;
    if (last_ != nullptr && last_ != &next && last_->schedule() != nullptr) last_->schedule()->step_aside();
    return *(last_ = &next);
  }

  /// Returns the epoch's length.
  double drive(yoke::detail::dispatcher& schedule, mishap planned, bool& struck) {
    const double began = world_.now();
    steps_ = 0;
    world_.ran.clear();
    for (submitter_.submit_ready(); !schedule.epoch_over(); submitter_.submit_ready(), ++steps_) {
      require(steps_ < step_budget, "an epoch does not end");
      require(!world_.idle(), "commands wait for each other");
      if (planned.kind != fault::none && steps_ == planned.step) {
        struck = true;
        planned.kind == fault::stop ? schedule.stop() : world_.inflict(planned.kind);
      }
      if (const double alarm = began + schedule.wake_at(); alarm < world_.next_time()) {
        constexpr double waking_seconds = 1e-6;
        world_.advance_to(std::max(alarm, world_.now()) + waking_seconds);
        schedule.wake(world_.now() - began);
      } else if (const auto ended = world_.step(schedule.failed())) {
        const command& done = *ended->order;
        has_fused_ = has_fused_ || (done.what == action::run && done.job->members.size() > 1);
        submitter_.complete(schedule, *ended->order, ended->result, world_.now() - began);
      }
    }
    return world_.now() - began;
  }

  void require_at_rest(const yoke::detail::task_graph& graph) const {
    require(world_.idle(), "an epoch ended with commands in flight");
    for (const yoke::detail::device_state& device : host_.devices)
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
  yoke::detail::device_table host_;
  yoke::detail::submitter submitter_;
  yoke::detail::model_cache learnt_;
  std::map<const yoke::detail::graph_state*, yoke::detail::session> sessions_;
  yoke::detail::session* last_ = nullptr;
  std::size_t steps_ = 0;
  bool has_fused_ = false;
};

}  // namespace seeded
