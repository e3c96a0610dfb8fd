#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "output.hpp"

namespace yoke::bench {

/// The fields of one Chrome trace event that a report uses. Asking for one that is missing or wrong throws bad_input.
class trace_event {
 public:
  enum class field : std::uint8_t { ph, cat, name, pid, tid, ts, dur, label, epoch, begin, end, bytes, from, to };
  enum class type : std::uint8_t { absent, text, number, other };

  struct value {
    type holds = type::absent;
    double number = 0;
    std::string text;
  };

  explicit trace_event(std::string path) : path_(std::move(path)) {}

  void start_next() {
    ++count_;
    for (value& each : values_) each.holds = type::absent;
  }

  /// Where the value of this key goes; null for one that is not used.
  value* slot(std::string_view key, bool in_args) {
    const std::size_t skipped = in_args ? args.size() : 0;
    for (std::size_t i = in_args ? first_argument : 0; i < (in_args ? names.size() : first_argument); ++i) {
      if (names[i].substr(skipped) != key) continue;
      if (values_[i].holds != type::absent) fail(static_cast<field>(i), "is there twice");
      return &values_[i];
    }
    return nullptr;
  }

  [[nodiscard]] bool has(field which) const { return at(which).holds != type::absent; }

  [[nodiscard]] const std::string& text(field which) const {
    if (at(which).holds != type::text) fail(which, has(which) ? "must be text, in quotes" : "is missing");
    return at(which).text;
  }

  [[nodiscard]] double number(field which, double least, double most) const {
    const value& found = at(which);
    if (!has(which)) fail(which, "is missing");
    if (found.holds == type::number && found.number >= least && found.number <= most) return found.number;
    std::ostringstream cause;
    cause << "must be a number from " << least << " to " << most;
    fail(which, cause.str());
  }

  [[nodiscard]] double count(field which, double most = 0x1p64) const {
    const double found = number(which, 0, most);
    if (found != std::floor(found)) fail(which, "must be a whole number");
    return found;
  }

  [[noreturn]] void fail(field which, const std::string& cause) const {
    throw bad_input(path_ + ": traceEvents[" + std::to_string(count_ - 1) + "]." +
                    std::string(names[static_cast<std::size_t>(which)]) + " " + cause);
  }

 private:
  static constexpr std::string_view args = "args.";
  static constexpr auto first_argument = static_cast<std::size_t>(field::label);
  static constexpr std::array<std::string_view, 14> names{
      "ph",        "cat",        "name",       "pid",      "tid",        "ts",        "dur",
      "args.name", "args.epoch", "args.begin", "args.end", "args.bytes", "args.from", "args.to"};

  [[nodiscard]] const value& at(field which) const { return values_[static_cast<std::size_t>(which)]; }

  std::string path_;
  std::size_t count_ = 0;
  std::array<value, names.size()> values_;
};

}  // namespace yoke::bench
