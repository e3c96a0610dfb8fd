#pragma once

#include <yoke/detail/backend/simulated/scenario_host.hpp>
#include <yoke/detail/graph/checks.hpp>
#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/observe/trace_events.hpp>
#include <yoke/detail/runtime/simulated_context.hpp>
#include <yoke/report.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What the dispatcher is told of the epochs to come.
enum class way_of_calling : std::uint8_t { one_run, run_in_a_loop, run_until };

/// Runs a scenario's tasks on its devices, one epoch at a time.
class scenario_simulation {
 public:
  /// Sees every command as it completes, and may change what the dispatcher is told.
  std::function<void(simulated_completion&)> on_completion;
  way_of_calling calls = way_of_calling::one_run;

  scenario_simulation(scenario truth, const strategy& policy, const harshness& harsh = {})
      : truth_(std::move(truth)),
        hardware_{.devices = truth_.devices,
                  .peer_bytes_per_second = truth_.peer_bytes_per_second,
                  .cost_of = [this](const instruction& item) { return cost_of(item); },
                  .stretch = harsh.stretch},
        context_(
            tell_dispatcher(), false, truth_.peer_bytes_per_second > 0,
            [this, harsh](event_queue& events) { return std::make_unique<scenario_host>(hardware_, events, harsh); }),
        session_(context_.driver().session_for(graph_, policy, learnt_)) {
    context_.noise = {harsh.noise, harsh.seed};
    for (const scenario_buffer& each : truth_.buffers) {
      const host_block no_bytes{simulated_address(), 0, std::make_shared<char>(), nullptr};
      buffers_.push_back(std::make_shared<shared_storage>(shape{truth_.size, 1}, each.row_bytes, no_bytes, false));
    }
    for (const scenario_task& each : truth_.tasks) add_task(each);
    context_.on_completion = [this](simulated_completion& ended) {
      if (ended.done->step().what == action::run) last_item_end_ = std::max(last_item_end_, ended.end);
      if (trace_ != nullptr) trace_completion(ended);
      if (on_completion) on_completion(ended);
    };
  }

  /// For a change between epochs.
  [[nodiscard]] std::deque<task>& tasks() {
    graph_.compiled.reset();
    return graph_.tasks;
  }
  /// It may be replaced until the first epoch.
  [[nodiscard]] model_cache& learnt() { return learnt_; }

  [[nodiscard]] const device_table& table() const { return context_.driver().table(); }
  [[nodiscard]] const schedule_context& context() const { return session_->schedule()->context(); }
  [[nodiscard]] const run_totals& totals() const { return totals_; }
  /// When the last item so far ended.
  [[nodiscard]] double seconds() const { return last_item_end_; }
  [[nodiscard]] double dispatch_seconds() const { return context_.dispatch_seconds(); }

  /// Of all the epochs so far.
  [[nodiscard]] report explain() const {
    run_totals closed = totals_;
    close_accounts(table(), closed);
    return {closed.epochs, seconds(), std::move(closed.devices), session_->notes(), false, std::move(closed.info)};
  }

  void trace_to(trace_writer& trace) {
    trace_ = &trace;
    for (std::size_t device = 0; device < truth_.devices.size(); ++device) {
      trace.name_device(device, truth_.devices[device].name);
      trace.name_stream({device, gpu_streams::uploads}, "copies in");
      trace.name_stream({device, gpu_streams::downloads}, "copies out");
    }
    context_.driver().table().memories.on_free = [this](const storage& buffer, const extent& place) {
      trace_eviction(buffer, place);
    };
  }

  void run() {
    while (totals_.epochs < truth_.epochs) run_epoch();
  }

  /// Returns the epoch's length.
  double run_epoch() {
    const double began = context_.now();
    std::size_t left = calls == way_of_calling::run_in_a_loop ? 1 : 0;
    if (calls == way_of_calling::one_run) left = truth_.epochs - std::min(totals_.epochs, truth_.epochs);
    context_.run_epoch(session_, buffer_locks(compiled(graph_)), {.left = left}, false, totals_);
    if (trace_ != nullptr) trace_moves(*session_->schedule(), began);
    ++totals_.epochs;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      if (truth_.buffers[i].fresh) buffers_[i]->mark_host_written();
    }
    return context_.now() - began;
  }

 private:
  /// What a real host would: the size of a device's memory, and whether it has a link.
  [[nodiscard]] std::vector<device_traits> tell_dispatcher() const {
    std::vector<device_traits> told;
    told.reserve(truth_.devices.size());
    for (const scenario_device& each : truth_.devices) {
      told.push_back({.name = each.name,
                      .identity = each.name,
                      .memory = each.memory ? std::make_shared<simulated_memory>(each.memory->bytes) : nullptr,
                      .max_lanes = gpu_streams::lanes,
                      .queues_ahead = true});
    }
    return told;
  }

  /// A task's body is its scenario_task. A fused one fills a device as its first member does.
  [[nodiscard]] item_cost cost_of(const instruction& item) const {
    const auto truth_of = [](const task& job) { return static_cast<const scenario_task*>(job.body.get()); };
    const auto own_seconds = [&](const task& job, range part) {
      const scenario_task& own = *truth_of(job);
      return own.cost(part, truth_.size) / (own.occupancy * (own.affinity.empty() ? 1 : own.affinity[item.device]));
    };
    const auto& members = item.job->members;
    if (members.empty()) return {own_seconds(*item.job, item.indices), truth_of(*item.job)->occupancy};
    item_cost total{0, truth_of(*members.front().job)->occupancy};
    for (const fused_member& member : members) total.seconds += own_seconds(*member.job, member.job->indices());
    return total;
  }

  void add_task(const scenario_task& truth) {
    task& job = graph_.tasks.emplace_back();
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

  [[nodiscard]] const std::string& name_of(const storage& buffer) const {
    const auto found = std::ranges::find(buffers_, &buffer, &std::shared_ptr<storage>::get);
    return truth_.buffers[static_cast<std::size_t>(found - buffers_.begin())].name;
  }

  void trace_completion(const simulated_completion& ended) const {
    const instruction& done = ended.done->step();
    const bool item = done.what == action::run;
    if (!item && done.buffer == nullptr) return;  // It moves no rows, and the trace speaks of those.
    trace_command(*trace_,
                  {done.what,
                   item ? done.job->name : name_of(*done.buffer),
                   item ? done.indices : done.rows,
                   done.bytes,
                   truth_.devices[done.device].name,
                   truth_.devices[done.source_device].name,
                   {done.device, scenario_host::stream_of(done)},
                   ended.start,
                   ended.end},
                  totals_.epochs);
  }

  void trace_moves(const dispatcher& schedule, double began) const {
    for (const split_move& move : schedule.moves()) {
      trace_retune(*trace_, move.reason, schedule.context().job(move.group->tasks.front()).name, {}, began,
                   totals_.epochs);
    }
  }

  /// The trace speaks of rows and not of extents, so rows that another extent has room for are not gone.
  void trace_eviction(const storage& buffer, const extent& place) const {
    range_set gone(place.window);
    for (const auto& other : place.at->extents) {
      if (other.get() != &place) gone.erase(other->window);
    }
    for (const range rows : gone) {
      trace_->instant("evict", name_of(buffer), {place.at->device, gpu_streams::downloads}, context_.now(),
                      {{"buffer", name_of(buffer)},
                       {"device", truth_.devices[place.at->device].name},
                       {"begin", rows.begin},
                       {"end", rows.end}});
    }
  }

  scenario truth_;
  simulated_hardware hardware_;
  simulated_context context_;
  std::vector<std::shared_ptr<storage>> buffers_;
  model_cache learnt_;
  graph_state graph_;
  std::shared_ptr<session> session_;
  trace_writer* trace_ = nullptr;
  run_totals totals_;
  double last_item_end_ = 0;
};

}  // namespace yoke::detail
