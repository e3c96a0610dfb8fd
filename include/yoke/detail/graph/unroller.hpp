#pragma once

#include <yoke/detail/graph/buffer_versions.hpp>
#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/graph/inner_graph.hpp>
#include <yoke/detail/tuning/streams.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Makes epochs overlap as a compiler pipelines a loop: it lays several end to end in one graph, and renames the
/// buffers that carry nothing between them. The dispatcher then sees an ordinary graph, whose edges allow the overlap.
///
/// Each epoch is a copy of the tasks, a test of the flag if there is one, and a mark that ends when all those have.
/// The last epoch uses the buffers themselves, so after a whole unrolled graph they hold the results.
class unroller {
 public:
  /// `flag` is null, or ends the stream when it is false. The caller holds the graph's lock, here and below.
  unroller(graph_state& graph, std::size_t in_flight, std::shared_ptr<storage> flag)
      : graph_(&graph),
        in_flight_(in_flight),
        flag_(std::move(flag)),
        source_tasks_(count_source_tasks(graph, flag_)),
        versions_(*compiled(graph), source_tasks_) {}

  /// What each further epoch in flight adds to the graph's buffers, with its partial sums.
  static std::size_t bytes_per_epoch(graph_state& graph, const std::shared_ptr<storage>& flag) {
    std::size_t bytes = buffer_versions(*compiled(graph), count_source_tasks(graph, flag)).bytes();
    for (const task& job : graph.tasks) {
      for (const access& through : job.accesses)
        bytes += through.mode == access_mode::accumulate ? through.buffer->bytes_of(through.buffer->all()) : 0;
    }
    return bytes;
  }

  [[nodiscard]] bool is_for(std::size_t in_flight, const std::shared_ptr<storage>& flag) const {
    return in_flight == in_flight_ && flag == flag_;
  }

  /// How many epochs to unroll next, of at most `left`.
  [[nodiscard]] std::size_t next_length(std::size_t left) {
    using namespace tuning::unrolling;
    const std::size_t affordable = most_tasks / (in_flight_ * period());
    const std::size_t length = in_flight_ * std::max(std::min(turns_, affordable), first_turns);
    turns_ = std::min(turns_ * growth, most_turns);
    return std::min(length, left);
  }

  /// The graph of the next `length` epochs.
  [[nodiscard]] std::shared_ptr<graph_state> unroll(std::size_t length) {
    while (counts_.size() < length) counts_.push_back(zeroed_storage({1, 1}, sizeof(std::size_t)));
    const std::size_t first = graph_->epochs_counted();
    for (std::size_t epoch = 0; epoch < length; ++epoch) {
      const std::size_t count = first + epoch;
      counts_[epoch]->replace_contents(&count);
    }
    const auto has_length = [&](const auto& each) { return each->tasks.size() == length * period(); };
    const auto known = std::ranges::find_if(unrolled_, has_length);
    if (known == unrolled_.end()) {
      unrolled_.push_front(build(length));
    } else {
      std::rotate(unrolled_.begin(), known, known + 1);
    }
    unrolled_.resize(std::min(unrolled_.size(), tuning::unrolling::lengths_kept));
    return unrolled_.front();
  }

  /// Only the first `whole` of `length` epochs have finished, and the next `has_ended` the stream or not. Gives the
  /// buffers the latest results.
  void settle(std::size_t length, std::size_t whole, bool has_ended) const {
    if (whole > 0) versions_.adopt(version_in(whole - 1, length), false);
    if (whole > 0 || has_ended) versions_.adopt(version_in(has_ended ? whole : whole - 1, length), true);
  }

 private:
  /// Those up to the last that writes the flag, with all of an inner graph that holds it.
  static std::size_t count_source_tasks(const graph_state& graph, const std::shared_ptr<storage>& flag) {
    if (!flag) return 0;
    const auto writes_flag = [&](const access& through) { return through.buffer == flag && through.writes(); };
    std::size_t count = 0;
    std::size_t inner_end = 0;
    for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
      const task& job = graph.tasks[id];
      inner_end = std::max(inner_end, id + 1 + job.opens.value_or(control_region{}).reach);
      const bool finishes_source = job.internal && id == count;
      if (finishes_source || std::ranges::any_of(job.accesses, writes_flag)) count = inner_end;
    }
    if (count == 0) throw error("run_while needs a task of the graph that writes its flag");
    return count;
  }

  [[nodiscard]] std::size_t period() const { return graph_->tasks.size() + (flag_ ? 2 : 1); }

  [[nodiscard]] std::size_t version_in(std::size_t epoch, std::size_t length) const {
    return (length - 1 - epoch) % in_flight_;
  }

  [[nodiscard]] std::shared_ptr<graph_state> build(std::size_t length) {
    auto made = std::make_shared<graph_state>();
    made->tasks_in_flight = in_flight_ * period();
    for (std::size_t epoch = 0; epoch < length; ++epoch) {
      add_tasks(made->tasks, epoch, version_in(epoch, length));
      add_edges(made->precedences, epoch);
    }
    return made;
  }

  void add_tasks(std::deque<task>& tasks, std::size_t epoch, std::size_t version) {
    const std::size_t first = tasks.size();
    for (const task& original : graph_->tasks) {
      task& job = tasks.emplace_back(original);
      if (job.merges) job.merges->task += first;
      for (access& through : job.accesses) {
        through.buffer =
            through.buffer == graph_->epoch ? counts_[epoch] : versions_.version_of(through.buffer, version);
      }
    }
    const auto add_mark = [&](const char* name, std::shared_ptr<storage> touched, epoch_mark mark) {
      task& added = tasks.emplace_back(
          region_end(name, std::move(touched), access_mode::value, [](const task& /*job*/, const launch& /*item*/) {}));
      added.internal = true;
      added.mark = mark;
    };
    if (flag_) add_mark("run_while", versions_.version_of(flag_, version), epoch_mark::test);
    add_mark("end of the epoch", nullptr, epoch_mark::end);
  }

  void add_edges(std::vector<precedence>& edges, std::size_t epoch) const {
    const std::size_t first = epoch * period();
    const std::size_t test = first + graph_->tasks.size();
    const std::size_t end = first + period() - 1;
    for (const auto& [earlier, later] : graph_->precedences) edges.emplace_back(first + earlier, first + later);
    for (std::size_t id = first; id <= end; ++id) {
      if (epoch > 0) edges.emplace_back(id - period(), id);
      if (id == end) break;
      edges.emplace_back(id, end);
      if (epoch >= in_flight_) edges.emplace_back(end - in_flight_ * period(), id);
      if (!flag_ || id == test) continue;
      if (id >= first + source_tasks_) {
        edges.emplace_back(test, id);
      } else if (epoch > 0) {
        edges.emplace_back(test - period(), id);
      }
    }
  }

  graph_state* graph_;
  std::size_t in_flight_;
  std::shared_ptr<storage> flag_;
  std::size_t source_tasks_;
  buffer_versions versions_;
  std::vector<std::shared_ptr<shared_storage>> counts_;  // What each epoch reads in place of the graph's count.
  std::deque<std::shared_ptr<graph_state>> unrolled_;    // The latest used first.
  std::size_t turns_ = tuning::unrolling::first_turns;
};

}  // namespace yoke::detail
