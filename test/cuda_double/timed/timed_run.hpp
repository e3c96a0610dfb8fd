#pragma once

#include <yoke/cuda.hpp>
#include <yoke/detail/runtime/graph_simulation.hpp>
#include <yoke/simulator.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "scale_models.hpp"

// One scale model, run through the CUDA back end in virtual time.
namespace cuda_double::scale_model {

enum class calling : std::uint8_t { with_a_predicate, all_at_once };

struct setting {
  workload work;
  std::vector<double> speeds;
  double kernel_seconds = 0;
  origin data = origin::host;
  calling how = calling::with_a_predicate;
};

struct epoch_counts {
  std::size_t settling = 0;  ///< With the first, which also opens the GPUs and tests their links.
  std::size_t settled = 0;
};

struct timed_run {
  profile settled;
  double settled_seconds = 0;  ///< The mean epoch, as is the next.
  double seconds_after_first = 0;
  std::vector<yoke::device_report> devices;
};

template <yoke::policy Policy>
timed_run run_timed(const setting& given, Policy policy, epoch_counts epochs) {
  const machine host(machine_for(given.speeds, given.kernel_seconds));
  yoke::graph graph;
  given.work.add_to(graph, given.data);
  yoke::executor executor(yoke::cuda_devices(), std::move(policy));

  if (given.how == calling::all_at_once) {
    executor.run(graph, epochs.settling);
    cudaProfilerStart();
    executor.run(graph, epochs.settled);
    cudaProfilerStop();
    return {host.profiled(), host.profiled().elapsed.seconds / static_cast<double>(epochs.settled), 0, {}};
  }

  std::vector<double> ends;
  const yoke::report report = executor.run_until(graph, [&] {
    ends.push_back(virtual_time().now().seconds);
    if (ends.size() > epochs.settling) cudaProfilerStop();
    if (ends.size() == epochs.settling + epochs.settled) return true;
    if (ends.size() >= epochs.settling) cudaProfilerStart();
    return false;
  });

  const profile settled = host.profiled();
  return {.settled = settled,
          .settled_seconds = settled.elapsed.seconds / static_cast<double>(settled.epochs),
          .seconds_after_first = (ends.back() - ends.front()) / static_cast<double>(ends.size() - 1),
          .devices = {report.devices().begin(), report.devices().end()}};
}

struct simulated_run {
  yoke::detail::cuda_call_counts calls;  ///< In the settled epochs.
  double settled_seconds = 0;
};

/// The same on a simulated host, which runs no back end.
template <yoke::policy Policy>
simulated_run run_simulated(const setting& given, Policy policy, epoch_counts epochs) {
  const double link_gb_s = machine_for(given.speeds, given.kernel_seconds).link_bytes_per_second / 1e9;
  yoke::simulated_host described{.peer_gb_s = link_gb_s};
  for (const double speed : given.speeds) described.gpus.push_back({.speed = speed, .link_gb_s = link_gb_s});
  yoke::simulator host(described, std::move(policy));
  yoke::graph graph;
  given.work.add_to(graph, given.data);
  for (const yoke::detail::task& each : yoke::detail::handles::state(graph)->tasks)
    host.cost(each.name, given.kernel_seconds);

  const auto run = [&](std::size_t count) {
    if (given.how == calling::all_at_once) return host.run(graph, count);
    return host.run_until(graph, [&] { return --count == 0; });
  };
  run(epochs.settling);
  yoke::detail::cuda_call_counts& calls = yoke::detail::handles::state(host)->calls();
  calls = {};
  const double seconds = run(epochs.settled).seconds();
  return {calls, seconds / static_cast<double>(epochs.settled)};
}

}  // namespace cuda_double::scale_model
