#pragma once

#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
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
    std::set<std::string_view> without_cost;
    std::set<std::string_view> without_passes;
    for (const planned_task& each : graph.tasks) {
      const task& job = *each.job;
      if (has_own_body(job) && !costs_.contains(job.name)) without_cost.insert(job.name);
      if (job.opens && !job.accesses.empty() && !passes_.contains(job.name)) without_passes.insert(job.name);
    }
    std::vector<std::string> found;
    if (!without_cost.empty()) found.push_back("tasks without a cost take no time: " + listed(without_cost));
    if (!without_passes.empty())
      found.push_back("loops and branches without passes make one: " + listed(without_passes));
    return found;
  }

 private:
  static std::string listed(const std::set<std::string_view>& names) {
    constexpr std::size_t most = 20;
    std::string text;
    std::size_t count = 0;
    for (const std::string_view name : names) {
      if (count == most) return text + " and " + std::to_string(names.size() - most) + " more";
      text += (count++ == 0 ? "" : ", ") + in_quotes(name);
    }
    return text;
  }

  /// yoke's own tasks go by the names of the user's.
  static bool has_own_body(const task& job) { return !job.internal && !job.opens && !job.is_hidden(); }

  std::map<std::string, double> costs_;
  std::map<std::string, std::size_t> passes_;
};

}  // namespace yoke::detail
