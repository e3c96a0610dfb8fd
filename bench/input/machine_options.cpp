#include "input/machine_options.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <string>
#include <utility>

#include "input/text.hpp"
#include "output.hpp"

namespace yoke::bench {
namespace {

constexpr std::size_t most_listed_devices = 64;

/// One device or policy, as its name and the settings that follow it.
class phrase {
 public:
  phrase(std::string_view option, std::string_view text)
      : where_(std::string(option) + " " + excerpt(text)), text_(lower_case(text)), fields_(split(text_, ':')) {}
  phrase(const phrase&) = delete;
  phrase& operator=(const phrase&) = delete;
  ~phrase() = default;

  [[nodiscard]] std::string_view name() const { return fields_.front(); }
  [[nodiscard]] std::span<const std::string_view> settings() const { return std::span(fields_).subspan(1); }

  [[noreturn]] void fail(const std::string& cause) const { throw bad_input(where_ + ": " + cause); }

  [[nodiscard]] std::size_t whole_number(std::string_view word, std::size_t least) const {
    const auto number = to_number<std::size_t>(word);
    if (!number || *number < least) fail(excerpt(word) + " is not a whole number of at least " + std::to_string(least));
    return *number;
  }

  [[nodiscard]] double positive_number(std::string_view word) const {
    const auto number = to_number<double>(word);
    if (!number || !std::isfinite(*number) || *number <= 0) fail(excerpt(word) + " is not a positive number");
    return *number;
  }

  [[nodiscard]] std::size_t byte_count(std::string_view word) const {
    using unit = std::pair<std::string_view, double>;
    constexpr std::array units{unit{"kib", 0x1p10}, unit{"mib", 0x1p20}, unit{"gib", 0x1p30}, unit{"kb", 1e3},
                               unit{"mb", 1e6},     unit{"gb", 1e9},     unit{"b", 1},        unit{"", 1}};
    const auto [suffix, scale] = *std::ranges::find_if(units, [&](const unit& u) { return word.ends_with(u.first); });
    const double bytes = to_number<double>(trimmed(word.substr(0, word.size() - suffix.size()))).value_or(0) * scale;
    if (std::isnan(bytes) || bytes < 1 || bytes > 0x1p60) {
      fail(excerpt(word) + " is not a size such as 64MiB; the units are B, kB, MB, GB, KiB, MiB and GiB");
    }
    return static_cast<std::size_t>(bytes);
  }

 private:
  std::string where_;
  std::string text_;
  std::vector<std::string_view> fields_;  // Of text_.
};

device_choice parse_emulated(const phrase& said) {
  device_choice device{.kind = device_choice::family::emulated};
  for (const std::string_view setting : said.settings()) {
    const auto sides = split(setting, '=');
    const std::string_view key = sides.size() == 2 ? sides[0] : "";
    if (key == "slowdown") {
      device.slowdown = said.positive_number(sides[1]);
    } else if (key == "memory") {
      device.memory_bytes = said.byte_count(sides[1]);
    } else if (key == "link") {
      device.link_gb_s = said.positive_number(sides[1]);
    } else {
      said.fail("expected slowdown=X, memory=SIZE or link=GB_PER_S, not " + excerpt(setting));
    }
  }
  if (device.slowdown < 1) said.fail("the slowdown must be at least 1");
  return device;
}

device_choice parse_device(const phrase& said) {
  if (said.name() == "emulated") return parse_emulated(said);
  const bool cpu = said.name() == "cpu";
  if ((!cpu && said.name() != "gpu") || said.settings().size() > 1) said.fail("expected " + std::string(device_forms));
  device_choice device{.kind = cpu ? device_choice::family::cpu : device_choice::family::gpu};
  if (!said.settings().empty()) device.number = said.whole_number(said.settings().front(), cpu ? 1 : 0);
  return device;
}

}  // namespace

std::vector<device_choice> parse_devices(std::string_view text) {
  std::vector<device_choice> devices;
  for (const std::string_view field : split(text, ',')) devices.push_back(parse_device(phrase("--devices", field)));
  if (devices.size() > most_listed_devices)
    throw bad_input("--devices: more than " + std::to_string(most_listed_devices));
  return devices;
}

policy_choice parse_policy(std::string_view text) {
  using enum policy_choice::family;
  const phrase said("--policy", text);
  const auto is = [&](std::string_view name, std::size_t settings) {
    return said.name() == name && said.settings().size() == settings;
  };
  if (is("adaptive", 0)) return {.kind = adaptive};
  if (is("even", 0)) return {.kind = even};
  if (is("stealing", 0)) return {.kind = stealing};
  if (is("dynamic", 0)) return {.kind = dynamic_chunks};
  if (is("dynamic", 1)) return {.kind = dynamic_chunks, .chunks = said.whole_number(said.settings().front(), 1)};
  if (!is("static", 1) && !is("guided", 1)) said.fail("expected " + std::string(policy_forms));

  policy_choice policy{.kind = is("static", 1) ? static_weighted : weighted_guided};
  for (const std::string_view word : split(said.settings().front(), ',')) {
    policy.weights.push_back(said.positive_number(word));
  }
  return policy;
}

}  // namespace yoke::bench
