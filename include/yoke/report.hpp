#pragma once

#include <algorithm>
#include <cstddef>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace yoke {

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
  std::size_t peak_memory_bytes = 0;  ///< Of its own memory, since the executor was made.
};

/// What a run did. Print it with <<.
class report {
 public:
  report() = default;
  report(std::size_t epochs, double seconds, std::vector<device_report> devices, std::vector<std::string> notes,
         bool stopped = false)
      : epochs_(epochs), seconds_(seconds), devices_(std::move(devices)), notes_(std::move(notes)), stopped_(stopped) {}

  [[nodiscard]] std::size_t epochs() const { return epochs_; }
  /// A stop token ended the run. The epoch after those counted may have partly run.
  [[nodiscard]] bool stopped() const { return stopped_; }
  /// The whole run, predicates included.
  [[nodiscard]] double seconds() const { return seconds_; }
  /// In the order of the executor's list.
  [[nodiscard]] const std::vector<device_report>& devices() const { return devices_; }
  /// Things worth knowing, such as a GPU that was left out and why.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  friend std::ostream& operator<<(std::ostream& out, const report& run) { return out << run.table(); }

 private:
  [[nodiscard]] std::string table() const {
    std::size_t name_width = 6;
    for (const device_report& device : devices_) name_width = std::max(name_width, device.name.size());
    std::ostringstream text;
    const auto row = [&](const std::string& name, const auto&... cells) {
      text << std::left << std::setw(static_cast<int>(name_width)) << name << std::right;
      ((text << ' ' << std::setw(10) << cells), ...);
      text << '\n';
    };
    text << std::fixed << std::setprecision(1);
    text << epochs_ << (epochs_ == 1 ? " epoch in " : " epochs in ") << seconds_ * 1e3
         << (stopped_ ? " ms, then stopped\n" : " ms\n");
    row("device", "share %", "busy ms", "waited ms", "items", "steals", "streams", "MB in", "MB out");
    for (const device_report& device : devices_) {
      row(device.name, device.share * 100, device.busy_seconds * 1e3,
          std::max(0.0, seconds_ - device.busy_seconds) * 1e3, device.items, device.steals, device.streams,
          static_cast<double>(device.bytes_in) / 1e6, static_cast<double>(device.bytes_out) / 1e6);
    }
    for (const std::string& note : notes_) text << "note: " << note << '\n';
    return text.str();
  }

  std::size_t epochs_ = 0;
  double seconds_ = 0;
  std::vector<device_report> devices_;
  std::vector<std::string> notes_;
  bool stopped_ = false;
};

}  // namespace yoke
