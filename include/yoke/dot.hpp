#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/graph/task_graph_builder.hpp>
#include <yoke/detail/util/utf8.hpp>
#include <yoke/graph.hpp>

#include <cstddef>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke {
namespace detail {

/// For use inside quotes. Graphviz reads backslashes and HTML entities there, and refuses very long strings.
inline std::string dot_text(std::string_view name) {
  constexpr std::size_t longest = 1000;
  std::string text;
  while (!name.empty() && text.size() < longest) {
    const std::string_view letter = take_character(name);
    if (letter == "\"" || letter == "\\") {
      text.append("\\").append(letter);
    } else if (letter == "&") {
      text += "&amp;";
    } else if (letter == "\n") {
      text += "\\n";
    } else {
      const bool not_in_xml = letter < " " || letter == "\xEF\xBF\xBE" || letter == "\xEF\xBF\xBF";
      text += not_in_xml ? replacement_character : letter;
    }
  }
  return name.empty() ? text : text + "...";
}

/// A graph as its user made it: the tasks that finish one of theirs are drawn as part of it.
class dot_drawing {
 public:
  dot_drawing(const std::deque<task>& tasks, const std::vector<precedence>& precedences) : tasks_(&tasks) {
    find_nodes();
    // Without the user's own edges there is no cycle, so a graph that has one can still be drawn.
    const task_graph by_data = task_graph_builder::compile(tasks, {});
    for (std::size_t id = 0; id < tasks.size(); ++id)
      by_data.for_each_successor(id, [&](std::size_t next) { add_edge(id, next, "solid"); });
    for (const auto& [earlier, later] : precedences) {
      if (!is_frame(earlier, later)) add_edge(earlier, later, "dashed");
    }
    add_frames();
  }

  [[nodiscard]] std::string text() const {
    std::string out = "digraph yoke {\n  node [shape=box];\n";
    for (std::size_t id = 0; id < tasks_->size(); ++id) {
      const task& job = (*tasks_)[id];
      if (node_of_[id] != id || job.is_hidden()) continue;
      if (job.opens) out += "  subgraph cluster_" + std::to_string(id) + " {\n";
      out += "  t" + std::to_string(id) + " [" + (closes(id) ? "shape=point" : attributes(job)) + "];\n";
      if (closes(id)) out += "  }\n";
    }
    for (const auto& [ends, style] : edges_)
      out += "  t" + std::to_string(ends.first) + " -> t" + std::to_string(ends.second) + " [style=" + style + "];\n";
    return out + "}\n";
  }

 private:
  [[nodiscard]] std::size_t end_of(std::size_t id) const {
    const task& job = (*tasks_)[id];
    return job.opens ? id + job.opens->reach : id;
  }
  [[nodiscard]] bool closes(std::size_t id) const { return inside_[id] != no_task && end_of(inside_[id]) == id; }

  void find_nodes() {
    std::size_t open = no_task;
    for (std::size_t id = 0; id < tasks_->size(); ++id) {
      const task& job = (*tasks_)[id];
      inside_.push_back(open);
      node_of_.push_back(job.internal && id > 0 && !closes(id) ? node_of_.back() : id);
      if (closes(id)) open = inside_[open];
      if (job.opens) open = id;
    }
  }

  /// Whether the edge only ties a task to an end of the inner graph that holds it.
  [[nodiscard]] bool is_frame(std::size_t earlier, std::size_t later) const {
    return inside_[later] == earlier || closes(later);
  }

  void add_edge(std::size_t earlier, std::size_t later, const char* style) {
    if ((*tasks_)[earlier].is_hidden() || (*tasks_)[later].is_hidden()) return;
    const bool within_a_task = earlier != later && node_of_[earlier] == node_of_[later] && earlier < later;
    if (!within_a_task) edges_.try_emplace({node_of_[earlier], node_of_[later]}, style);
  }

  /// Ties to an inner graph's ends only those of its tasks that come first or last.
  void add_frames() {
    std::vector<bool> follows(tasks_->size());
    std::vector<bool> leads(tasks_->size());
    for (const auto& [ends, style] : edges_) {
      const std::size_t from = closes(ends.first) ? inside_[ends.first] : ends.first;
      if (inside_[from] == inside_[ends.second]) leads[from] = follows[ends.second] = true;
    }
    for (std::size_t id = 0; id < tasks_->size(); ++id) {
      const std::size_t first = inside_[id];
      if (first == no_task || node_of_[id] != id || (closes(id) && id != first + 1)) continue;
      if (!follows[id]) add_edge(first, id, "dotted");
      if (!leads[id] && !closes(id)) add_edge(end_of(id), end_of(first), "dotted");
    }
  }

  static std::string attributes(const task& job) {
    const std::string label = "label=\"" + dot_text(job.name);
    if (job.opens) return label + passes_text(job) + "\", shape=hexagon";
    if (!job.split) return label + (job.host_only ? "\\non the host" : "") + "\", shape=ellipse";
    const std::string columns = job.columns == 1 ? "" : " x " + std::to_string(job.columns);
    return label + "\\n" + std::to_string(job.size) + columns + '"';
  }

  static std::string passes_text(const task& opener) {
    if (!opener.opens->passes) return "";
    const std::size_t passes = *opener.opens->passes;
    const std::string count = std::to_string(passes) + (passes == 1 ? " pass" : " passes");
    if (opener.accesses.empty()) return "\\n" + count;
    return passes == 1 ? "\\nif its flag is set" : "\\nwhile its flag is set, at most " + count;
  }

  const std::deque<task>* tasks_;
  std::vector<std::size_t> node_of_;
  std::vector<std::size_t> inside_;  // The task that opens the innermost inner graph around each, or that it closes.
  std::map<precedence, const char*> edges_;
};

}  // namespace detail

/// The graph in Graphviz's DOT language. Solid edges follow from the accesses, and dashed ones from precede().
inline std::string to_dot(const graph& tasks) {
  detail::graph_state& state = *detail::handles::state(tasks);
  std::unique_lock reading(state.structure);
  const std::deque<detail::task> jobs = state.tasks;
  const std::vector<detail::precedence> precedences = state.precedences;
  reading.unlock();
  return detail::dot_drawing(jobs, precedences).text();
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
