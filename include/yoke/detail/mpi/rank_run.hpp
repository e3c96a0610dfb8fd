#pragma once

#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/mpi/rank_epoch.hpp>
#include <yoke/detail/mpi/rank_ledger.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/tuning/balancing.hpp>
#include <yoke/detail/util/clock.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace yoke::detail {

/// What the runs of one MPI executor share.
struct rank_context {
  std::shared_ptr<communicator> ranks;
  std::shared_ptr<engine> local;
  std::vector<std::string> notes;
  consensus agreement{*ranks};
  transport rows{*ranks, agreement};
  global_devices everyone;
  std::unique_ptr<rank_splits> splits = nullptr;
  /// Graphs keep their stages by this.
  std::shared_ptr<const void> identity = std::make_shared<char>();
};

/// One rank's part in one run. The caller holds the graph and its buffers.
class rank_run {
 public:
  rank_run(rank_context& shared, graph_state& graph, const run_request& request)
      : shared_(&shared),
        graph_(&graph),
        request_(&request),
        ledger_(shared.everyone, shared.ranks->rank(), shared.notes) {}

  report run() {
    const auto observers = watch_run(*shared_->local, *request_, [this] {
      const own_arithmetic quietly;
      return ledger_.so_far(outline());
    });
    observers_ = observers.get();
    bool is_done = false;
    while (next_epoch(is_done)) {
      ++epochs_;
      graph_->count_epochs(1);
      const double called = clock_seconds();
      if (observers) observers->epoch_ended();
      is_done = request_->done && request_->done();
      if (observers || request_->done) ledger_.predicate_seconds += clock_seconds() - called;
    }
    for (const planned_buffer& each : spread_->whole->buffers) {
      if (each.data->borrowed()) shared_->rows.replicate(shared_storage::of(*each.data), each.data->all());
    }
    const own_arithmetic quietly;
    return ledger_.close(*shared_->ranks, outline());
  }

 private:
  // What any rank flags holds for all.
  static constexpr unsigned stop = 1;
  static constexpr unsigned done = 2;
  static constexpr unsigned moved = 4;

  [[nodiscard]] rank_ledger::outline outline() const { return {epochs_, clock_seconds() - started_, stopped_}; }

  /// The consensus round is made after the last epoch too, for what an observer or the predicate may have thrown.
  bool next_epoch(bool is_done) {
    const own_arithmetic quietly;
    fit();
    const std::vector<std::size_t> rewrites = spread_->take_rewrites();
    const auto describe = [&](fingerprint& print) {
      if (request_->epochs) print.add("runs a graph for ", *request_->epochs, " epochs");
      if (request_->done) print.add("runs a graph until a predicate holds");
      print.add("is at epoch ", epochs_, " of the run");
      spread_->describe(print, shared_->rows, rewrites);
    };
    const unsigned heard =
        shared_->agreement.call(describe, (is_done ? done : 0) | (request_->stop.stop_requested() ? stop : 0) |
                                              (spread_->borders_moved ? moved : 0));
    spread_->keep_borders(*shared_->splits);
    spread_->borders_moved = (heard & moved) != 0;
    if ((heard & done) != 0 || epochs_ == request_->epochs) return false;
    try {
      stopped_ = (heard & stop) != 0 || !run_epoch();
    } catch (const mpi::rank_error&) {
      const std::exception_ptr agreed = std::current_exception();
      recover();
      shared_->agreement.rethrow(agreed);
    }
    return !stopped_;
  }

  [[nodiscard]] graph_state::attachment& attachment() const {
    std::vector<graph_state::attachment>& all = graph_->attachments;
    std::erase_if(all, [](const graph_state::attachment& each) { return each.owner.expired(); });
    const auto own = std::ranges::find(all, shared_->identity, [](const auto& each) { return each.owner.lock(); });
    return own != all.end() ? *own : all.emplace_back(graph_state::attachment{shared_->identity, nullptr});
  }

  void fit() {
    std::shared_ptr<void>& kept = attachment().across_ranks;
    spread_ = std::static_pointer_cast<spread_graph>(kept);
    if (const auto& whole = compiled(*graph_); !spread_ || spread_->whole != whole)
      kept = spread_ = std::make_shared<spread_graph>(*graph_, shared_->everyone, shared_->ranks->rank());
    spread_->follow_borders(*shared_->splits);
    if (spread_->is_pinned()) ledger_.note_pinned();
  }

  bool run_epoch() {
    ledger_.begin_epoch();
    for (const std::size_t cut : std::exchange(spread_->moved_cuts, {}))
      ledger_.add_retune(epochs_, spread_->job(spread_->route.cuts[cut].first_task).name, spread_->shares[cut]);
    rank_epoch epoch(*spread_, shared_->rows, shared_->agreement, shared_->ranks->rank(), [this](graph_state& local) {
      // With a predicate, since a last epoch would be no reason to move any rows between devices.
      ledger_.add(
          run_graph(*shared_->local, local, {.done = [] { return true; }, .is_stage = true, .whole_run = observers_}));
    });
    const bool finished = epoch.run(request_->stop);
    share_scalars();
    if (finished) retune(epoch.timings);
    if (!finished || !std::exchange(spread_->borders_moved, false)) return finished;
    for (const planned_buffer& each : spread_->whole->buffers)
      release_rows_held_elsewhere(shared_storage::of(*each.data));
    return true;
  }

  void share_scalars() const {
    for (const planned_buffer& each : spread_->whole->buffers) {
      if (each.data->rows() == 1 && each.data->columns() == 1)
        shared_->rows.replicate(shared_storage::of(*each.data), {0, 1});
    }
  }

  /// It ends with the consensus round that finds any failure of the epoch.
  void retune(const std::vector<rank_splits::timing>& timings) const {
    const std::size_t left = request_->epochs ? *request_->epochs - epochs_ - 1 : tuning::unknown_epochs;
    const auto horizon = static_cast<double>(std::max(left, ++spread_->epochs));
    const bool has_news = !timings.empty() && shared_->ranks->size() > 1 &&
                          shared_->splits->retune(timings, !shared_->agreement.halted(), horizon);
    if (shared_->agreement.call(has_news ? moved : 0) != 0) shared_->splits->announce(timings);
  }

  /// An epoch has failed, and every rank knows. Some may have run host tasks that others skipped, so rank 0's results
  /// stand for all.
  void recover() {
    std::map<std::size_t, range_set> doubtful;
    for (const planned_task& each : spread_->whole->tasks) {
      const task& job = *each.job;
      for (std::size_t i = 0; i < job.accesses.size() && runs_everywhere(job) && !job.merges; ++i) {
        if (job.accesses[i].writes()) doubtful[each.buffers[i]].insert(job.window(job.accesses[i], job.indices()));
      }
    }
    for (std::size_t i = 0; i < spread_->whole->buffers.size(); ++i) {
      shared_storage& buffer = shared_storage::of(*spread_->whole->buffers[i].data);
      range_set& rows = doubtful[i];
      if (buffer.directory) {
        buffer.directory->owners().for_each_in(buffer.all(),
                                               [&](range part, std::size_t /*owner*/) { rows.erase(part); });
      }
      for (const range each : rows) shared_->rows.written(buffer, each, 0);
      if (buffer.borrowed() || buffer.rows() * buffer.columns() == 1) rows.insert(buffer.all());
      try {
        for (const range each : rows) shared_->rows.replicate(buffer, each);
      } catch (const mpi::rank_error&) {
        continue;  // A failed device has lost them, which whoever reads them will hear.
      }
    }
    attachment().across_ranks.reset();  // Its sums were left unmerged.
  }

  rank_context* shared_;
  graph_state* graph_;
  const run_request* request_;
  rank_ledger ledger_;
  std::shared_ptr<spread_graph> spread_;
  double started_ = clock_seconds();
  std::size_t epochs_ = 0;
  bool stopped_ = false;
  const run_watch* observers_ = nullptr;
};

}  // namespace yoke::detail
