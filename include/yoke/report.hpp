#pragma once

#include <yoke/dispatch/run_facts.hpp>
#include <yoke/observe/explanation.hpp>
#include <yoke/observe/losses.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke {

class report;

namespace detail {
inline const run_facts& facts_of(const report& run);
}  // namespace detail

/// What a run did, and why it was no faster. Print it with <<.
class report {
 public:
  report() = default;
  report(std::size_t epochs, double seconds, std::vector<device_report> devices, std::vector<std::string> notes,
         bool stopped = false, detail::run_facts facts = {})
      : epochs_(epochs),
        seconds_(seconds),
        devices_(std::move(devices)),
        notes_(std::move(notes)),
        stopped_(stopped),
        facts_(std::move(facts)) {
    for (device_report& device : devices_) device.wait_seconds = std::max(0.0, seconds - device.busy_seconds);
  }

  [[nodiscard]] std::size_t epochs() const { return epochs_; }
  /// A stop token ended the run. The epoch after those counted may have partly run.
  [[nodiscard]] bool stopped() const { return stopped_; }
  /// The whole run, predicates included.
  [[nodiscard]] double seconds() const { return seconds_; }
  /// In the order of the executor's list.
  [[nodiscard]] const std::vector<device_report>& devices() const { return devices_; }
  /// Things worth knowing, such as a GPU that could not be opened and why.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

  /// From 0 to 1: the time with every device always computing, at the speed that it showed, over seconds().
  [[nodiscard]] double efficiency() const {
    return seconds_ > 0 ? std::min(1.0, detail::find_losses(seconds_, devices_, facts_).ideal / seconds_) : 0;
  }

  /// The likely one, in a sentence.
  [[nodiscard]] std::string bottleneck() const {
    return detail::bottleneck_finder(epochs_, seconds_, devices_, facts_).sentence();
  }

  /// The latest 32, in order.
  [[nodiscard]] const std::vector<retune_report>& retunes() const { return facts_.retunes; }
  [[nodiscard]] std::size_t retune_count() const { return facts_.retune_count; }

  /// A line for each of devices() that had no share of the last epoch, with the reason.
  [[nodiscard]] std::vector<std::string> left_out() const {
    std::vector<std::string> lines;
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      const detail::absence why = devices_[i].evidence.left_out;
      if (why != detail::absence::none)
        lines.push_back(detail::device_text(devices_, i) + ": " + detail::absence_text(why));
    }
    return lines;
  }

  friend std::ostream& operator<<(std::ostream& out, const report& run) { return out << run.table() + run.findings(); }

 private:
  friend const detail::run_facts& detail::facts_of(const report& run);

  static std::string one_decimal(double value) {
    const long long tenths = std::llround(value * 10);
    return std::to_string(tenths / 10) + '.' + std::to_string(tenths % 10);
  }

  static std::string megabytes(std::size_t bytes) { return one_decimal(static_cast<double>(bytes) / 1e6); }

  [[nodiscard]] std::string table() const {
    constexpr std::size_t cell_width = 9;
    std::size_t name_width = 6;
    for (const device_report& device : devices_) name_width = std::max(name_width, device.name.size());
    std::string text = std::to_string(epochs_) + (epochs_ == 1 ? " epoch in " : " epochs in ") +
                       one_decimal(seconds_ * 1e3) + (stopped_ ? " ms, then stopped\n" : " ms\n");
    const auto row = [&](std::string_view name, std::initializer_list<std::string_view> cells) {
      text.append(name).append(name_width - name.size(), ' ');
      for (const std::string_view cell : cells)
        text.append(1 + cell_width - std::min(cell_width, cell.size()), ' ').append(cell);
      text += '\n';
    };
    row("device",
        {"share %", "busy ms", "copy ms", "waited ms", "items", "steals", "streams", "MB in", "MB out", "peak MB"});
    for (const device_report& each : devices_) {
      row(each.name, {one_decimal(each.share * 100), one_decimal(each.busy_seconds * 1e3),
                      one_decimal(each.copy_seconds * 1e3), one_decimal(each.wait_seconds * 1e3),
                      std::to_string(each.items), std::to_string(each.steals), std::to_string(each.streams),
                      megabytes(each.bytes_in), megabytes(each.bytes_out), megabytes(each.peak_memory_bytes)});
    }
    return text;
  }

  [[nodiscard]] std::string findings() const {
    std::string text;
    if (retune_count() > retunes().size())
      text += "retune: " + std::to_string(retune_count() - retunes().size()) + " earlier ones are not kept\n";
    for (const retune_report& each : retunes()) {
      text += "retune: epoch " + std::to_string(each.epoch) + ", " + detail::in_quotes(each.task) + " to";
      for (const double share : each.shares) text += ' ' + one_decimal(share * 100) + '%';
      text += ": " + each.reason + '\n';
    }
    for (const std::string& line : left_out()) text += "left out: " + line + '\n';
    for (const std::string& note : notes_) text += "note: " + note + '\n';
    if (epochs_ == 0) return text;
    return text + "efficiency: " + detail::percent(efficiency()) + " of the ideal\nbottleneck: " + bottleneck() + '\n';
  }

  std::size_t epochs_ = 0;
  double seconds_ = 0;
  std::vector<device_report> devices_;
  std::vector<std::string> notes_;
  bool stopped_ = false;
  detail::run_facts facts_;
};

inline const detail::run_facts& detail::facts_of(const report& run) { return run.facts_; }

}  // namespace yoke
