#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "report/trace.hpp"
#include "report/trace_event.hpp"

namespace yoke::bench {

/// Gives events their meaning. Kinds that it does not know are passed over, or shown plain if they take time.
class trace_builder {
 public:
  explicit trace_builder(std::size_t most_events) : most_events_(most_events) { intern(""); }

  void add(const trace_event& event) {
    const std::string& phase = event.text(field::ph);
    if (phase.size() != 1 || phase == "x" || phase == "m") event.fail(field::ph, "must be a phase such as X, i or M");
    if (!event.has(field::pid) || has_room_for(event)) add(event, phase);
  }

  /// Streams without a name are numbered from 0, which is the row `first_tid`.
  trace finish(std::size_t first_tid) && {
    if (events_ > most_events_) {
      built_.notes.push_back("Only the first " + std::to_string(most_events_) + " of the trace's " +
                             std::to_string(events_) + " events are shown.");
    }
    if (has_more_devices_)
      built_.notes.push_back("Only the first " + std::to_string(most_devices) + " of the trace's devices are shown.");
    for (auto& [number, device] : built_.devices) {
      std::erase_if(device.streams, [](const auto& entry) { return entry.second.spans.empty(); });
      if (device.name.empty()) device.name = "device " + std::to_string(number);
      for (auto& [lane, stream] : device.streams) {
        if (stream.name.empty()) stream.name = "stream " + std::to_string(lane - std::min(lane, first_tid));
        std::ranges::sort(stream.spans, {}, &trace_span::start);
      }
    }
    std::ranges::sort(built_.retunes, {}, [](const trace_retune& each) { return std::tuple(each.time, each.reason); });
    return std::move(built_);
  }

 private:
  using field = trace_event::field;

  static constexpr std::size_t most_devices = 1024;
  static constexpr std::size_t most_streams = 8192;
  static constexpr double most_id = 0x1p32;
  static constexpr double most_microseconds = 1e16;

  static bool is(const trace_event& event, std::string_view category) {
    if (!event.has(field::cat)) return false;
    const std::string& found = event.text(field::cat);
    if (found == category) return true;
    if (std::ranges::equal(found, category, {}, [](unsigned char letter) { return std::tolower(letter); }))
      event.fail(field::cat, "must be in lower case");
    return false;
  }

  static std::size_t device_number(const trace_event& event) {
    return static_cast<std::size_t>(event.count(field::pid, most_id));
  }

  static double time_of(const trace_event& event) {
    return event.number(field::ts, -most_microseconds, most_microseconds);
  }

  /// A program that makes an executor for each call has any number of devices.
  bool has_room_for(const trace_event& event) {
    const bool fits = built_.devices.size() < most_devices || built_.devices.contains(device_number(event));
    has_more_devices_ = has_more_devices_ || !fits;
    return fits;
  }

  void add(const trace_event& event, const std::string& phase) {
    if (phase == "M") add_name(event);
    if (phase == "X" && ++events_ <= most_events_) add_span(event);
    if (phase == "i" && is(event, "retune") && ++events_ <= most_events_) {
      built_.retunes.push_back({time_of(event), event.count(field::epoch), intern(event.text(field::name))});
    }
  }

  void add_name(const trace_event& event) {
    if (event.text(field::name) == "process_name") device_of(event).name = event.text(field::label);
    if (event.text(field::name) == "thread_name") stream_of(event).name = event.text(field::label);
  }

  void add_span(const trace_event& event) {
    trace_span span{.start = time_of(event),
                    .duration = event.number(field::dur, 0, most_microseconds),
                    .name = intern(event.text(field::name))};
    if (is(event, "item")) span.kind = span_kind::item;
    if (is(event, "copy")) span.kind = span_kind::copy;
    if (span.kind != span_kind::other || is(event, "local")) {
      span.begin = event.count(field::begin);
      span.end = event.count(field::end);
      if (span.end < span.begin) event.fail(field::end, "is before args.begin");
      if (span.kind == span_kind::item || event.has(field::epoch)) span.epoch = event.count(field::epoch);
      if (event.has(field::bytes)) span.bytes = event.count(field::bytes);
    }
    if (span.kind == span_kind::copy) {
      span.from = intern(event.text(field::from));
      span.to = intern(event.text(field::to));
    }
    stream_of(event).spans.push_back(span);
  }

  trace_device& device_of(const trace_event& event) { return built_.devices[device_number(event)]; }

  trace_stream& stream_of(const trace_event& event) {
    auto& streams = device_of(event).streams;
    trace_stream& stream = streams[static_cast<std::size_t>(event.count(field::tid, most_id))];
    if (streams.size() > most_streams) {
      event.fail(field::tid, "makes over " + std::to_string(most_streams) + " streams on one device");
    }
    return stream;
  }

  text_id intern(const std::string& text) {
    const auto [entry, is_new] = ids_.try_emplace(text, static_cast<text_id>(ids_.size()));
    if (is_new) built_.texts.push_back(text);
    return entry->second;
  }

  std::size_t most_events_;
  std::size_t events_ = 0;
  bool has_more_devices_ = false;
  std::unordered_map<std::string, text_id> ids_;
  trace built_;
};

}  // namespace yoke::bench
