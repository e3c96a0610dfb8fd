#include "dag/task_graph.hpp"

#include <yoke/detail/io/json_field.hpp>

#include <algorithm>
#include <functional>
#include <queue>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "input/text.hpp"

namespace yoke::bench {
namespace {

using detail::json_field;
using position_by_name = std::unordered_map<std::string, std::size_t>;

constexpr std::size_t most_graph_bytes = 16U << 20U;
constexpr std::size_t most_graph_tasks = 20'000;  // HEFT's search for gaps is quadratic.
constexpr double most_seconds = 1e7;
constexpr double most_output_bytes = 1e12;

graph_task read_graph_task(const json_field& field) {
  field.allow_only({"name", "seconds", "output_bytes", "after"});
  graph_task task{field["name"].text(), field["seconds"].number(0, most_seconds),
                  field["output_bytes"].count(0, most_output_bytes)};
  if (task.name.empty()) field["name"].fail("is empty");
  return task;
}

std::vector<std::size_t> read_after(const json_field& task, const position_by_name& positions) {
  std::vector<std::size_t> after;
  if (!task.has("after")) return after;
  std::unordered_set<std::size_t> seen;
  for (const json_field& entry : task["after"].elements(0, most_graph_tasks)) {
    const auto found = positions.find(entry.text());
    if (found == positions.end()) entry.fail("names " + excerpt(entry.text()) + ", which is not among the tasks");
    if (!seen.insert(found->second).second) entry.fail("repeats the name " + excerpt(entry.text()));
    after.push_back(found->second);
  }
  return after;
}

/// Every task that still waits has a predecessor that does, so a walk backwards must come round.
[[noreturn]] void fail_at_cycle(const std::vector<graph_task>& tasks, const std::vector<std::size_t>& waits,
                                const std::vector<json_field>& fields) {
  const auto stuck = [&](std::size_t id) { return waits[id] > 0; };
  const auto blocker = [&](std::size_t id) { return *std::ranges::find_if(tasks[id].after, stuck); };
  std::size_t id = 0;
  while (!stuck(id)) ++id;
  for (std::vector<bool> visited(tasks.size()); !visited[id]; id = blocker(id)) visited[id] = true;
  fields[id]["after"].fail("closes a cycle: " + excerpt(tasks[id].name) + " waits for itself, through " +
                           excerpt(tasks[blocker(id)].name));
}

/// Kahn's algorithm, taking the earliest ready task each time.
std::vector<graph_task> in_dependency_order(const std::vector<graph_task>& tasks,
                                            const std::vector<json_field>& fields) {
  std::vector<std::vector<std::size_t>> readers(tasks.size());
  std::vector<std::size_t> waits(tasks.size());
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
  for (std::size_t id = 0; id < tasks.size(); ++id) {
    for (const std::size_t earlier : tasks[id].after) readers[earlier].push_back(id);
    waits[id] = tasks[id].after.size();
    if (waits[id] == 0) ready.push(id);
  }

  std::vector<graph_task> ordered;
  std::vector<std::size_t> new_position(tasks.size());
  while (!ready.empty()) {
    const std::size_t id = ready.top();
    ready.pop();
    new_position[id] = ordered.size();
    for (std::size_t& earlier : ordered.emplace_back(tasks[id]).after) earlier = new_position[earlier];
    for (const std::size_t reader : readers[id]) {
      if (--waits[reader] == 0) ready.push(reader);
    }
  }
  if (ordered.size() < tasks.size()) fail_at_cycle(tasks, waits, fields);
  return ordered;
}

}  // namespace

task_graph read_task_graph(const std::filesystem::path& file) {
  const auto document = detail::read_json_file(file, most_graph_bytes);
  const json_field top(document, file.string());
  top.allow_only({"name", "tasks"});
  const std::vector<json_field> fields = top["tasks"].elements(1, most_graph_tasks);

  std::vector<graph_task> tasks;
  position_by_name positions;
  for (const json_field& field : fields) {
    const std::string& name = tasks.emplace_back(read_graph_task(field)).name;
    if (!positions.emplace(name, tasks.size() - 1).second) field["name"].fail("repeats the name " + excerpt(name));
  }
  for (std::size_t id = 0; id < tasks.size(); ++id) tasks[id].after = read_after(fields[id], positions);
  return {top.has("name") ? top["name"].text() : file.stem().string(), in_dependency_order(tasks, fields)};
}

}  // namespace yoke::bench
