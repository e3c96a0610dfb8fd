#pragma once

#include <yoke/detail/graph/structure.hpp>
#include <yoke/detail/mpi/spread_graph.hpp>
#include <yoke/detail/mpi/transport.hpp>
#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/util/clock.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The most of `share`, in whole grains round its middle, that is `clear`. Parts of a clear range are clear.
template <class Clear>
range clear_middle(range share, std::size_t grain, Clear clear) {
  if (clear(share)) return share;
  const std::size_t grains = share.size() / grain;  // A partial last one joins the one before.
  if (grains < 2) return {};
  const std::size_t middle = share.begin + grains / 2 * grain;
  const std::size_t end = longest_prefix({middle, share.end}, grain, clear).end;
  const auto clear_before = [&](range back) { return clear({middle - back.size(), middle}); };
  const range both{middle - longest_prefix({0, middle - share.begin}, grain, clear_before).size(), end};
  return !both.empty() && clear(both) ? both : range{};
}

/// One rank's way through the stages of one epoch. A rank that has failed keeps sending and receiving, so that nobody
/// waits for it, until the next consensus round throws on all.
class rank_epoch {
 public:
  /// Runs a local graph once.
  using runner = std::function<void(graph_state&)>;

  std::vector<rank_splits::timing> timings;

  rank_epoch(spread_graph& graph, transport& rows, consensus& agreement, std::size_t rank, runner run_local)
      : timings(graph.blank_timings()),
        graph_(&graph),
        rows_(&rows),
        agreement_(&agreement),
        rank_(rank),
        run_local_(std::move(run_local)) {}

  /// False when it was stopped inside a loop.
  bool run(const std::stop_token& stop) {
    const std::vector<stage>& stages = graph_->route.stages;
    std::vector<std::size_t> passes(stages.size());
    for (std::size_t at = 0; at < stages.size();) {
      const stage& next = stages[at];
      if (next.after_all) agreement_->call();
      for (const std::size_t id : next.tasks) read_structure(graph_->job(id));
      switch (next.what) {
        case stage::kind::split: run_split(next, graph_->locals[at++]); break;
        case stage::kind::unsplit: run_unsplit(next, graph_->locals[at++].inner); break;
        case stage::kind::merge: merge(graph_->job(stages[at++].tasks.front())); break;
        case stage::kind::loop_end: at = next.other_end; break;
        case stage::kind::loop_start: {
          const task& loop = graph_->job(next.tasks.front());
          const bool again = passes[at] < loop.opens->passes && flag_is_set(loop);
          const auto decision = [&](fingerprint& print) {
            print.add(again ? "enters \"" : "leaves \"", loop.name, "\"");
          };
          if (agreement_->call(decision, stop.stop_requested() ? 1 : 0) != 0) return false;
          passes[at] = again ? passes[at] + 1 : 0;
          at = (again ? at : next.other_end) + 1;
        }
      }
    }
    return true;
  }

 private:
  static shared_storage& buffer_of(const access& through) { return shared_storage::of(*through.buffer); }

  /// Calls `visit(task, access, part)` for the accesses of a stage that touch their buffer's own rows. The part of a
  /// task is its place in the stage.
  template <class Visit>
  void for_each_access(const stage& of, Visit visit) const {
    for (std::size_t i = 0; i < of.tasks.size(); ++i) {
      const task& job = graph_->job(of.tasks[i]);
      for (const access& through : job.accesses) {
        if (through.mode != access_mode::accumulate && through.buffer->row_bytes() > 0) visit(job, through, i);
      }
    }
  }

  /// Every rank needs all of it to know what the others touch, and they must have the same.
  void read_structure(const task& job) const {
    if (job.structure == structure_use::none) return;
    for_each_structure_buffer(job, [&](const std::shared_ptr<storage>& source) {
      rows_->replicate(shared_storage::of(*source), source->all());
    });
    std::uint64_t digest = 0;
    agreement_->attempt([&] {
      for_each_structure_buffer(
          job, [](const std::shared_ptr<storage>& source) { fetch_rows(shared_storage::of(*source), source->all()); });
      read_structure_of(job, [](const access& /*through*/) { return true; });
      digest = digest_of_structure(job);
    });
    agreement_->call([&](fingerprint& print) {
      print.add("has offsets and indices for task \"", job.name, "\" with the digest ", digest);
    });
  }

  void replicate(const task& job, const access& through) const {
    for (const range rows : unwrap(job.window(through, job.indices()), through.buffer->rows()))
      rows_->replicate(buffer_of(through), rows, through.reads());
  }

  // Rows are brought even to be overwritten, so that an epoch that fails first loses nothing. They are usually there.
  void run_split(const stage& of, spread_graph::local_work& local) {
    const split& shares = graph_->shares[of.cut];
    const auto for_each_share = [&](auto visit) {
      for_each_access(of, [&](const task& job, const access& through, std::size_t /*place*/) {
        for (std::size_t rank = 0; rank < shares.size(); ++rank) {
          if (!shares[rank].empty()) visit(job, through, rank);
        }
      });
    };
    for_each_access(of, [&](const task& job, const access& through, std::size_t /*place*/) {
      if (through.map.same_for_all() && !through.map.is_transposed() && !through.writes()) replicate(job, through);
    });
    exchange messages = rows_->begin_exchange();
    for_each_share([&](const task& job, const access& through, std::size_t rank) {
      messages.bring(job, through, shares[rank], rank);
    });
    compute(of, local, messages);

    if (graph_->borders_moved) {
      for_each_share([&](const task& job, const access& through, std::size_t rank) {
        if (through.writes() || through.map.same_for_all() || through.map.names) return;
        const range own_rows = intersection(shares[rank], through.buffer->all());
        const bool custom = through.map.kind == mapping::rule::custom || through.map.segments;
        rows_->hand_over(buffer_of(through), custom ? job.window(through, shares[rank]) : own_rows, rank);
      });
    }
    for_each_share([&](const task& job, const access& through, std::size_t rank) {
      if (through.writes()) rows_->written(buffer_of(through), job.window(through, shares[rank]), rank);
    });
  }

  void compute(const stage& of, spread_graph::local_work& local, exchange& messages) {
    const range share = graph_->shares[of.cut][rank_];
    range inner;
    if (!messages.empty() && !share.empty()) {
      agreement_->attempt([&] {
        inner = clear_middle(share, graph_->route.cuts[of.cut].grain, [&](range indices) {
          return std::ranges::all_of(of.tasks,
                                     [&](std::size_t id) { return messages.spares(graph_->job(id), indices); });
        });
      });
    }
    // Only the first local run is fitted to the devices.
    const bool overlaps = !inner.empty() && inner.size() >= share.size() - share.size() / tuning::ranks::border_divisor;
    if (overlaps) {
      messages.keep_moving();
      run_parts(of, local.inner, {inner});
    }
    messages.finish();
    if (overlaps && inner != share) run_parts(of, local.border, {{share.begin, inner.begin}, {inner.end, share.end}});
    if (!overlaps && !share.empty()) run_parts(of, local.inner, {share});
  }

  void run_parts(const stage& of, local_graph& local, const std::vector<range>& pieces) {
    std::vector<task_part> parts;
    for (const std::size_t id : of.tasks) {
      for (const range indices : pieces) parts.push_back({id, indices});
    }
    const double started = clock_seconds();
    run_unless_halted(local, parts);
    timings[of.cut].seconds += clock_seconds() - started;
  }

  void run_unless_halted(local_graph& local, const std::vector<task_part>& parts) {
    if (!agreement_->halted() && !parts.empty()) agreement_->attempt([&] { run_local_(local.over(parts)); });
  }

  void run_unsplit(const stage& of, local_graph& local) {
    for_each_access(of, [&](const task& job, const access& through, std::size_t place) {
      if (of.ranks[place] == every_rank) replicate(job, through);
    });
    exchange messages = rows_->begin_exchange();
    for_each_access(of, [&](const task& job, const access& through, std::size_t place) {
      if (of.ranks[place] != every_rank) messages.bring(job, through, job.indices(), of.ranks[place]);
    });
    messages.finish();

    std::vector<task_part> parts;
    for (std::size_t place = 0; place < of.tasks.size(); ++place) {
      if (of.ranks[place] == rank_ || of.ranks[place] == every_rank) parts.push_back({of.tasks[place], {0, 1}});
    }
    run_unless_halted(local, parts);
    for_each_access(of, [&](const task& job, const access& through, std::size_t place) {
      if (through.writes()) rows_->written(buffer_of(through), job.window(through, job.indices()), of.ranks[place]);
    });
  }

  void merge(const task& job) const {
    const bool made_everywhere = runs_everywhere(graph_->job(job.merges->task));
    for (const access& target : job.accesses)
      rows_->merge(target, *graph_->sums.at(*job.merges, target), made_everywhere);
  }

  bool flag_is_set(const task& loop) const {
    if (loop.accesses.empty()) return true;
    replicate(loop, loop.accesses.front());
    bool set = false;
    agreement_->attempt([&] { set = fetch_rows(buffer_of(loop.accesses.front()), {0, 1}).front() != std::byte{0}; });
    return set;
  }

  spread_graph* graph_;
  transport* rows_;
  consensus* agreement_;
  std::size_t rank_;
  runner run_local_;
};

}  // namespace yoke::detail
