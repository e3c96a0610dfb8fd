#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

// A trace in memory. Times are microseconds. Counts are doubles, as they will be in the browser.
namespace yoke::bench {

/// A position in trace::texts.
using text_id = std::uint32_t;

/// The page knows these by number.
enum class span_kind : std::uint8_t { item, copy, other };

/// Stands for an epoch or a number of bytes that the trace does not give.
inline constexpr double unrecorded = -1;

struct trace_span {
  double start = 0;
  double duration = 0;
  double begin = 0;
  double end = 0;
  double epoch = unrecorded;
  double bytes = unrecorded;
  text_id name = 0;
  text_id from = 0;
  text_id to = 0;
  span_kind kind = span_kind::other;
};

struct trace_stream {
  std::string name;
  std::vector<trace_span> spans;  ///< By start.
};

struct trace_device {
  std::string name;
  std::map<std::size_t, trace_stream> streams;
};

struct trace_retune {
  double time = 0;
  double epoch = 0;
  text_id reason = 0;
};

struct trace {
  std::vector<std::string> texts;
  std::map<std::size_t, trace_device> devices;
  std::vector<trace_retune> retunes;  ///< By time.
  std::vector<std::string> notes;     ///< Sentences on what is missing.
};

/// Of items, copies and retunes: more would outgrow a browser's longest string.
inline constexpr std::size_t most_trace_events = 5'000'000;

/// Streams a file, gzipped or plain, and keeps its first `most_events`. One that stops early gives what it has, with a
/// note. Throws bad_input.
trace read_trace(const std::string& path, std::size_t most_events = most_trace_events);

}  // namespace yoke::bench
