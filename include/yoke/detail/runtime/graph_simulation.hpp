#pragma once

#include <yoke/detail/backend/simulated/cuda_host.hpp>
#include <yoke/detail/backend/simulated/task_assumptions.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/graph_run.hpp>
#include <yoke/detail/runtime/simulated_context.hpp>
#include <yoke/report.hpp>
#include <yoke/simulated_host.hpp>

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Runs users' graphs on a simulated_host, as engine does on real devices.
class graph_simulation {
 public:
  graph_simulation(const simulated_host& host, const strategy_maker& policy)
      : truth_(describe(host)),
        context_(tell_dispatcher(host), host.cpu_speed == 0, host.peer_gb_s > 0,
                 [this](event_queue& events) { return std::make_unique<cuda_host>(truth_, events, calls_); }),
        strategy_(policy(context_.driver().table().listed())) {
    context_.driver().table().loop_goes_on = [this](const task& loop, std::size_t passes) {
      return passes < assumptions_.passes(loop);
    };
  }

  [[nodiscard]] task_assumptions& assumptions() { return assumptions_; }
  /// Every epoch adds to them.
  [[nodiscard]] cuda_call_counts& calls() { return calls_; }

  [[nodiscard]] double planning_seconds() const { return context_.driver().table().planning_seconds; }

  void set_noise(const timer_noise& noise) { context_.noise = noise; }

  /// From now on. Between epochs.
  void set_speed(std::size_t device, double speed) {
    truth_.devices.at(device).speed.steps.push_back({context_.now(), speed});
  }

  report run(graph_state& graph, const run_request& request) {
    const double started = context_.now();
    run_totals totals;
    std::vector<std::string> notes;
    graph_run held(graph, request);
    totals.stopped = !held.has_begun();
    if (held.has_begun()) notes = run_epochs(graph, request, held, totals);
    charge_for_reads();
    close_accounts(context_.driver().table(), totals);
    return {totals.epochs,    context_.now() - started, std::move(totals.devices),
            std::move(notes), totals.stopped,           std::move(totals.info)};
  }

 private:
  static void check(const simulated_host& host) {
    constexpr std::size_t most_gpus = 256;
    const auto require_positive = [](double value, const std::string& name) {
      if (!is_finite(value) || value < 1e-9 || value > 1e9) throw error(name + " must be from 1e-9 to 1e9");
    };
    if (host.gpus.size() > most_gpus) throw error("a simulated host has at most 256 GPUs");
    for (std::size_t i = 0; i < host.gpus.size(); ++i) {
      const std::string gpu = "simulated GPU " + std::to_string(i) + ": ";
      require_positive(host.gpus[i].speed, gpu + "speed");
      require_positive(host.gpus[i].rated_speed, gpu + "rated_speed");
      require_positive(host.gpus[i].link_gb_s, gpu + "link_gb_s");
      if (host.gpus[i].memory_bytes == 0) throw error(gpu + "memory_bytes must not be 0");
    }
    if (!is_finite(host.cpu_speed) || host.cpu_speed != 0)
      require_positive(host.cpu_speed, "cpu_speed, unless it is 0,");
    if (!is_finite(host.peer_gb_s) || host.peer_gb_s != 0)
      require_positive(host.peer_gb_s, "peer_gb_s, unless it is 0,");
    if (host.gpus.empty() && host.cpu_speed == 0) throw error("a simulated host needs a GPU or a cpu_speed");
  }

  /// The CPU comes last, whether or not it is one of the user's devices.
  simulated_hardware describe(const simulated_host& host) {
    check(host);
    constexpr double gigabyte = 1e9;
    simulated_hardware truth{.peer_bytes_per_second = host.peer_gb_s * gigabyte,
                             .between_streams = cuda_costs::between_streams};
    for (const simulated_gpu& gpu : host.gpus) {
      truth.devices.push_back({.name = "simulated gpu " + std::to_string(truth.devices.size()),
                               .speed = {{{0, gpu.speed}}},
                               .memory = {{gpu.memory_bytes, gpu.link_gb_s * gigabyte}},
                               .fixed = cuda_costs::on_device});
    }
    const double cpu_speed = host.cpu_speed > 0 ? host.cpu_speed : 1;
    truth.devices.push_back({.name = "simulated cpu", .speed = {{{0, cpu_speed}}}});
    truth.cost_of = [this, cpu_speed](const instruction& item) {
      const auto own_seconds = [&](const task& job, range indices) {
        return assumptions_.seconds(job, indices) * (job.host_only && !job.is_replicable ? cpu_speed : 1);
      };
      double seconds = item.job->members.empty() ? own_seconds(*item.job, item.indices) : 0;
      for (const fused_member& member : item.job->members) seconds += own_seconds(*member.job, member.job->indices());
      return item_cost{seconds};
    };
    return truth;
  }

  /// What the CUDA and the host back ends would say.
  [[nodiscard]] std::vector<device_traits> tell_dispatcher(const simulated_host& host) const {
    std::vector<device_traits> told;
    for (const simulated_gpu& gpu : host.gpus) {
      const scenario_device& device = truth_.devices[told.size()];
      const auto charge = [owed = unpaid_reads_, rate = device.memory->link_bytes_per_second](const host_block& block,
                                                                                              range offsets) {
        *owed += seconds_to_read(offsets, block, rate);
      };
      told.push_back({.name = device.name,
                      .identity = device.name,
                      .memory = std::make_shared<simulated_memory>(gpu.memory_bytes, charge),
                      .speed_hint = gpu.rated_speed,
                      .max_lanes = gpu_streams::lanes,
                      .queues_ahead = true,
                      .slow_first_item = true});
    }
    const scenario_device& cpu = truth_.devices.back();
    told.push_back(
        {.name = cpu.name, .identity = cpu.name, .speed_hint = cpu.speed.steps.front().speed, .stops_mid_item = true});
    return told;
  }

  /// Returns the report's notes.
  std::vector<std::string> run_epochs(graph_state& graph, const run_request& request, graph_run& held,
                                      run_totals& totals) {
    std::shared_ptr<session> state = context_.driver().session_for(graph, strategy_, learnt_);
    const auto run_epoch = [&](const epoch_request& next) {
      charge_for_reads();
      state = context_.driver().session_for(*next.graph, strategy_, learnt_);
      context_.run_epoch(state, *next.buffers, next, request.stop.stop_possible(), totals);
      return true;
    };
    const auto goes_on = [&](std::size_t /*epochs*/) {
      if (!request.done) return true;
      const double called = context_.now();
      const bool is_done = request.done();
      charge_for_reads();
      totals.info.predicate_seconds += context_.now() - called;
      return !is_done;
    };
    // A predicate sees the graph's epochs counted, but a later real run must not.
    const std::size_t counted = graph.epochs_counted();
    held.carry_out([&] { held.repeat(context_.driver().table(), totals, run_epoch, goes_on); },
                   [&] { graph.set_epochs_counted(counted); });
    std::vector<std::string> notes = assumptions_.notes(*held.buffers().graph());
    notes.insert(notes.end(), totals.notes.begin(), totals.notes.end());
    notes.insert(notes.end(), state->notes().begin(), state->notes().end());
    return notes;
  }

  void charge_for_reads() { context_.pass_time(unpaid_reads_->exchange(0)); }

  task_assumptions assumptions_;
  cuda_call_counts calls_;
  // In seconds. The memories share it, since a buffer may be read on any thread, and after the simulator has gone.
  std::shared_ptr<std::atomic<double>> unpaid_reads_ = std::make_shared<std::atomic<double>>(0);
  simulated_hardware truth_;
  simulated_context context_;
  strategy strategy_;
  model_cache learnt_;
};

}  // namespace yoke::detail
