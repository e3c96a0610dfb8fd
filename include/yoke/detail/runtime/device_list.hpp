#pragma once

#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/detail/util/printable.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Reads devices with commas between them, such as "cpu:2,gpu:0,emulated:slowdown=3:memory=64MiB". Letter case and
/// blanks around a word do not matter.
class device_list {
 public:
  /// Errors begin with `origin`.
  [[gnu::cold]] static std::vector<device_descriptor> parse(std::string_view origin, std::string_view text) {
    constexpr std::size_t most_devices = 64;
    device_list list(origin);
    for (fields devices{text, ','}; devices.more;) {
      list.add(devices.next());
      if (list.descriptors_.size() > most_devices) list.fail({"there are more than 64 devices"});
    }
    return std::move(list.descriptors_);
  }

 private:
  struct fields {
    std::string_view rest;
    char separator = ',';
    bool more = true;

    std::string_view next() {
      const std::size_t end = rest.find(separator);
      const std::string_view field = rest.substr(0, end);
      more = end != std::string_view::npos;
      rest.remove_prefix(more ? end + 1 : rest.size());
      return trimmed(field);
    }
  };

  explicit device_list(std::string_view origin) : origin_(origin) {}

  static std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n\f\v";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
  }

  [[noreturn, gnu::cold]] void fail(std::initializer_list<std::string_view> cause) const {
    constexpr std::size_t longest = 60;
    std::string message(origin_);
    message += " \"";
    message += printable(said_.substr(0, longest));
    message += said_.size() > longest ? "...\": " : "\": ";
    for (const std::string_view part : cause) message += part;
    throw error(message);
  }

  /// A negative one, which no setting allows, unless the word is a finite number and nothing else.
  static double number(std::string_view word) {
    if (word.starts_with('+')) word.remove_prefix(1);
    double value = 0;
    const char* const last = std::to_address(word.end());
    const auto [stop, status] = std::from_chars(std::to_address(word.begin()), last, value);
    return status == std::errc{} && stop == last && is_finite(value) ? value : -1;
  }

  static bool within(double value, double least, double most) { return value >= least && value <= most; }
  static bool whole(double value, double least, double most) {
    return within(value, least, most) && value == std::floor(value);
  }

  [[gnu::cold]] void add(std::string_view device) {
    said_ = device;
    std::string lower(device);
    for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    fields words{lower, ':'};
    const std::string_view kind = words.next();
    if (kind == "emulated") {
      add_emulated(words);
    } else if (kind == "gpu") {
      add_gpus(words);
    } else if (kind == "cpu") {
      const double threads = words.more ? number(trimmed(words.rest)) : static_cast<double>(count_usable_cores());
      if (!whole(threads, 1, most_host_threads)) fail({"the threads must be a whole number from 1 to 4096"});
      descriptors_.push_back(describe_host(static_cast<std::size_t>(threads)));
    } else {
      fail({"expected cpu[:THREADS], gpu[:NUMBER] or emulated[:slowdown=X][:memory=SIZE][:link=GB_PER_S]"});
    }
  }

  [[gnu::cold]] void add_gpus(const fields& words) {
    const double position = words.more ? number(trimmed(words.rest)) : 0;
    if (!whole(position, 0, forever)) fail({"a GPU's number must be a whole number, counted from 0"});
    const gpu_discovery discovered = find_gpus();
    if (position >= static_cast<double>(discovered.usable.size())) {
      std::string notes = gpu_discovery_hook.load() == nullptr ? "; the program was built without CUDA" : "";
      for (const std::string& note : discovered.notes) notes.append("; ").append(note);
      if (discovered.usable.empty()) fail({"there is no usable GPU", notes});
      fail({"the usable GPUs are numbered 0 to ", std::to_string(discovered.usable.size() - 1), notes});
    }
    for (std::size_t i = 0; i < discovered.usable.size(); ++i) {
      if (!words.more || static_cast<double>(i) == position) descriptors_.push_back(discovered.usable[i]);
    }
  }

  [[gnu::cold]] void add_emulated(fields& settings) {
    double slowdown = 1;
    std::size_t memory_bytes = std::numeric_limits<std::size_t>::max();
    double link_gb_s = forever;
    while (settings.more) {
      fields sides{settings.next(), '='};
      const std::string_view key = sides.next();
      const std::string_view value = trimmed(sides.rest);
      if (key == "slowdown") {
        slowdown = number(value);
        if (!within(slowdown, 1, forever)) fail({"the slowdown must be a number of at least 1"});
      } else if (key == "link") {
        link_gb_s = number(value);
        if (link_gb_s <= 0) fail({"the link must be a positive number of GB/s"});
      } else if (key == "memory") {
        memory_bytes = byte_count(value);
      } else {
        fail({"expected slowdown=X, memory=SIZE or link=GB_PER_S"});
      }
    }
    descriptors_.push_back(describe_emulated(slowdown, memory_bytes, link_gb_s));
  }

  [[nodiscard, gnu::cold]] std::size_t byte_count(std::string_view word) const {
    struct unit {
      std::string_view suffix;
      double bytes;
    };
    static constexpr std::array<unit, 8> units{
        {{"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"kb", 1e3}, {"mb", 1e6}, {"gb", 1e9}, {"b", 1}, {"", 1}}};
    const unit* found = units.data();
    while (!word.ends_with(found->suffix)) ++found;
    const double bytes = number(trimmed(word.substr(0, word.size() - found->suffix.size()))) * found->bytes;
    if (!within(bytes, 1, 0x1p60))
      fail({"the memory must be a size such as 64MiB; the units are B, kB, MB, GB, KiB, MiB and GiB"});
    return static_cast<std::size_t>(bytes);
  }

  std::string_view origin_;
  std::string_view said_;  // The device being read.
  std::vector<device_descriptor> descriptors_;
};

}  // namespace yoke::detail
