#pragma once

#include <cstddef>
#include <functional>

#include "overhead/empty_graph.hpp"
#include "overhead/small_loop.hpp"

// Each library's way to run the same work again and again. A factory builds all that can be built ahead.
namespace yoke::bench {

using runner = std::function<void(std::size_t epochs)>;
using graph_runner_factory = runner(empty_graph& work, std::size_t threads);
using loop_runner_factory = runner(small_loop& work, std::size_t threads);

graph_runner_factory yoke_graph;
graph_runner_factory yoke_unfused_graph;
loop_runner_factory yoke_loop;
loop_runner_factory yoke_loop_in_one_run;

graph_runner_factory tbb_flow_graph;
loop_runner_factory tbb_loop;
loop_runner_factory tbb_static_loop;

// Linked only when Taskflow is installed.
graph_runner_factory taskflow_graph;
loop_runner_factory taskflow_loop;
loop_runner_factory taskflow_loop_in_one_run;

}  // namespace yoke::bench
