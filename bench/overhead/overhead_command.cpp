#include "overhead/overhead_command.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <deque>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "output.hpp"
#include "overhead/runners.hpp"
#include "threads.hpp"
#include "timing.hpp"

namespace yoke::bench {
namespace {

template <class Factory>
struct contender {
  const char* name;
  Factory* make;
};
using graph_contender = contender<graph_runner_factory>;
using loop_contender = contender<loop_runner_factory>;

constexpr std::array graph_contenders{
    graph_contender{"yoke", yoke_graph},
    graph_contender{"yoke, unfused", yoke_unfused_graph},
    graph_contender{"oneTBB flow graph", tbb_flow_graph},
#ifdef YOKE_BENCH_TASKFLOW
    graph_contender{"Taskflow", taskflow_graph},
#endif
};
constexpr std::size_t unfused = 1;
constexpr std::ptrdiff_t first_peer = 2;

constexpr std::array loop_contenders{
    loop_contender{"yoke, run(graph)", yoke_loop},  loop_contender{"yoke, run(graph, n)", yoke_loop_in_one_run},
    loop_contender{"tbb::parallel_for", tbb_loop},  loop_contender{"tbb::parallel_for, static", tbb_static_loop},
#ifdef YOKE_BENCH_TASKFLOW
    loop_contender{"Taskflow, run", taskflow_loop}, loop_contender{"Taskflow, run_n", taskflow_loop_in_one_run},
#endif
};
constexpr std::size_t default_parallel_for = 2;

constexpr std::size_t warm_up_repetitions = 2;

/// Seconds for each epoch, by runner and then by repetition.
using timings = std::vector<std::vector<double>>;

/// Each turn starts with an untimed epoch, which wakes the library's threads and refills the caches.
timings time_epochs(const std::vector<runner>& runners, std::size_t epochs, std::size_t repetitions) {
  std::vector<timed_step> steps;
  steps.reserve(runners.size());
  for (const runner& run : runners) steps.push_back({.body = [&] { run(epochs); }, .before = [&] { run(1); }});
  time_in_turns(steps, warm_up_repetitions);
  timings seconds = time_in_turns(steps, repetitions);
  for (std::vector<double>& row : seconds) {
    for (double& each : row) each /= static_cast<double>(epochs);
  }
  return seconds;
}

/// Round by round, so that drift in the machine's speed cancels.
double median_ratio(std::vector<double> seconds, const std::vector<double>& yardstick) {
  for (std::size_t round = 0; round < seconds.size(); ++round) seconds[round] /= yardstick[round];
  return median(std::move(seconds));
}

struct findings {
  table text;
  json fields = json::array();
};

void compare_graph(const std::string& name, empty_graph::dependencies after, const overhead_options& options,
                   findings& found) {
  empty_graph work(std::move(after));
  std::vector<runner> runners;
  runners.reserve(graph_contenders.size());
  for (const auto& who : graph_contenders) runners.push_back(who.make(work, options.threads));
  const timings seconds = time_epochs(runners, options.runs, options.repetitions);

  std::vector<std::string> cells{name};
  json by_library;
  for (std::size_t i = 0; i < runners.size(); ++i) {
    work.check(graph_contenders[i].name, [&] { runners[i](1); });
    const double nanoseconds = median(seconds[i]) / static_cast<double>(work.size()) * 1e9;
    cells.push_back(fixed(nanoseconds, 1));
    by_library[graph_contenders[i].name] = nanoseconds;
  }
  const auto best_peer = std::ranges::min_element(seconds.begin() + first_peer, seconds.end(), {}, median);
  const double ratio = median_ratio(seconds.front(), *best_peer);
  const double unfused_ratio = median_ratio(seconds[unfused], *best_peer);
  cells.push_back(fixed(ratio, 2));
  cells.push_back(fixed(unfused_ratio, 1));
  found.text.add_row(std::move(cells));
  found.fields.push_back({{"graph", name},
                          {"ns_per_task", by_library},
                          {"ratio_to_best_peer", ratio},
                          {"unfused_ratio_to_best_peer", unfused_ratio}});
}

findings compare_graphs(const overhead_options& options) {
  const std::size_t tasks = options.side * options.side;
  std::vector<std::string> headings{"ns a task, " + std::to_string(tasks) + " empty tasks"};
  for (const auto& who : graph_contenders) headings.emplace_back(who.name);
  headings.emplace_back("yoke / best peer");
  headings.emplace_back("unfused / best peer");
  findings found{table(std::move(headings))};
  compare_graph("chain", empty_graph::chain(tasks), options, found);
  compare_graph("independent", empty_graph::independent(tasks), options, found);
  compare_graph("wavefront", empty_graph::wavefront(options.side), options, found);
  return found;
}

findings compare_loops(const overhead_options& options) {
  std::deque<small_loop> loops;
  std::vector<runner> runners;
  runners.reserve(loop_contenders.size());
  for (const auto& who : loop_contenders) {
    runners.push_back(who.make(loops.emplace_back(options.elements), options.threads));
  }
  const timings seconds = time_epochs(runners, options.epochs, options.repetitions);

  findings found{table({"loop of " + std::to_string(options.elements), "us an epoch", "/ tbb::parallel_for"})};
  for (std::size_t i = 0; i < runners.size(); ++i) {
    const char* const name = loop_contenders[i].name;
    loops[i].check(name, (warm_up_repetitions + options.repetitions) * (1 + options.epochs));
    const double microseconds = median(seconds[i]) * 1e6;
    const double ratio = median_ratio(seconds[i], seconds[default_parallel_for]);
    found.text.add_row({name, fixed(microseconds, 2), fixed(ratio, 2)});
    found.fields.push_back({{"name", name}, {"us_per_epoch", microseconds}, {"ratio_to_parallel_for", ratio}});
  }
  return found;
}

}  // namespace

void run_overhead(overhead_options options) {
  options.threads = chosen_threads(options.threads);
  const findings graphs = compare_graphs(options);
  const findings loops = compare_loops(options);
  if (options.json) {
    print_json({{"measured_on", "CPU"},
                {"threads", options.threads},
                {"tasks", options.side * options.side},
                {"elements", options.elements},
                {"repetitions", options.repetitions},
                {"graphs", graphs.fields},
                {"loops", loops.fields}});
    return;
  }
  std::cout << "CPU, " << options.threads << " threads. Medians of " << options.repetitions
            << " repetitions taken in turns. Every result was checked.\n\n"
            << graphs.text << '\n'
            << loops.text;
}

}  // namespace yoke::bench
