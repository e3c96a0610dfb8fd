#include "report/summary.hpp"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

namespace yoke::bench {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();

/// The length of the union of a device's spans of one kind.
double time_covered(const trace_device& device, span_kind kind) {
  std::vector<std::pair<double, double>> intervals;
  for (const auto& [lane, stream] : device.streams) {
    for (const trace_span& span : stream.spans) {
      if (span.kind == kind) intervals.emplace_back(span.start, span.start + span.duration);
    }
  }
  std::ranges::sort(intervals);
  double covered = 0;
  double reached = -endless;
  for (const auto& [start, end] : intervals) {
    covered += std::max(0.0, end - std::max(start, reached));
    reached = std::max(reached, end);
  }
  return covered;
}

class adder {
 public:
  explicit adder(const trace& run) : run_(&run) {
    for (const auto& [number, device] : run.devices) {
      positions_.try_emplace(device.name, sums_.devices.size());
      sums_.devices.push_back({.name = device.name,
                               .busy = time_covered(device, span_kind::item),
                               .copying = time_covered(device, span_kind::copy)});
    }
  }

  void add(const trace_span& span, std::size_t device) {
    const double end = span.start + span.duration;
    sums_.start = std::min(sums_.start, span.start);
    sums_.end = std::max(sums_.end, end);
    if (span.kind == span_kind::other) return;

    const epoch_part part = span.kind == span_kind::item ? add_item(span, device) : add_copy(span, device);
    if (span.epoch == unrecorded) return;
    epoch_summary& epoch = sums_.epochs.try_emplace(span.epoch, epoch_summary{span.start, end}).first->second;
    epoch.start = std::min(epoch.start, span.start);
    epoch.end = std::max(epoch.end, end);
    epoch.parts[device].indices += part.indices;
    epoch.parts[device].bytes += part.bytes;
  }

  trace_summary finish() && {
    if (sums_.start > sums_.end) sums_.start = sums_.end = 0;
    return std::move(sums_);
  }

 private:
  epoch_part add_item(const trace_span& item, std::size_t device) {
    ++sums_.items;
    ++sums_.devices[device].items;
    sums_.devices[device].indices += item.end - item.begin;
    return {.indices = item.end - item.begin};
  }

  /// A copy lies on the device that receives it, or when it goes to the host, on the one that sends it.
  epoch_part add_copy(const trace_span& copy, std::size_t device) {
    ++sums_.copies;
    device_summary& own = sums_.devices[device];
    ++own.copies;
    if (copy.bytes == unrecorded) {
      sums_.has_bytes = false;
      return {};
    }
    sums_.bytes += copy.bytes;
    const std::string& from = run_->texts[copy.from];
    const bool outward = run_->texts[copy.to] == "host";
    (outward ? own.bytes_out : own.bytes_in) += copy.bytes;
    if (const auto peer = positions_.find(from); !outward && from != "host" && peer != positions_.end()) {
      sums_.devices[peer->second].bytes_out += copy.bytes;
    }
    return {.bytes = copy.bytes};
  }

  const trace* run_;
  std::map<std::string_view, std::size_t> positions_;
  trace_summary sums_{.start = endless, .end = -endless};
};

}  // namespace

trace_summary summarise(const trace& run) {
  adder sums(run);
  std::size_t position = 0;
  for (const auto& [number, device] : run.devices) {
    for (const auto& [lane, stream] : device.streams) {
      for (const trace_span& span : stream.spans) sums.add(span, position);
    }
    ++position;
  }
  return std::move(sums).finish();
}

}  // namespace yoke::bench
