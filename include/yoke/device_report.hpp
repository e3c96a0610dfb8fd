#pragma once

#include <yoke/detail/util/hide_macros.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// The parts of a report that are plain numbers.
namespace yoke {
namespace detail {

/// Why a device had no share of the last epoch.
enum class idle_reason : std::uint8_t {
  none,
  limited,    ///< Every task is kept to other devices.
  unable,     ///< Something stops the tasks that may use it.
  no_weight,  ///< In the policy.
  // The rest are the planner's.
  short_tasks,
  no_gain,
  costly_move,      ///< It would make an epoch faster, but too few are to come to repay its data.
  costly_exchange,  ///< In every epoch.
  measured_slower,  ///< With it, whatever the forecast.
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
  idle_reason left_out = idle_reason::none;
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

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
