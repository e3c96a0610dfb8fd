#pragma once

#include <yoke/detail/backend/simulated/scenario.hpp>

#include <cstddef>
#include <vector>

#include "dag/heft.hpp"
#include "dag/task_graph.hpp"

// What a task graph costs on a machine. HEFT is told, and yoke has to find out.
namespace yoke::bench {

struct dag_machine {
  static constexpr double latency_seconds = 8e-6;
  static constexpr double item_seconds = 3e-6;  ///< At the start of every task and copy.

  std::vector<double> speeds{8, 4, 2, 1};
  double link_gb_s = 12;
  double affinity = 1;   ///< Each task's speed on each device is scaled by a factor from 1 / affinity to affinity.
  std::size_t seed = 1;  ///< Of those factors.
};

/// On simulated GPUs with room for every output, which reach each other through the host.
detail::scenario as_scenario(const task_graph& graph, const dag_machine& machine, std::size_t epochs);

/// What the simulator charges for that scenario, but for latency and waiting for links.
std::vector<costed_task> simulated_costs(const task_graph& graph, const dag_machine& machine);

/// On threads, which share their memory and have no fixed costs.
std::vector<costed_task> thread_costs(const task_graph& graph, const dag_machine& machine);

}  // namespace yoke::bench
