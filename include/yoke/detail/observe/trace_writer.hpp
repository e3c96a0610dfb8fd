#pragma once

#include <yoke/detail/util/utf8.hpp>

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>

namespace yoke::detail {

/// Writes Chrome trace events, which Perfetto opens. Names are escaped, so they stay text whatever they hold.
class trace_writer {
 public:
  static constexpr int format_version = 2;
  /// Perfetto takes a tid of 0 for the pid, which may be another row's. Version 1 counted from 0.
  static constexpr std::size_t first_tid = 1;
  static constexpr std::string_view opening = R"({"yokeTraceVersion":)";
  static constexpr std::string_view ending = "\n]}\n";

  struct argument {
    argument(std::string_view name, std::size_t value) : key(name), number(value), is_number(true) {}
    argument(std::string_view name, std::string_view value) : key(name), text(value) {}

    std::string_view key;
    std::string_view text;
    std::size_t number = 0;
    bool is_number = false;
  };

  /// A row of the timeline.
  struct track {
    std::size_t device = 0;
    std::size_t stream = 0;
  };

  explicit trace_writer(std::ostream& out) : out_(&out) {
    out << opening << std::to_string(format_version) << R"(,"traceEvents":[)";
  }

  void finish() { *out_ << ending; }

  void name_device(std::size_t device, std::string_view name) {
    event("M", "", "process_name", {device, 0}, 0, 0, {{"name", name}});
  }
  void name_stream(track row, std::string_view name) { event("M", "", "thread_name", row, 0, 0, {{"name", name}}); }

  /// Times are in seconds.
  void span(std::string_view category, std::string_view name, track row, double start, double end,
            std::initializer_list<argument> arguments) {
    event("X", category, name, row, start, end, arguments);
  }

  void instant(std::string_view category, std::string_view name, track row, double at,
               std::initializer_list<argument> arguments) {
    event("i", category, name, row, at, at, arguments);
  }

 private:
  void event(std::string_view phase, std::string_view category, std::string_view name, track row, double start,
             double end, std::initializer_list<argument> arguments) {
    line_ = line_.empty() ? "\n{" : ",\n{";
    add_all({{"ph", phase}, {"cat", category}, {"name", name}, {"pid", row.device}, {"tid", first_tid + row.stream}});
    // Perfetto counts nanoseconds, and drops an event that starts one before its neighbour has ended. So both ends are
    // rounded, and the duration is their exact difference.
    const double first = std::round(start * 1e9);
    add_microseconds("ts", first);
    if (phase == "X") add_microseconds("dur", std::round(end * 1e9) - first);
    line_ += R"(,"args":{)";
    add_all(arguments);
    *out_ << line_ << "}}";
  }

  void add_all(std::initializer_list<argument> arguments) {
    for (const argument& each : arguments) {
      if (&each != arguments.begin()) line_ += ',';
      add_text(each.key);
      line_ += ':';
      if (each.is_number) {
        line_ += std::to_string(each.number);
      } else {
        add_text(each.text);
      }
    }
  }

  void add_microseconds(std::string_view key, double nanoseconds) {
    std::array<char, 400> digits{};  // The longest double, written in full.
    char* end =
        std::to_chars(digits.data(), digits.data() + digits.size(), nanoseconds / 1e3, std::chars_format::fixed, 3).ptr;
    line_ += ',';
    add_text(key);
    line_.append(":").append(digits.data(), end);
  }

  void add_text(std::string_view text) {
    constexpr std::string_view hex = "0123456789abcdef";
    line_ += '"';
    while (!text.empty()) {
      const std::string_view letter = take_character(text);
      const auto code = static_cast<unsigned char>(letter.front());
      if (code < 0x20 || code == '"' || code == '\\') {
        line_ += {'\\', 'u', '0', '0', hex[code / 16], hex[code % 16]};
      } else {
        line_ += letter;
      }
    }
    line_ += '"';
  }

  std::ostream* out_;
  std::string line_;
};

}  // namespace yoke::detail
