#pragma once

#include <yoke/device_report.hpp>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

// The plain numbers of a report. All that it concludes is a function of these.
namespace yoke::detail {

/// An epoch on the best device alone. Zero seconds when there is no forecast.
struct single_device_forecast {
  std::size_t device = 0;
  double seconds = 0;
};

/// What a run has measured, apart from its devices.
struct run_info {
  static constexpr std::size_t most_retunes = 32;

  double epoch_seconds = 0;      ///< Inside epochs. Zero stands for all that is not said to be outside them.
  double predicate_seconds = 0;  ///< Between epochs, when a predicate or an observer is called there.
  double exchange_seconds = 0;   ///< Outside epochs, passing data between hosts.
  double host_task_seconds = 0;  ///< On a host that is not among the devices.
  double trace_seconds = 0;      ///< Between epochs, writing the trace.
  std::string longest_task;      ///< Of the unsplit ones, unless all are tiny.
  double longest_task_seconds = 0;
  bool pinned = false;        ///< Some task is.
  bool fixed_policy = false;  ///< It never retunes.
  single_device_forecast alone;
  std::size_t replayed_epochs = 0;
  std::size_t replayed_passes = 0;  ///< Of loops, within dynamic epochs.
  std::size_t retune_count = 0;
  std::vector<retune_report> retunes;  ///< The latest.

  void add_retune(retune_report latest) {
    ++retune_count;
    if (retunes.size() == most_retunes) retunes.erase(retunes.begin());
    retunes.push_back(std::move(latest));
  }

  void meet_task(const std::string& name, double seconds) {
    if (seconds <= longest_task_seconds) return;
    longest_task = name;
    longest_task_seconds = seconds;
  }
};

/// What a run has done so far.
struct run_totals {
  std::size_t epochs = 0;
  std::size_t new_epochs = 0;  ///< Whole ones that the driver has just run, and that are not yet counted there.
  bool stopped = false;
  bool has_ended = false;  ///< The flag of run_while was false, and all before that has finished.
  std::vector<std::string> notes;
  std::vector<device_report> devices;
  run_info info;
};

}  // namespace yoke::detail
