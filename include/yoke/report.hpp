#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/device_report.hpp>

#include <cstddef>
#include <ostream>
#include <string>
#include <vector>

namespace yoke {

class report;

namespace detail {
inline const run_info& info_of(const report& run);
}  // namespace detail

/// What a run did, and why it was no faster. Print it with <<.
class report {
 public:
  report() = default;
  report(std::size_t epochs, double seconds, std::vector<device_report> devices, std::vector<std::string> notes,
         bool stopped = false, detail::run_info info = {});

  [[nodiscard]] std::size_t epochs() const { return epochs_; }
  /// Those of them that were replayed from a recording, without the dispatcher.
  [[nodiscard]] std::size_t replayed_epochs() const { return info_.replayed_epochs; }
  /// The same for passes of loops, in the other epochs.
  [[nodiscard]] std::size_t replayed_passes() const { return info_.replayed_passes; }
  /// A stop token ended the run. The epoch after those counted may have partly run.
  [[nodiscard]] bool stopped() const { return stopped_; }
  /// The whole run, predicates included.
  [[nodiscard]] double seconds() const { return seconds_; }
  /// In the order of the executor's list.
  [[nodiscard]] const std::vector<device_report>& devices() const { return devices_; }
  /// Things worth knowing, such as a GPU that could not be opened and why.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  /// From 0 to 1: the time with every device always computing, at the speed that it showed, over seconds().
  [[nodiscard]] double efficiency() const;

  /// What the same epochs are forecast to take on the best device alone, with its data there already. Zero when there
  /// is no forecast: on one device, and under a policy or pins that leave nothing to choose.
  [[nodiscard]] double seconds_alone() const { return static_cast<double>(epochs_) * info_.alone.seconds; }

  /// The likely one, in a sentence.
  [[nodiscard]] std::string bottleneck() const;

  /// The latest 32, in order.
  [[nodiscard]] const std::vector<retune_report>& retunes() const { return info_.retunes; }
  [[nodiscard]] std::size_t retune_count() const { return info_.retune_count; }

  /// A line for each of devices() that had no share of the last epoch, with the reason.
  [[nodiscard]] std::vector<std::string> left_out() const;

  friend std::ostream& operator<<(std::ostream& out, const report& run) { return out << run.table() + run.findings(); }

 private:
  friend const detail::run_info& detail::info_of(const report& run);

  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string findings() const;

  std::size_t epochs_ = 0;
  double seconds_ = 0;
  std::vector<device_report> devices_;
  std::vector<std::string> notes_;
  bool stopped_ = false;
  detail::run_info info_;
};

inline const detail::run_info& detail::info_of(const report& run) { return run.info_; }

}  // namespace yoke

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/impl/report.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
