#pragma once

#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace yoke::detail {

/// What a simulator's user has said about tasks, by name, in place of running their bodies.
class task_assumptions {
 public:
  void set_cost(const std::string& name, double seconds) {
    constexpr double longest = 1e9;
    if (!is_finite(seconds) || seconds < 0 || seconds > longest)
      throw error("the cost of " + in_quotes(name) + " must be from 0 to 1e9 seconds");
    costs_[name] = seconds;
  }

  void set_passes(const std::string& name, std::size_t count) {
    if (count > static_cast<std::size_t>(PTRDIFF_MAX))
      throw error("the number of passes of " + in_quotes(name) + " overflows; was it negative?");
    passes_[name] = count;
  }

  /// At speed 1, of a task that is not fused.
  [[nodiscard]] double seconds(const task& job, range indices) const {
    const auto known = has_own_body(job) ? costs_.find(job.name) : costs_.end();
    if (known == costs_.end()) return 0;
    return known->second * static_cast<double>(indices.size()) / static_cast<double>(job.size);
  }

  [[nodiscard]] std::size_t passes(const task& loop) const {
    const auto known = passes_.find(loop.name);
    return known != passes_.end() ? known->second : 1;
  }

  /// What has been left to the defaults, since a misspelt name would otherwise flatter a run unseen.
  [[nodiscard]] std::vector<std::string> notes(const task_graph& graph) const {
    std::vector<std::string> found;
    const auto note_first = [&](auto is_unknown, const char* consequence) {
      const auto first =
          std::ranges::find_if(graph.tasks, [&](const planned_task& each) { return is_unknown(*each.job); });
      if (first != graph.tasks.end()) found.push_back(in_quotes(first->job->name) + consequence);
    };
    note_first([&](const task& job) { return has_own_body(job) && !job.host_only && !costs_.contains(job.name); },
               " was given no cost, so it takes no time, as does any other such task");
    note_first([&](const task& job) { return job.opens && !job.accesses.empty() && !passes_.contains(job.name); },
               " was given no passes, so it makes one, as does any other such loop or branch");
    return found;
  }

 private:
  /// yoke's own tasks go by the names of the user's.
  static bool has_own_body(const task& job) { return !job.internal && !job.opens; }

  std::map<std::string, double> costs_;
  std::map<std::string, std::size_t> passes_;
};

}  // namespace yoke::detail
