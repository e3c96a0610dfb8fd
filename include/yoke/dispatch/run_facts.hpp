#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// The plain numbers of a report. All that it concludes is a function of these.
namespace yoke {
namespace detail {

/// Why a device had no share of the last epoch.
enum class absence : std::uint8_t {
  none,
  limited,       ///< Every task is kept to other devices.
  unable,        ///< Something stops the tasks that may use it.
  no_weight,     ///< In the policy.
  faster_alone,  ///< Another device is.
  no_gain,
};

/// Zero means unknown, or none.
struct device_evidence {
  double overhead_seconds = 0;  ///< The part of its busy time that tasks too small to fill it have wasted.
  double unsplit_seconds = 0;   ///< The part of its busy time in unsplit tasks.
  double spare_seconds = 0;     ///< The part of its busy time that its other threads lost to unsplit tasks.
  double narrow_seconds = 0;    ///< The part of its busy time in split tasks that some of its threads had no part in.
  double queued_seconds = 0;    ///< Beside its busy time: while other runs had all its threads.
  double barred_seconds = 0;    ///< The least that the work which only_on and pin keep from it could take elsewhere.
  double weight = 0;            ///< In proportion to its speed.
  absence left_out = absence::none;
  bool overflows = false;  ///< Its share does not fit its memory.
};

}  // namespace detail

/// What one device did during a run.
struct device_report {
  std::string name;
  double share = 0;         ///< From 0 to 1: its part of the last epoch's indices, or with none, of its tasks.
  std::size_t indices = 0;  ///< Of split tasks, over the run.
  std::size_t items = 0;
  std::size_t steals = 0;
  std::size_t streams = 0;  ///< The most that one task used at once in the last epoch.
  double busy_seconds = 0;  ///< With at least one item running.
  double copy_seconds = 0;  ///< Summed over its copies, which may overlap items.
  std::size_t bytes_in = 0;
  std::size_t bytes_out = 0;
  std::size_t peak_memory_bytes = 0;      ///< Of its own memory, since the executor was made.
  double wait_seconds = 0;                ///< The rest of the run, with no item running.
  detail::device_evidence evidence = {};  ///< The library's own.
};

/// A split that moved between two epochs.
struct retune_report {
  std::size_t epoch = 0;  ///< The first with the new split, counted from 0 in this run.
  std::string task;       ///< The first of the tasks that moved.
  std::string reason;
  std::vector<double> shares;  ///< Of that task from then on, by device.
};

namespace detail {

/// What a run has measured, apart from its devices.
struct run_facts {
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

}  // namespace detail
}  // namespace yoke
