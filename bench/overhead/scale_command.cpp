#include "overhead/scale_command.hpp"

#include <sys/resource.h>
#include <nlohmann/json.hpp>
#include <yoke/yoke.hpp>

#include <array>
#include <cstring>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "output.hpp"
#include "overhead/child_process.hpp"
#include "overhead/large_graphs.hpp"
#include "threads.hpp"
#include "timing.hpp"

namespace yoke::bench {
namespace {

struct column {
  const char* key;
  const char* heading;
};
constexpr std::array<column, 4> columns{{{"build_ns", "build ns"},
                                         {"first_run_ns", "first run ns"},
                                         {"later_run_ns", "later run ns"},
                                         {"peak_bytes", "peak bytes"}}};

/// For each task, in the order of the columns.
using figures = std::array<double, columns.size()>;

double peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

template <class Work>
figures measure(std::size_t size, executor& runner, std::size_t repetitions) {
  Work work(size);
  const double bytes_before = peak_resident_bytes();
  graph tasks;
  const double build = time_in_turns({{.body = [&] { work.add_to(tasks); }}}, 1)[0][0];
  const std::vector<double> runs = time_in_turns({{.body = [&] { runner.run(tasks); }}}, 1 + repetitions)[0];
  const double bytes = peak_resident_bytes() - bytes_before;
  work.check(runs.size());

  figures result{build * 1e9, runs.front() * 1e9, median({runs.begin() + 1, runs.end()}) * 1e9, bytes};
  for (double& each : result) each /= static_cast<double>(size);
  return result;
}

template <class Work>
figures measure_in_child(const std::string& name, std::size_t size, const scale_options& options) {
  const std::size_t threads = chosen_threads(options.threads);
  figures result{};
  const std::string bytes = in_child_process(name + " of " + std::to_string(size) + " tasks", [&] {
    executor runner({host_device(threads)});
    measure<Work>(1, runner, 1);  // What any graph costs once would flatter the larger one.
    result = measure<Work>(size, runner, options.repetitions);
    return std::string(reinterpret_cast<const char*>(result.data()), sizeof result);
  });
  if (bytes.size() != sizeof result) throw std::runtime_error(name + ": its process ended without an answer");
  std::memcpy(result.data(), bytes.data(), sizeof result);
  return result;
}

/// Adds a row to the table, and returns the same for JSON.
json record(table& text, std::string title, const figures& values, int decimals) {
  std::vector<std::string> cells{std::move(title)};
  json fields;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    cells.push_back(fixed(values[i], decimals));
    fields[columns[i].key] = values[i];
  }
  text.add_row(std::move(cells));
  return fields;
}

template <class Work>
json compare_sizes(const std::string& name, const scale_options& options, table& text) {
  const figures small = measure_in_child<Work>(name, options.small, options);
  const figures large = measure_in_child<Work>(name, options.large, options);
  figures ratios{};
  for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i] = large[i] / small[i];
  return {{"graph", name},
          {"small", record(text, name + ", " + std::to_string(options.small), small, 1)},
          {"large", record(text, name + ", " + std::to_string(options.large), large, 1)},
          {"ratio", record(text, name + ", large / small", ratios, 2)}};
}

}  // namespace

void run_scale(const scale_options& options) {
  std::vector<std::string> headings{"for each task"};
  for (const column& each : columns) headings.emplace_back(each.heading);
  table text(std::move(headings));
  json graphs = json::array();
  graphs.push_back(compare_sizes<deep_chain>("chain", options, text));
  graphs.push_back(compare_sizes<inferred_web>("inferred", options, text));
  if (options.json) {
    print_json({{"measured_on", "CPU"},
                {"threads", chosen_threads(options.threads)},
                {"small", options.small},
                {"large", options.large},
                {"graphs", graphs}});
    return;
  }
  std::cout << "CPU, " << chosen_threads(options.threads) << " threads, a new process for each graph. A later run is "
            << "the median of " << options.repetitions << ". Every result was checked.\n\n"
            << text;
}

}  // namespace yoke::bench
