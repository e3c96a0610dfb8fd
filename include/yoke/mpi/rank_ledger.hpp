#pragma once

#include <yoke/mpi/communicator.hpp>
#include <yoke/mpi/roster.hpp>
#include <yoke/report.hpp>

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Adds up the reports of one rank's stages, and joins them with the other ranks' into the report of the run.
class rank_ledger {
 public:
  rank_ledger(std::size_t devices, const std::vector<std::string>& notes)
      : own_(devices), notes_(notes.begin(), notes.end()) {}

  void begin_epoch() {
    for (entry& each : own_) each.last_indices = each.last_items = each.streams = 0;
  }

  void add(const report& stage) {
    for (std::size_t i = 0; i < own_.size(); ++i) {
      const device_report& did = stage.devices()[i];
      entry& total = own_[i];
      total.last_indices += did.indices;
      total.last_items += did.items;
      total.indices += did.indices;
      total.items += did.items;
      total.steals += did.steals;
      total.streams = std::max(total.streams, did.streams);
      total.bytes_in += did.bytes_in;
      total.bytes_out += did.bytes_out;
      total.peak_memory_bytes = did.peak_memory_bytes;
      total.busy_seconds += did.busy_seconds;
      total.copy_seconds += did.copy_seconds;
    }
    notes_.insert(stage.notes().begin(), stage.notes().end());
  }

  /// The same on every rank.
  [[nodiscard]] report close(const communicator& ranks, const roster& everyone, std::size_t epochs, double seconds,
                             bool stopped) {
    for (entry& each : own_) {
      each.run_seconds = seconds;
      each.notes = notes_.size();
    }
    std::vector<entry> all;
    for (const std::vector<entry>& theirs : ranks.all_gather(own_)) all.insert(all.end(), theirs.begin(), theirs.end());
    std::vector<std::string> notes;
    if (std::ranges::max(all, {}, &entry::notes).notes > 0) {
      const auto every = ranks.all_gather(std::vector(notes_.begin(), notes_.end()));
      for (std::size_t rank = 0; rank < every.size(); ++rank) {
        for (const std::string& note : every[rank]) notes.push_back("rank " + std::to_string(rank) + ": " + note);
      }
    }
    return {epochs, std::ranges::max(all, {}, &entry::run_seconds).run_seconds, devices_from(all, everyone),
            std::move(notes), stopped};
  }

 private:
  /// The numbers of a device_report, which can travel as bytes.
  struct entry {
    std::size_t last_indices = 0;
    std::size_t last_items = 0;
    std::size_t indices = 0;
    std::size_t items = 0;
    std::size_t steals = 0;
    std::size_t streams = 0;
    std::size_t bytes_in = 0;
    std::size_t bytes_out = 0;
    std::size_t peak_memory_bytes = 0;
    std::size_t notes = 0;
    double busy_seconds = 0;
    double copy_seconds = 0;
    double run_seconds = 0;
  };

  static std::vector<device_report> devices_from(const std::vector<entry>& all, const roster& everyone) {
    const bool has_indices = std::ranges::max(all, {}, &entry::last_indices).last_indices > 0;
    const auto measure = has_indices ? &entry::last_indices : &entry::last_items;
    double total = 0;
    for (const entry& each : all) total += static_cast<double>(each.*measure);
    std::vector<device_report> devices;
    for (const entry& each : all) {
      devices.push_back({.name = everyone.devices[devices.size()].name,
                         .share = total > 0 ? static_cast<double>(each.*measure) / total : 0,
                         .indices = each.indices,
                         .items = each.items,
                         .steals = each.steals,
                         .streams = each.streams,
                         .busy_seconds = each.busy_seconds,
                         .copy_seconds = each.copy_seconds,
                         .bytes_in = each.bytes_in,
                         .bytes_out = each.bytes_out,
                         .peak_memory_bytes = each.peak_memory_bytes});
    }
    return devices;
  }

  std::vector<entry> own_;
  std::set<std::string> notes_;
};

}  // namespace yoke::detail
