#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/observe/explanation.hpp>
#include <yoke/detail/observe/losses.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/report.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke {
namespace detail {

inline std::string one_decimal(double value) {
  const long long tenths = std::llround(value * 10);
  return std::to_string(tenths / 10) + '.' + std::to_string(tenths % 10);
}

inline std::string in_megabytes(std::size_t bytes) { return one_decimal(static_cast<double>(bytes) / 1e6); }

}  // namespace detail

YOKE_DETAIL_IMPL report::report(std::size_t epochs, double seconds, std::vector<device_report> devices,
                                std::vector<std::string> notes, bool stopped, detail::run_info info)
    : epochs_(epochs),
      seconds_(seconds),
      devices_(std::move(devices)),
      notes_(std::move(notes)),
      stopped_(stopped),
      info_(std::move(info)) {
  for (device_report& device : devices_) device.wait_seconds = std::max(0.0, seconds - device.busy_seconds);
}

YOKE_DETAIL_IMPL double report::efficiency() const {
  const detail::own_arithmetic quietly;
  return seconds_ > 0 ? std::min(1.0, detail::find_losses(seconds_, devices_, info_).ideal / seconds_) : 0;
}

YOKE_DETAIL_IMPL std::string report::bottleneck() const {
  const detail::own_arithmetic quietly;
  return detail::bottleneck_finder(epochs_, seconds_, devices_, info_).sentence();
}

YOKE_DETAIL_IMPL std::vector<std::string> report::left_out() const {
  std::vector<std::string> lines;
  for (std::size_t i = 0; i < devices_.size(); ++i) {
    const detail::idle_reason why = devices_[i].evidence.left_out;
    if (why != detail::idle_reason::none)
      lines.push_back(detail::device_text(devices_, i) + ": " + detail::idle_reason_text(why));
  }
  return lines;
}

YOKE_DETAIL_IMPL std::string report::table() const {
  constexpr std::size_t cell_width = 9;
  std::size_t name_width = 6;
  for (const device_report& device : devices_) name_width = std::max(name_width, device.name.size());
  std::string text = std::to_string(epochs_) + (epochs_ == 1 ? " epoch in " : " epochs in ") +
                     detail::one_decimal(seconds_ * 1e3) + (stopped_ ? " ms, then stopped\n" : " ms\n");
  const auto row = [&](std::string_view name, std::initializer_list<std::string_view> cells) {
    text.append(name).append(name_width - name.size(), ' ');
    for (const std::string_view cell : cells)
      text.append(1 + cell_width - std::min(cell_width, cell.size()), ' ').append(cell);
    text += '\n';
  };
  row("device",
      {"share %", "busy ms", "copy ms", "waited ms", "items", "steals", "streams", "MB in", "MB out", "peak MB"});
  for (const device_report& each : devices_) {
    row(each.name, {detail::one_decimal(each.share * 100), detail::one_decimal(each.busy_seconds * 1e3),
                    detail::one_decimal(each.copy_seconds * 1e3), detail::one_decimal(each.wait_seconds * 1e3),
                    std::to_string(each.items), std::to_string(each.steals), std::to_string(each.streams),
                    detail::in_megabytes(each.bytes_in), detail::in_megabytes(each.bytes_out),
                    detail::in_megabytes(each.peak_memory_bytes)});
  }
  return text;
}

YOKE_DETAIL_IMPL std::string report::findings() const {
  std::string text;
  if (retune_count() > retunes().size())
    text += "retune: " + std::to_string(retune_count() - retunes().size()) + " earlier ones are not kept\n";
  for (const retune_report& each : retunes()) {
    text += "retune: epoch " + std::to_string(each.epoch) + ", " + detail::in_quotes(each.task) + " to";
    for (const double share : each.shares) text += ' ' + detail::one_decimal(share * 100) + '%';
    text += ": " + each.reason + '\n';
  }
  if (replayed_epochs() > 0) text += "replayed: " + std::to_string(replayed_epochs()) + " of the epochs\n";
  if (replayed_passes() > 0) text += "replayed: " + std::to_string(replayed_passes()) + " of the passes of loops\n";
  for (const std::string& line : left_out()) text += "left out: " + line + '\n';
  for (const std::string& note : notes_) text += "note: " + note + '\n';
  if (epochs_ == 0) return text;
  if (seconds_alone() > 0 && info_.alone.device < devices_.size()) {
    text += "alone: " + detail::device_text(devices_, info_.alone.device) + " is forecast to take " +
            detail::duration_text(seconds_alone()) + " without its first copies, and this run took " +
            detail::duration_text(seconds_) + '\n';
  }
  return text + "efficiency: " + detail::percent(efficiency()) + " of the ideal\nbottleneck: " + bottleneck() + '\n';
}

}  // namespace yoke
// NOLINTEND(misc-definitions-in-headers)
