#include "report/page.hpp"

#include <zlib.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <new>
#include <string_view>
#include <utility>

#include "page_template.hpp"

// web/data.js unpacks what this packs.
namespace yoke::bench {
namespace {

/// Whole numbers, each as its difference from the one before, which deflates well.
class column {
 public:
  void add(double value) {
    constexpr double most = 0x1p61;
    const auto whole = static_cast<std::int64_t>(std::clamp(std::round(value), -most, most));
    steps_.push_back(whole - std::exchange(last_, whole));
  }

  json take() { return std::move(steps_); }

 private:
  json steps_ = json::array();
  std::int64_t last_ = 0;
};

template <class Rows, class Field>
json column_of(const Rows& rows, Field field) {
  column values;
  for (const auto& row : rows) values.add(static_cast<double>(std::invoke(field, row)));
  return values.take();
}

/// Times on the page are nanoseconds from the first event.
double page_time(double microseconds, const trace_summary& sums) { return (microseconds - sums.start) * 1e3; }

json spans_of(const std::vector<trace_span>& spans, const trace_summary& sums) {
  json columns;
  columns["start"] = column_of(spans, [&](const trace_span& span) { return page_time(span.start, sums); });
  columns["duration"] = column_of(spans, [](const trace_span& span) { return span.duration * 1e3; });
  columns["kind"] = column_of(spans, &trace_span::kind);
  for (const auto& [key, field] : {std::pair("begin", &trace_span::begin), std::pair("end", &trace_span::end),
                                   std::pair("epoch", &trace_span::epoch), std::pair("bytes", &trace_span::bytes)}) {
    columns[key] = column_of(spans, field);
  }
  for (const auto& [key, field] :
       {std::pair("name", &trace_span::name), std::pair("from", &trace_span::from), std::pair("to", &trace_span::to)}) {
    columns[key] = column_of(spans, field);
  }
  return columns;
}

std::string text_of(const json& value) { return value.dump(-1, ' ', false, json::error_handler_t::replace); }

/// A line for each, so that only one stream at a time is held as JSON values, here and in the browser.
std::string stream_lines(const trace& run, const trace_summary& sums) {
  std::string lines;
  std::size_t position = 0;
  for (const auto& [number, device] : run.devices) {
    for (const auto& [lane, stream] : device.streams) {
      json line{{"device", position}, {"name", stream.name}};
      line["spans"] = spans_of(stream.spans, sums);
      lines.append("\n").append(text_of(line));
    }
    ++position;
  }
  return lines;
}

json epochs_of(const trace_summary& sums) {
  json columns;
  columns["number"] = column_of(sums.epochs, [](const auto& each) { return each.first; });
  columns["start"] = column_of(sums.epochs, [&](const auto& each) { return page_time(each.second.start, sums); });
  columns["end"] = column_of(sums.epochs, [&](const auto& each) { return page_time(each.second.end, sums); });
  columns["parts"] = column_of(sums.epochs, [](const auto& each) { return each.second.parts.size(); });
  return columns;
}

/// Those of each epoch in turn.
json parts_of(const trace_summary& sums) {
  column devices;
  column indices;
  column bytes;
  for (const auto& [number, epoch] : sums.epochs) {
    for (const auto& [device, part] : epoch.parts) {
      devices.add(static_cast<double>(device));
      indices.add(part.indices);
      bytes.add(part.bytes);
    }
  }
  return {{"device", devices.take()}, {"indices", indices.take()}, {"bytes", bytes.take()}};
}

json retunes_of(const trace& run, const trace_summary& sums) {
  return {{"time", column_of(run.retunes, [&](const trace_retune& each) { return page_time(each.time, sums); })},
          {"epoch", column_of(run.retunes, &trace_retune::epoch)},
          {"reason", column_of(run.retunes, &trace_retune::reason)}};
}

std::vector<Bytef> deflated(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::vector<Bytef> packed(size);
  constexpr int level = 4;  // Higher ones take several times as long on long lists of numbers.
  if (compress2(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size(), level) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  return packed;
}

std::string base64(const std::vector<Bytef>& bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t held = std::min<std::size_t>(3, bytes.size() - at);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < 3; ++i) group = group << 8U | (i < held ? bytes[at + i] : 0U);
    for (std::size_t i = 0; i < 4; ++i) text += i <= held ? digits[group >> (18 - 6 * i) & 63U] : '=';
  }
  return text;
}

}  // namespace

json overview_of(const trace& run, const trace_summary& sums) {
  const auto if_recorded = [&](double bytes) { return sums.has_bytes ? json(bytes) : json(); };
  double indices = 0;
  for (const device_summary& device : sums.devices) indices += device.indices;
  json devices = json::array();
  for (const device_summary& device : sums.devices) {
    devices.push_back({{"name", device.name},
                       {"share", device.indices / std::max(indices, 1.0)},
                       {"busy_ms", device.busy / 1e3},
                       {"copying_ms", device.copying / 1e3},
                       {"items", device.items},
                       {"copies", device.copies},
                       {"bytes_in", if_recorded(device.bytes_in)},
                       {"bytes_out", if_recorded(device.bytes_out)}});
  }
  return {{"time_ms", (sums.end - sums.start) / 1e3},
          {"epochs", sums.epochs.size()},
          {"items", sums.items},
          {"copies", sums.copies},
          {"bytes", if_recorded(sums.bytes)},
          {"retunes", run.retunes.size()},
          {"devices", std::move(devices)},
          {"notes", run.notes}};
}

std::string report_page(const trace& run, const trace_summary& sums, const std::string& title) {
  json head{{"title", title}, {"overview", overview_of(run, sums)}, {"texts", run.texts}};
  head["epochs"] = epochs_of(sums);
  head["parts"] = parts_of(sums);
  head["retunes"] = retunes_of(run, sums);

  constexpr std::string_view place = "{{data}}";
  std::string page(page_template);
  return page.replace(page.find(place), place.size(), base64(deflated(text_of(head) + stream_lines(run, sums))));
}

}  // namespace yoke::bench
