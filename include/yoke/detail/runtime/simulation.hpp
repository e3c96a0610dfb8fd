#pragma once

#include <yoke/detail/backend/simulated/backend.hpp>
#include <yoke/detail/graph/checks.hpp>
#include <yoke/detail/graph/task_graph_builder.hpp>
#include <yoke/detail/observe/trace_events.hpp>
#include <yoke/detail/runtime/submitter.hpp>
#include <yoke/detail/schedule/session.hpp>
#include <yoke/report.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Joins the dispatcher to simulated devices, as engine does to real ones.
class simulation {
 public:
  /// Sees every command as it completes, and may change what the dispatcher is told.
  std::function<void(simulated_world::completion&)> on_completion;

  simulation(scenario truth, strategy policy, const harshness& harsh = {})
      : truth_(std::move(truth)),
        world_(truth_, harsh),
        host_(open_devices()),
        submitter_(host_, backend_pointers()),
        session_(
            host_, std::move(policy), [](const task& /*job*/, std::size_t /*device*/) { return std::string(); },
            learnt_) {
    for (const scenario_buffer& each : truth_.buffers) {
      buffers_.push_back(std::make_shared<storage>(shape{truth_.size, 1}, each.row_bytes,
                                                   host_block{simulated_address(), 0, nullptr, nullptr}, false));
    }
    for (const scenario_task& each : truth_.tasks) add_task(each);
  }
  simulation(const simulation&) = delete;
  simulation& operator=(const simulation&) = delete;
  ~simulation() = default;

  /// For a change between epochs.
  [[nodiscard]] std::deque<task>& tasks() {
    compiled_.reset();
    return tasks_;
  }
  /// It may be replaced until the first epoch.
  [[nodiscard]] model_cache& learnt() { return learnt_; }

  [[nodiscard]] const device_table& host() const { return host_; }
  [[nodiscard]] const schedule_context& work() const { return session_.schedule()->work(); }
  /// When the last item so far ended.
  [[nodiscard]] double seconds() const { return last_item_end_; }
  /// Real time spent in the dispatcher and the controller.
  [[nodiscard]] double dispatch_seconds() const { return dispatch_time_.count(); }

  /// Of all the epochs so far.
  [[nodiscard]] report explain() const {
    std::vector<device_report> counters;
    counters.reserve(host_.devices.size());
    for (const device_state& each : host_.devices) counters.push_back(each.counters);
    run_info info = info_;
    close_accounts(host_, counters, info);
    return {epoch_, seconds(), std::move(counters), session_.notes(), false, std::move(info)};
  }

  void trace_to(trace_writer& trace) {
    trace_ = &trace;
    for (std::size_t device = 0; device < truth_.devices.size(); ++device) {
      trace.name_device(device, truth_.devices[device].name);
      trace.name_stream({device, simulated_world::upload_stream}, "copies in");
      trace.name_stream({device, simulated_world::download_stream}, "copies out");
      trace.name_stream({device, simulated_world::local_stream}, "own memory");
    }
    host_.rooms.on_free = [this](const storage& buffer, const extent& place) { trace_eviction(buffer, place); };
  }

  void run() {
    while (epoch_ < truth_.epochs) run_epoch();
  }

  /// Returns the epoch's length.
  double run_epoch() {
    const double began = world_.now();
    dispatcher* schedule = nullptr;
    timed([&] {
      if (!compiled_) compiled_ = std::make_shared<const task_graph>(task_graph_builder::compile(tasks_, {}));
      schedule = &session_.prepare(compiled_);
      schedule->begin_epoch(truth_.epochs - std::min(epoch_, truth_.epochs));
    });
    if (trace_ != nullptr) trace_moves(*schedule);
    for (submitter_.submit_ready(); !schedule->epoch_over(); submitter_.submit_ready()) {
      auto next = world_.next_completion(began + schedule->wake_at());
      if (!next) {
        timed([&] { schedule->wake(world_.now() - began); });
        continue;
      }
      if (next->done->what == action::run) last_item_end_ = std::max(last_item_end_, next->end);
      if (trace_ != nullptr) trace_completion(*next);
      if (on_completion) on_completion(*next);
      timed([&] { submitter_.complete(*schedule, *next->done, next->reported, world_.now() - began); });
    }
    timed([&] { schedule->end_epoch(world_.now() - began); });
    session_.account(epoch_++, world_.now() - began, info_);
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      if (truth_.buffers[i].fresh) buffers_[i]->mark_host_written();
    }
    return world_.now() - began;
  }

 private:
  std::vector<device_traits> open_devices() {
    std::vector<device_traits> traits;
    traits.reserve(truth_.devices.size());
    for (const scenario_device& each : truth_.devices)
      traits.push_back(backends_.emplace_back(world_, each, truth_.peer_bytes_per_second > 0).traits());
    return traits;
  }

  std::vector<backend*> backend_pointers() {
    std::vector<backend*> pointers;
    pointers.reserve(backends_.size());
    for (simulated_backend& each : backends_) pointers.push_back(&each);
    return pointers;
  }

  void add_task(const scenario_task& truth) {
    task& job = tasks_.emplace_back();
    job.name = truth.name;
    job.size = truth.split ? truth_.size : 1;
    job.split = truth.split;
    job.body = std::shared_ptr<const void>(std::shared_ptr<void>(), &truth);
    const mapping read_rows{truth.split ? mapping::rule::halo : mapping::rule::whole, truth.halo, {}};
    for (const std::size_t buffer : truth.reads)
      job.accesses.push_back({buffers_[buffer], access_mode::read, read_rows});
    for (const std::size_t buffer : truth.writes)
      job.accesses.push_back({buffers_[buffer], access_mode::overwrite, {}});
    check_task(job, job.accesses.size());
  }

  template <class Step>
  void timed(Step step) {
    const auto start = std::chrono::steady_clock::now();
    step();
    dispatch_time_ += std::chrono::steady_clock::now() - start;
  }

  [[nodiscard]] const std::string& name_of(const storage& buffer) const {
    const auto found = std::ranges::find(buffers_, &buffer, &std::shared_ptr<storage>::get);
    return truth_.buffers[static_cast<std::size_t>(found - buffers_.begin())].name;
  }

  void trace_completion(const simulated_world::completion& ended) const {
    const command& done = *ended.done;
    const bool item = done.what == action::run;
    trace_command(*trace_,
                  {done.what,
                   item ? done.job->name : name_of(*done.buffer),
                   item ? done.indices : done.rows,
                   done.bytes,
                   truth_.devices[done.device].name,
                   truth_.devices[done.source_device].name,
                   {done.device, simulated_world::stream_of(done)},
                   ended.start,
                   ended.end},
                  epoch_);
  }

  void trace_moves(const dispatcher& schedule) const {
    for (const split_move& move : schedule.moves())
      trace_retune(*trace_, move.reason, schedule.work().job(move.group->tasks.front()).name, {}, world_.now(), epoch_);
  }

  /// The trace speaks of rows and not of extents, so rows that another extent has room for are not gone.
  void trace_eviction(const storage& buffer, const extent& place) const {
    range_set gone(place.window);
    for (const auto& other : place.at->extents) {
      if (other.get() != &place) gone.erase(other->window);
    }
    for (const range rows : gone) {
      trace_->instant("evict", name_of(buffer), {place.at->device, simulated_world::local_stream}, world_.now(),
                      {{"buffer", name_of(buffer)},
                       {"device", truth_.devices[place.at->device].name},
                       {"begin", rows.begin},
                       {"end", rows.end}});
    }
  }

  scenario truth_;
  simulated_world world_;
  std::deque<simulated_backend> backends_;
  device_table host_;
  submitter submitter_;
  std::vector<std::shared_ptr<storage>> buffers_;
  std::deque<task> tasks_;
  model_cache learnt_;
  session session_;
  std::shared_ptr<const task_graph> compiled_;
  trace_writer* trace_ = nullptr;
  run_info info_;
  std::size_t epoch_ = 0;
  double last_item_end_ = 0;
  std::chrono::duration<double> dispatch_time_{0};
};

}  // namespace yoke::detail
