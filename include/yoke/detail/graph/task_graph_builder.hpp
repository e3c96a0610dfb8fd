#pragma once

#include <yoke/detail/graph/access_history.hpp>
#include <yoke/detail/graph/structure.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/graph/task_graph.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Finds the dependencies that follow from a graph's accesses.
class task_graph_builder {
 public:
  static task_graph compile(const std::deque<task>& jobs, std::span<const precedence> precedences) {
    return std::move(task_graph_builder(jobs, precedences).graph_);
  }

 private:
  task_graph_builder(const std::deque<task>& jobs, std::span<const precedence> precedences) {
    graph_.tasks.resize(jobs.size());
    loop_round_.reserve(jobs.size());
    for (const task& job : jobs) list_buffers(job);
    histories_.resize(graph_.buffers.size());
    for (std::size_t id = 0; id < jobs.size(); ++id) add_accesses(id);
    for (const auto& [earlier, later] : precedences) {
      const auto [from, to] = outside_loops(earlier, later);
      graph_.wait_for_end(from, to);
      if (!jobs[to].internal) graph_.tasks[to].is_preceded = true;
    }
    if (std::ranges::any_of(jobs, [](const task& job) { return job.variant != nullptr; }))
      graph_.stated_edges.emplace(precedences.begin(), precedences.end());
    graph_.rank_tasks();
  }

  void list_buffers(const task& job) {
    const std::size_t id = loop_round_.size();
    planned_task& added = graph_.tasks[id];
    added.job = &job;
    added.origin = id;
    note_loops(id);
    if (job.mark == epoch_mark::end) graph_.epoch_ends.push_back(id);
    added.buffers.reserve(job.accesses.size());
    for (const access& through : job.accesses) {
      added.buffers.push_back(position_of(through.buffer));
      if (through.writes() && job.size > 0) graph_.buffers[added.buffers.back()].written = true;
    }
    for_each_structure_buffer(job, [&](const std::shared_ptr<storage>& source) { position_of(source); });
  }

  std::size_t position_of(const std::shared_ptr<storage>& buffer) {
    const auto [known, is_new] = positions_.try_emplace(buffer.get(), graph_.buffers.size());
    if (is_new) {
      graph_.buffers.push_back({buffer});
      graph_.bytes += buffer->bytes_of(buffer->all());
    }
    return known->second;
  }

  /// The host reads all of it, from before the task opens until it has ended.
  void add_structure(std::size_t id) {
    static const access all_rows{nullptr, access_mode::read, {mapping::rule::whole, 0, {}}};
    const task& job = *graph_.tasks[id].job;
    graph_.with_structure.push_back(id);
    if (job.structure == structure_use::rewritten) graph_.wait_for_end(id - 1, id);
    for_each_structure_buffer(job, [&](const std::shared_ptr<storage>& source) {
      const access_ref own{id, &all_rows};
      histories_[position_of(source)].read(own, source->all(),
                                           [&](access_ref earlier, range /*shared*/) { add_edge(earlier, own); });
    });
  }

  void add_accesses(std::size_t id) {
    const task& job = *graph_.tasks[id].job;
    if (job.size == 0) return;
    if (job.structure != structure_use::none) add_structure(id);
    // Reads first: a task that reads and overwrites a buffer still needs what it held.
    for (const bool writing : {false, true}) {
      for (std::size_t i = 0; i < job.accesses.size(); ++i) {
        const access& through = job.accesses[i];
        if (writing ? !through.writes() : !through.reads()) continue;
        for (const range rows : unwrap(job.declared_window(through, job.indices()), through.buffer->rows())) {
          if (!rows.empty()) writing ? add_write(id, i, rows) : add_read(id, i, rows);
        }
      }
    }
  }

  void note_loops(std::size_t id) {
    planned_task& added = graph_.tasks[id];
    std::size_t open = id == 0 ? no_task : loop_round_[id - 1];
    if (id > 0 && graph_.tasks[id - 1].other_end > id - 1 && graph_.tasks[id - 1].other_end != no_task) open = id - 1;
    if (added.other_end != no_task) open = loop_round_[added.other_end];
    loop_round_.push_back(open);
    if (added.job->opens && added.job->opens->passes) {
      added.other_end = id + added.job->opens->reach;
      graph_.tasks[added.other_end].other_end = id;
    }
    added.in_loop = open != no_task || added.other_end != no_task;
  }

  /// An edge into a loop goes to its first task, and one out of it leaves from its last.
  [[nodiscard]] precedence outside_loops(std::size_t earlier, std::size_t later) const {
    const auto outermost_without = [&](std::size_t inside, std::size_t other) {
      const std::size_t other_end = graph_.tasks[inside].other_end;
      std::size_t found = no_task;
      for (std::size_t loop = other_end != no_task ? std::min(inside, other_end) : loop_round_[inside];
           loop != no_task && (other < loop || other > graph_.tasks[loop].other_end); loop = loop_round_[loop]) {
        found = loop;
      }
      return found;
    };
    const std::size_t left = outermost_without(earlier, later);
    const std::size_t entered = outermost_without(later, earlier);
    return {left == no_task ? earlier : graph_.tasks[left].other_end, entered == no_task ? later : entered};
  }

  void add_read(std::size_t id, std::size_t position, range rows) {
    planned_task& reader = graph_.tasks[id];
    planned_buffer& buffer = graph_.buffers[reader.buffers[position]];
    const access_ref own{id, &reader.job->accesses[position]};
    const bool produced =
        buffer.written && histories_[reader.buffers[position]].read(own, rows, [&](access_ref earlier, range shared) {
          add_edge(earlier, own);
          graph_.add_input({earlier.task, buffer.data->bytes_of(shared)}, id);
        });
    if (!produced) reader.live_in.push_back(position);
    buffer.live_in = buffer.live_in || !produced;
    if (reader.job->split) buffer.last_split_reader = id;
  }

  void add_write(std::size_t id, std::size_t position, range rows) {
    const planned_task& writer = graph_.tasks[id];
    planned_buffer& buffer = graph_.buffers[writer.buffers[position]];
    const access_ref own{id, &writer.job->accesses[position]};
    access_history& past = histories_[writer.buffers[position]];
    // A custom mapper may leave gaps between its items. Once a task has waited for all of the others, they do not
    // matter.
    const bool has_gaps =
        (writer.job->split && own.through->map.kind == mapping::rule::custom) || own.through->map.has_structure();
    const bool waits_for_all = has_gaps && past.is_long();
    past.write(own, rows, !has_gaps || waits_for_all,
               [&](access_ref earlier) { add_edge(earlier, own, waits_for_all); });
    buffer.written_unsplit = buffer.written_unsplit || !writer.job->split;
  }

  void add_edge(access_ref earlier, access_ref later, bool in_full = false) {
    if (earlier.task == later.task) return;
    const auto by_range = [&](access_ref side) {
      return graph_.tasks[side.task].job->split && !side.through->map.same_for_all();
    };
    const auto [from, to] = outside_loops(earlier.task, later.task);
    if (!in_full && from == earlier.task && to == later.task && by_range(earlier) && by_range(later)) {
      graph_.wait_by_range({from, earlier.through, later.through}, to);
    } else {
      graph_.wait_for_end(from, to);
    }
  }

  task_graph graph_;
  std::unordered_map<const storage*, std::size_t> positions_;
  std::vector<access_history> histories_;
  std::vector<std::size_t> loop_round_;  // For each task, the first of the innermost loop that it lies strictly inside.
};

}  // namespace yoke::detail
