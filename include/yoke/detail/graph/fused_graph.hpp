#pragma once

#include <yoke/detail/graph/fused_task.hpp>
#include <yoke/detail/graph/task_graph.hpp>

#include <cstddef>
#include <deque>
#include <span>
#include <vector>

namespace yoke::detail {

/// Tasks to run as one, in this order, on any of these devices.
struct cluster {
  std::vector<std::size_t> tasks;
  std::vector<std::size_t> devices;  ///< Empty: they are host tasks, and no listed device works in host memory.
};

/// A graph in which each cluster is one task. Their origins follow the graph's own, in the order of the clusters.
class fused_graph {
 public:
  task_graph graph;

  /// No path leaves a cluster and comes back to it, and none has tasks on both sides of a loop's end.
  fused_graph(const task_graph& whole, std::span<const cluster> clusters) : id_of_(whole.tasks.size(), no_task) {
    graph.buffers = whole.buffers;
    graph.bytes = whole.bytes;
    graph.keeps_homes = whole.keeps_homes;
    std::vector<std::size_t> cluster_of(whole.tasks.size(), no_task);
    for (std::size_t i = 0; i < clusters.size(); ++i) {
      for (const std::size_t id : clusters[i].tasks) cluster_of[id] = i;
    }
    for (std::size_t id = 0; id < whole.tasks.size(); ++id) {
      if (id_of_[id] != no_task) continue;
      id_of_[id] = graph.tasks.size();
      const planned_task& source = whole.tasks[id];
      planned_task& added = graph.tasks.emplace_back();
      added.in_loop = source.in_loop;
      if (cluster_of[id] == no_task) {
        keep(source, added);
      } else {
        added.origin = whole.tasks.size() + cluster_of[id];
        fuse(whole, clusters[cluster_of[id]], added);
      }
    }
    for (planned_buffer& each : graph.buffers) {
      if (each.is_read_split()) each.last_split_reader = id_of_[each.last_split_reader];
    }
    for (std::size_t id = 0; id < whole.tasks.size(); ++id) carry_edges(whole, id, cluster_of);
    for (const std::size_t id : whole.with_structure) graph.with_structure.push_back(id_of_[id]);
    graph.rank_tasks();
  }
  fused_graph(const fused_graph&) = delete;
  fused_graph& operator=(const fused_graph&) = delete;
  ~fused_graph() = default;

 private:
  static void keep(const planned_task& source, planned_task& added) {
    added.job = source.job;
    added.origin = source.origin;
    added.buffers = source.buffers;
    added.live_in = source.live_in;
    added.is_preceded = source.is_preceded;
  }

  void fuse(const task_graph& whole, const cluster& members, planned_task& added) {
    task& job = jobs_.emplace_back();
    fused_body::make(whole, members.tasks, job, added);
    job.limits.devices = members.devices;
    job.host_only = members.devices.empty();
    added.job = &job;
    for (const std::size_t id : members.tasks) id_of_[id] = graph.tasks.size() - 1;
  }

  void carry_edges(const task_graph& whole, std::size_t id, const std::vector<std::size_t>& cluster_of) {
    const planned_task& source = whole.tasks[id];
    const std::size_t own = id_of_[id];
    if (source.other_end != no_task) graph.tasks[own].other_end = id_of_[source.other_end];
    for (const std::size_t later : source.opened_by_end) {
      if (id_of_[later] != own) graph.wait_for_end(own, id_of_[later]);
    }
    for (const range_edge& edge : source.follows) {
      if (cluster_of[id] == no_task && cluster_of[edge.earlier] == no_task) {
        graph.wait_by_range({id_of_[edge.earlier], edge.theirs, edge.mine}, own);
      } else if (id_of_[edge.earlier] != own) {
        graph.wait_for_end(id_of_[edge.earlier], own);
      }
    }
    for (const data_edge& edge : source.inputs) {
      if (id_of_[edge.earlier] != own) graph.add_input({id_of_[edge.earlier], edge.bytes}, own);
    }
  }

  std::vector<std::size_t> id_of_;
  std::deque<task> jobs_;
};

}  // namespace yoke::detail
