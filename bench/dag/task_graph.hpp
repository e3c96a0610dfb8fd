#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace yoke::bench {

struct graph_task {
  std::string name;
  double seconds = 0;  ///< On a device of speed 1.
  std::size_t output_bytes = 0;
  std::vector<std::size_t> after;  ///< The positions of the tasks whose outputs it reads.
};

/// A recorded workflow. Each task comes later than those that it reads.
struct task_graph {
  std::string name;
  std::vector<graph_task> tasks;
};

/// Keeps the file's order as far as the dependencies allow. Throws yoke::error with the file, the field and the cause.
task_graph read_task_graph(const std::filesystem::path& file);

}  // namespace yoke::bench
