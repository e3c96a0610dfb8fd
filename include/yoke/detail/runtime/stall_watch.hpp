#pragma once

#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/tuning/dispatch.hpp>
#include <yoke/error.hpp>
#include <yoke/observer.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Finds the devices that have work which waits for nothing, and yet have ended none for far too long. It is shown the
/// machine now and then, so an item costs it nothing but a count.
class stall_watch {
 public:
  explicit stall_watch(std::size_t devices) : silences_(devices), counts_(devices) {}

  void note_progress(std::size_t device) { silences_[device] = {}; }

  /// What a device could be working on.
  struct due_work {
    const instruction* first = nullptr;
    double seconds = 0;
    bool is_predicted = true;
  };

  /// For a replay, which reports no completions. `count` changes whenever the device makes progress.
  void note_count(std::size_t device, std::size_t count) {
    if (std::exchange(counts_[device], count) != count) note_progress(device);
  }

  /// Those that have stalled since the last look. `due_on(device)` gives a due_work.
  template <class DueOn>
  std::vector<device_stall> look(const device_table& table, double now, DueOn due_on) {
    std::vector<device_stall> found;
    for (std::size_t device = 0; device < silences_.size(); ++device) {
      const due_work due = due_on(device);
      silence& quiet = silences_[device];
      if (due.first == nullptr) quiet = {};
      if (due.first == nullptr || quiet.is_reported) continue;
      if (!quiet.since) quiet.since = now;
      const double seconds = now - *quiet.since;
      const double least = due.is_predicted ? tuning::stall::least_seconds : tuning::stall::unpredicted_seconds;
      if (seconds < std::max(least, tuning::stall::margin * due.seconds)) continue;
      quiet.is_reported = true;
      found.push_back(describe(table.devices[device].traits.name, due, seconds));
    }
    return found;
  }

  /// `is_predicted(task, device)` says whether a batch's time is more than a guess.
  template <class IsPredicted>
  static due_work in_flight_on(const device_table& table, std::size_t device, IsPredicted is_predicted) {
    const device_state& state = table.devices[device];
    const auto is_due = [&](const command& each) {
      return each.step().device == device && each.submitted && each.after.empty() && !each.result;
    };
    due_work due;
    for (const auto* batches : {&state.in_flight, &state.beside}) {
      for (const batch& each : *batches) {
        const auto item = std::ranges::find_if(each.items, [&](const command* one) { return is_due(*one); });
        if (item == each.items.end()) continue;
        if (due.first == nullptr) due.first = &(*item)->step();
        due.seconds += each.seconds;
        due.is_predicted = due.is_predicted && is_predicted(each.task, device);
      }
    }
    for (const command& each : table.commands.all()) {
      if (each.step().what == action::run || !is_due(each)) continue;
      if (due.first == nullptr) due.first = &each.step();
      const auto bytes = static_cast<double>(each.step().bytes);
      due.seconds += each.step().what == action::download ? state.download_seconds(bytes) : state.upload_seconds(bytes);
      due.is_predicted = due.is_predicted && state.has_timed_host_link();
    }
    return due;
  }

 private:
  struct silence {
    std::optional<double> since;
    bool is_reported = false;
  };

  static device_stall describe(const std::string& name, const due_work& due, double seconds) {
    const instruction& stuck = *due.first;
    const bool is_item = stuck.what == action::run;
    device_stall stall{.device = stuck.device, .task = is_item ? stuck.job->name : "", .seconds = seconds};
    if (due.is_predicted) stall.predicted_seconds = due.seconds;
    std::string work = "a copy of " + std::to_string(stuck.bytes) + " bytes";
    if (is_item)
      work = "task " + in_quotes(stall.task) + (stuck.job->split ? ", indices " + to_text(stuck.indices) : "");
    const std::string expected =
        due.is_predicted ? "was predicted to take " + std::to_string(std::llround(std::ceil(due.seconds * 1e3))) + " ms"
                         : "has not been timed before";
    stall.message = "device " + std::to_string(stuck.device) + " (" + printable(name) + ") has ended nothing for " +
                    std::to_string(std::llround(seconds)) + " s: it is on " + work + ", which " + expected;
    return stall;
  }

  std::vector<silence> silences_;  // By device, as is the next.
  std::vector<std::size_t> counts_;
};

}  // namespace yoke::detail
