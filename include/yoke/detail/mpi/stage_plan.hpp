#pragma once

#include <yoke/detail/graph/checks.hpp>
#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/mpi/global_devices.hpp>
#include <yoke/detail/mpi/row_directory.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A host task does, so that what it captures stays alike.
inline bool runs_everywhere(const task& job) { return job.host_only && job.limits.devices.empty(); }

/// Split tasks that the ranks divide alike.
struct rank_cut {
  std::size_t first_task = 0;
  std::size_t size = 0;
  std::vector<double> first_weights;
  bool pinned = false;
  std::size_t grain = 1;
  std::size_t bytes = 0;  ///< That its tasks divide, counted once for each buffer.

  using key_type = std::tuple<std::size_t, std::vector<double>, bool>;
  [[nodiscard]] key_type key() const { return {size, first_weights, pinned}; }
};

/// Tasks that need no message between them.
struct stage {
  enum class kind : std::uint8_t {
    split,    ///< Of one cut. No index depends on another index of any of them.
    unsplit,  ///< Each runs on one rank, or on all.
    merge,    ///< Adds up an accumulation over the ranks.
    loop_start,
    loop_end,
  };

  kind what = kind::split;
  std::vector<std::size_t> tasks;
  std::vector<std::size_t> ranks;  ///< Of each unsplit task.
  std::size_t cut = 0;
  std::size_t other_end = 0;  ///< The stage that ends or starts its loop.
  bool after_all = false;     ///< The user has asked for an order, so it waits for every rank.
};

/// A graph as stages, the same on every rank.
class stage_plan {
 public:
  std::vector<stage> stages;
  std::vector<rank_cut> cuts;

  stage_plan(const task_graph& graph, std::span<const precedence> precedences, const global_devices& everyone)
      : graph_(&graph), everyone_(&everyone) {
    std::vector<bool> ordered(graph.tasks.size());
    for (const auto& [earlier, later] : precedences)
      ordered[later] = ordered[later] || (!job(later).internal && !job(earlier).opens);
    for (const std::size_t id : graph.order) {
      check_limits(job(id), everyone.devices.size());
      after_all_ = after_all_ || ordered[id];
      add(id);
    }
  }

 private:
  struct touches {
    bool written = false;
    bool across_rows = false;         // Some index touches a row that is not its own.
    region_map<std::size_t> writers;  // Their ranks, in an unsplit stage.
  };

  [[nodiscard]] const task& job(std::size_t id) const { return *graph_->tasks[id].job; }

  void add(std::size_t id) {
    const auto writes_columns = [](const access& through) { return through.map.is_transposed() && through.writes(); };
    if (std::ranges::any_of(job(id).accesses, writes_columns)) {
      fail_task(job(id).name,
                "under MPI a buffer cannot be written through transposed; read one through it, and write the rows of "
                "another");
    }
    const std::size_t other_end = graph_->tasks[id].other_end;
    if (other_end != no_task && other_end > id) {
      open_loops_.push_back(stages.size());
      begin(stage::kind::loop_start).tasks.push_back(id);
      return;
    }
    if (job(id).merges) {
      begin(stage::kind::merge).tasks.push_back(id);
    } else if (job(id).size > 0) {
      job(id).split ? add_split(id) : add_unsplit(id);
    }
    if (other_end != no_task) end_loop();
  }

  stage& begin(stage::kind what) {
    touched_.clear();
    stage& next = stages.emplace_back();
    next.what = what;
    next.after_all = std::exchange(after_all_, false);
    return next;
  }

  [[nodiscard]] bool may_join(stage::kind what) const {
    return !after_all_ && !stages.empty() && stages.back().what == what;
  }

  void end_loop() {
    const std::size_t start = open_loops_.back();
    open_loops_.pop_back();
    if (start + 1 < stages.size()) {
      stages[start].other_end = stages.size();
      begin(stage::kind::loop_end).other_end = start;
      return;
    }
    // It has nothing to run. What follows must not join the stage before it, whose touches are forgotten.
    stages.pop_back();
    after_all_ = true;
  }

  static bool row_for_row(const access& through) {
    return through.map.kind == mapping::rule::halo && through.map.reach == 0;
  }

  void add_split(std::size_t id) {
    const std::size_t cut = cut_for(id);
    const auto entangled = [&](const access& through) {
      const auto before = touched_.find(through.buffer.get());
      return before != touched_.end() && through.mode != access_mode::accumulate &&
             (before->second.written || through.writes()) && (before->second.across_rows || !row_for_row(through));
    };
    const bool is_read_first = job(id).structure == structure_use::rewritten;
    if (is_read_first || !may_join(stage::kind::split) || stages.back().cut != cut ||
        std::ranges::any_of(job(id).accesses, entangled))
      begin(stage::kind::split).cut = cut;
    stages.back().tasks.push_back(id);
    for (const access& through : job(id).accesses) {
      touches& so_far = touched_[through.buffer.get()];
      so_far.written = so_far.written || through.writes();
      so_far.across_rows = so_far.across_rows || !row_for_row(through);
    }
    for_each_structure_buffer(
        job(id), [&](const std::shared_ptr<storage>& source) { touched_[source.get()].across_rows = true; });
  }

  std::size_t cut_for(std::size_t id) {
    const task& split = job(id);
    const rank_cut own{id, split.size, everyone_->weights(split), !split.limits.ratios.empty()};
    const auto [known, is_new] = cut_of_.try_emplace(own.key(), cuts.size());
    if (is_new) cuts.push_back(own);
    rank_cut& cut = cuts[known->second];
    if (std::ranges::max(cut.first_weights) <= 0)
      fail_task(split.name, "no device can run it; none of those that it is limited to has a pinned ratio");
    cut.grain = common_grain(cut.grain, common_grain(split.leaf, split.limits.alignment, 1, cut.size), 1, cut.size);
    cut.grain = common_grain(cut.grain, 1, split.limits.min_item, cut.size);
    for (const access& through : split.accesses) {
      if (through.map.same_for_all() || !counted_.emplace(known->second, through.buffer.get()).second) continue;
      cut.bytes += through.buffer->bytes_of(split.declared_window(through, split.indices()));
    }
    return known->second;
  }

  void add_unsplit(std::size_t id) {
    const task& unsplit = job(id);
    const std::size_t rank = rank_for(unsplit);
    bool entangled = unsplit.structure == structure_use::rewritten;
    for (const access& through : unsplit.accesses) {
      const auto before = touched_.find(through.buffer.get());
      if (before == touched_.end()) continue;
      for (const range rows : unwrap(unsplit.declared_window(through, unsplit.indices()), through.buffer->rows())) {
        before->second.writers.for_each_in(rows, [&](range /*part*/, std::size_t writer) {
          entangled = entangled || (writer != rank && writer != every_rank);
        });
      }
    }
    if (!may_join(stage::kind::unsplit) || entangled) begin(stage::kind::unsplit);
    stages.back().tasks.push_back(id);
    stages.back().ranks.push_back(rank);
    for (const access& through : unsplit.accesses) {
      if (through.writes())
        touched_[through.buffer.get()].writers.assign(unsplit.declared_window(through, unsplit.indices()), rank);
    }
  }

  /// Tasks are dealt in turn, but those that write the same rows stay together.
  std::size_t rank_for(const task& unsplit) {
    if (runs_everywhere(unsplit)) return every_rank;
    const std::vector<double> weights = everyone_->weights(unsplit);
    std::vector<std::size_t> able;
    for (std::size_t rank = 0; rank < weights.size(); ++rank) {
      if (weights[rank] > 0) able.push_back(rank);
    }
    const auto target = std::ranges::find_if(unsplit.accesses, &access::writes);
    if (target == unsplit.accesses.end()) return able[dealt_++ % able.size()];
    const auto [home, is_new] =
        homes_.try_emplace({target->buffer.get(), unsplit.declared_window(*target, unsplit.indices()).begin}, dealt_);
    dealt_ += is_new ? 1 : 0;
    return able[home->second % able.size()];
  }

  const task_graph* graph_;
  const global_devices* everyone_;
  bool after_all_ = false;
  std::size_t dealt_ = 0;
  std::vector<std::size_t> open_loops_;
  std::map<const storage*, touches> touched_;  // By the last stage.
  std::map<rank_cut::key_type, std::size_t> cut_of_;
  std::set<std::pair<std::size_t, const storage*>> counted_;
  std::map<std::pair<const storage*, std::size_t>, std::size_t> homes_;
};

}  // namespace yoke::detail
