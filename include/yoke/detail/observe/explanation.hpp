#pragma once

#include <yoke/detail/observe/losses.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

// A report's numbers in words.
namespace yoke::detail {

inline std::string rounded(double value) { return std::to_string(std::llround(value)); }
inline std::string percent(double part) { return rounded(100 * part) + '%'; }

inline std::string duration_text(double seconds) {
  if (seconds < 5e-6) return rounded(seconds * 1e9) + " ns";
  if (seconds < 5e-3) return rounded(seconds * 1e6) + " us";
  return seconds < 5 ? rounded(seconds * 1e3) + " ms" : rounded(seconds) + " s";
}

inline std::string device_text(std::span<const device_report> devices, std::size_t position) {
  return "device " + std::to_string(position) + " (" + devices[position].name + ")";
}

inline const char* idle_reason_text(idle_reason why) {
  switch (why) {
    case idle_reason::limited: return "pin, only_on or host_task keeps every task to other devices";
    case idle_reason::unable: return "it cannot run the tasks, as a note explains";
    case idle_reason::no_weight: return "the policy gives it no weight";
    case idle_reason::short_tasks: return "the tasks are too short to repay waiting for another device";
    case idle_reason::costly_move: return "it would shorten an epoch, but not for long enough to repay moving its data";
    case idle_reason::costly_exchange:
      return "the rows that it would exchange in every epoch cost more than it would save";
    case idle_reason::measured_slower: return "epochs were measured to be slower when they were shared";
    default: return "the others end the work sooner without it";
  }
}

/// Names the largest loss of a run.
class bottleneck_finder {
 public:
  bottleneck_finder(std::size_t epochs, double seconds, std::span<const device_report> devices, const run_info& info)
      : epochs_(static_cast<double>(epochs)),
        seconds_(seconds),
        devices_(devices),
        info_(&info),
        lost_(find_losses(seconds, devices, info)) {}

  [[nodiscard]] std::string sentence() const {
    constexpr double efficient = 0.9;
    constexpr double short_epoch = 200e-6;
    constexpr double own_step = 20e-6;  // Anything shorter may be the library's time and not the user's.
    if (epochs_ == 0 || devices_.empty()) return "No epoch has ended, so there is nothing to judge.";
    if (seconds_ <= 0) return "The run took no time, so there is nothing to judge.";
    const auto is_barred = [&](std::size_t i) { return devices_[i].evidence.barred_seconds > seconds_ / 2; };
    const std::size_t idlest =
        with_most([&](std::size_t i) { return is_barred(i) ? seconds_ - devices_[i].busy_seconds : 0; });
    if (is_barred(idlest) && devices_[idlest].busy_seconds < seconds_ / 2) {
      return "Limits set with only_on or pin keep most of the work from " + device_text(devices_, idlest) +
             ", which waits for " + percent(1 - devices_[idlest].busy_seconds / seconds_) + " of the run.";
    }
    if (lost_.ideal >= efficient * seconds_)
      return "The computation itself is the limit: only faster bodies or more devices would gain much.";
    const double worst = std::max({lost_.copies, lost_.unsplit, lost_.imbalance, lost_.overhead, lost_.predicate,
                                   lost_.exchange, lost_.setting_up, lost_.narrow, lost_.other_runs, lost_.tracing});
    const std::string cost = percent(worst / seconds_) + " of the run";
    if (worst == lost_.exchange) return "Passing data between ranks costs " + cost + '.';
    if (worst == lost_.tracing) return "Writing the trace costs " + cost + ": unset YOKE_TRACE for true timings.";
    if (worst == lost_.other_runs) return "Other runs on the same devices cost " + cost + '.';
    if (worst == lost_.narrow) return narrow(cost);
    if (worst == lost_.predicate && worst > own_step * epochs_) {
      return "The predicate or an observer costs " + cost + ": the devices wait " + duration_text(worst / epochs_) +
             " after each epoch.";
    }
    if (worst == lost_.unsplit && worst > own_step * epochs_) return unsplit(cost);
    if (seconds_ < short_epoch * epochs_) {
      return "The job is too small: an epoch takes " + duration_text(seconds_ / epochs_) + ", and its work only " +
             duration_text(lost_.ideal / epochs_) + '.';
    }
    if (worst == lost_.copies) return copies(cost);
    if (worst == lost_.imbalance) return imbalance(cost);
    if (worst == lost_.setting_up) {
      return "Starting and ending cost " + cost +
             ": opening devices, compiling the graph, waiting for other runs or returning borrowed memory.";
    }
    return overhead(cost);
  }

 private:
  template <class Measure>
  [[nodiscard]] std::size_t with_most(Measure measure) const {
    std::size_t found = 0;
    for (std::size_t i = 1; i < devices_.size(); ++i) found = measure(i) > measure(found) ? i : found;
    return found;
  }

  [[nodiscard]] std::string unsplit(const std::string& cost) const {
    const std::string text = "Tasks that are not split leave processors idle, which costs " + cost;
    if (info_->longest_task.empty()) return text + '.';
    return text + ": the longest, " + in_quotes(info_->longest_task) + ", takes " +
           duration_text(info_->longest_task_seconds) + '.';
  }

  [[nodiscard]] std::string narrow(const std::string& cost) const {
    const std::size_t position = with_most([&](std::size_t i) { return devices_[i].evidence.narrow_seconds; });
    return "Idle threads of " + device_text(devices_, position) + " cost " + cost +
           ": a task has too few or too uneven indices for them, or other work holds the cores.";
  }

  [[nodiscard]] std::string copies(const std::string& cost) const {
    const std::size_t position = with_most([&](std::size_t i) { return devices_[i].copy_seconds; });
    const device_report& device = devices_[position];
    return "Copies cost " + cost + ": " + device_text(devices_, position) + " copies for " +
           duration_text(device.copy_seconds) + " and computes for " + duration_text(device.busy_seconds) +
           (device.evidence.overflows ? ", and its share does not fit its memory." : ".");
  }

  [[nodiscard]] std::string overhead(const std::string& cost) const {
    constexpr double short_item = 200e-6;
    double items = 0;
    double busy = 0;
    double useful = 0;
    for (const device_report& each : devices_) {
      items += static_cast<double>(each.items);
      busy += each.busy_seconds;
      useful += useful_seconds(each);
    }
    if (useful < short_item * items || useful < busy / 2)
      return "Launching items and waiting between them cost " + cost + ": the tasks are too small for these devices.";
    return "Waits between tasks cost " + cost + ": one device or another ends each task late, or is slow to answer.";
  }

  [[nodiscard]] std::string imbalance(const std::string& cost) const {
    const std::vector<double> parts = speed_parts(devices_);
    const auto split_seconds = [&](std::size_t i) {
      return devices_[i].busy_seconds - devices_[i].evidence.unsplit_seconds;
    };
    const std::size_t last = with_most(split_seconds);
    const std::size_t idlest =
        with_most([&](std::size_t i) { return parts[i] * (split_seconds(last) - split_seconds(i)); });
    const idle_reason why = devices_[idlest].evidence.left_out;
    if (why >= idle_reason::short_tasks && !info_->pinned && !info_->fixed_policy)
      return "Leaving out " + device_text(devices_, idlest) + " costs " + cost + ", but " + idle_reason_text(why) + '.';
    const char* const unpinned = info_->fixed_policy ? "The policy's split costs " : "An uneven split costs ";
    return (info_->pinned ? "Pinned ratios cost " : unpinned) + cost + ": " + device_text(devices_, idlest) +
           " waits for " + device_text(devices_, last) + '.';
  }

  double epochs_;
  double seconds_;
  std::span<const device_report> devices_;
  const run_info* info_;
  losses lost_;
};

}  // namespace yoke::detail
