#pragma once

#include <yoke/detail/mpi/communicator.hpp>
#include <yoke/detail/mpi/global_devices.hpp>
#include <yoke/detail/observe/report_sums.hpp>
#include <yoke/report.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Adds up the reports of one rank's stages, and joins them with the other ranks' into the report of the run.
class rank_ledger {
 public:
  struct outline {
    std::size_t epochs = 0;
    double seconds = 0;
    bool stopped = false;
  };

  double predicate_seconds = 0;

  rank_ledger(const global_devices& everyone, std::size_t rank, const std::vector<std::string>& notes)
      : everyone_(&everyone),
        rank_(rank),
        totals_(everyone.devices_of(rank).size()),
        last_(totals_.size()),
        notes_(notes.begin(), notes.end()) {}

  void begin_epoch() { std::ranges::fill(last_, last_epoch{}); }

  void add(const report& stage) {
    for (std::size_t i = 0; i < totals_.size(); ++i) {
      const device_report& did = stage.devices()[i];
      add_run(totals_[i], did);
      last_[i] = {last_[i].indices + did.indices, last_[i].items + did.items, std::max(last_[i].streams, did.streams)};
    }
    add_run(own_info_, info_of(stage), 0);
    notes_.insert(stage.notes().begin(), stage.notes().end());
  }

  /// The borders between ranks have moved. Those between one rank's devices are not reported.
  void add_retune(std::size_t epoch, std::string task, std::span<const range> shares) {
    std::vector<double> parts;
    for (const range share : shares)
      parts.push_back(static_cast<double>(share.size()) / static_cast<double>(shares.back().end));
    shared_info_.add_retune({epoch, std::move(task), "the ranks' timings show a faster split", std::move(parts)});
  }

  void note_pinned() { shared_info_.pinned = true; }

  /// Asks no other rank, and so shows only this one's work.
  [[nodiscard]] report so_far(const outline& run) const {
    std::vector<entry> all(everyone_->devices.size());
    std::ranges::copy(entries(run), all.begin() + static_cast<std::ptrdiff_t>(everyone_->devices_of(rank_).begin));
    return report_from(all, run, {notes_.begin(), notes_.end()});
  }

  /// The same on every rank.
  [[nodiscard]] report close(const communicator& ranks, const outline& run) const {
    std::vector<entry> all;
    for (const std::vector<entry>& theirs : ranks.all_gather(entries(run)))
      all.insert(all.end(), theirs.begin(), theirs.end());
    std::vector<std::string> notes;
    if (std::ranges::any_of(all, &entry::has_notes)) {
      const auto every = ranks.all_gather(std::vector(notes_.begin(), notes_.end()));
      for (std::size_t rank = 0; rank < every.size(); ++rank) {
        for (const std::string& note : every[rank]) notes.push_back("rank " + std::to_string(rank) + ": " + note);
      }
    }
    return report_from(all, run, std::move(notes));
  }

 private:
  struct last_epoch {
    std::size_t indices = 0;
    std::size_t items = 0;
    std::size_t streams = 0;
  };

  /// A device's numbers and its rank's, which can travel as bytes.
  struct entry {
    last_epoch last;
    std::size_t indices = 0;
    std::size_t items = 0;
    std::size_t steals = 0;
    double busy_seconds = 0;
    double copy_seconds = 0;
    std::size_t bytes_in = 0;
    std::size_t bytes_out = 0;
    std::size_t peak_memory_bytes = 0;
    device_evidence evidence;

    double run_seconds = 0;
    double stage_seconds = 0;
    double predicate_seconds = 0;
    double host_task_seconds = 0;
    double longest_task_seconds = 0;
    double trace_seconds = 0;
    std::array<char, 64> longest_task{};
    bool has_notes = false;
  };

  [[nodiscard]] std::vector<entry> entries(const outline& run) const {
    std::vector<device_report> weighed = totals_;
    weigh_by_indices(weighed);
    std::vector<entry> own;
    for (const device_report& each : weighed) {
      entry& next = own.emplace_back(entry{
          last_[own.size()], each.indices, each.items, each.steals, each.busy_seconds, each.copy_seconds, each.bytes_in,
          each.bytes_out, each.peak_memory_bytes, each.evidence, run.seconds, own_info_.epoch_seconds,
          predicate_seconds, own_info_.host_task_seconds, own_info_.longest_task_seconds, own_info_.trace_seconds});
      if (next.last.items > 0) next.evidence.left_out = idle_reason::none;
      own_info_.longest_task.copy(next.longest_task.data(), next.longest_task.size() - 1);
      next.has_notes = !notes_.empty();
    }
    return own;
  }

  [[nodiscard]] report report_from(const std::vector<entry>& all, const outline& run,
                                   std::vector<std::string> notes) const {
    const auto most = [&](double entry::* seconds) { return std::ranges::max(all, {}, seconds).*seconds; };
    run_info info = shared_info_;
    info.epoch_seconds = most(&entry::stage_seconds);
    info.predicate_seconds = most(&entry::predicate_seconds);
    info.host_task_seconds = most(&entry::host_task_seconds);
    info.trace_seconds = most(&entry::trace_seconds);
    // Whatever time even the busiest rank did not spend on its own work.
    info.exchange_seconds =
        std::max(0.0, most(&entry::run_seconds) - info.epoch_seconds - info.predicate_seconds - info.trace_seconds);
    for (const entry& each : all) info.meet_task(each.longest_task.data(), each.longest_task_seconds);

    std::vector<device_report> devices = devices_from(all);
    for (retune_report& each : info.retunes) each.shares = by_device(each.shares, devices);
    return {run.epochs, most(&entry::run_seconds), std::move(devices), std::move(notes), run.stopped, std::move(info)};
  }

  [[nodiscard]] std::vector<device_report> devices_from(const std::vector<entry>& all) const {
    const bool has_indices = std::ranges::any_of(all, [](const entry& each) { return each.last.indices > 0; });
    const auto measure = has_indices ? &last_epoch::indices : &last_epoch::items;
    double total = 0;
    for (const entry& each : all) total += static_cast<double>(each.last.*measure);
    std::vector<device_report> devices;
    devices.reserve(all.size());
    for (const entry& each : all) {
      devices.push_back({everyone_->devices[devices.size()].name,
                         total > 0 ? static_cast<double>(each.last.*measure) / total : 0, each.indices, each.items,
                         each.steals, each.last.streams, each.busy_seconds, each.copy_seconds, each.bytes_in,
                         each.bytes_out, each.peak_memory_bytes, 0, each.evidence});
    }
    return devices;
  }

  /// Divides each rank's share as its devices did in the last epoch.
  [[nodiscard]] std::vector<double> by_device(const std::vector<double>& by_rank,
                                              const std::vector<device_report>& devices) const {
    std::vector<double> shares;
    for (std::size_t rank = 0; rank < by_rank.size(); ++rank) {
      const auto own =
          std::span(devices).subspan(everyone_->devices_of(rank).begin, everyone_->devices_of(rank).size());
      double total = 0;
      for (const device_report& each : own) total += each.share;
      for (const device_report& each : own)
        shares.push_back(by_rank[rank] * (total > 0 ? each.share / total : 1 / static_cast<double>(own.size())));
    }
    return shares;
  }

  const global_devices* everyone_;
  std::size_t rank_;
  std::vector<device_report> totals_;
  std::vector<last_epoch> last_;
  run_info own_info_;
  run_info shared_info_;
  std::set<std::string> notes_;
};

}  // namespace yoke::detail
