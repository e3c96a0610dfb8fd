#pragma once

#include <CLI/CLI.hpp>

#include <cstddef>
#include <sstream>
#include <string>
#include <type_traits>

#include "input/machine_options.hpp"
#include "input/text.hpp"

// Options that several commands have. This folder is all headers, since each file that includes CLI11 is slow to build.
namespace yoke::bench {

inline constexpr std::size_t most_repeats = 1'000'000;

/// Stricter than CLI::Range, which lets "nan" pass and reads "010" as octal.
template <class T>
CLI::Validator between(T least, T most) {
  std::ostringstream bounds;
  bounds << "from " << least << " to " << most;
  const auto check = [=, bounds = bounds.str()](std::string& text) -> std::string {
    const auto number = to_number<T>(trimmed(text));
    if (number && *number >= least && *number <= most) {
      if constexpr (std::is_integral_v<T>) text = std::to_string(*number);
      return {};
    }
    return excerpt(text) + (std::is_integral_v<T> ? " is not a whole number " : " is not a number ") + bounds;
  };
  return {check, bounds.str()};
}

inline CLI::Option* add_count(CLI::App& command, const std::string& name, std::size_t& value, const std::string& help,
                              std::size_t least, std::size_t most) {
  return command.add_option(name, value, help)->transform(between(least, most))->capture_default_str();
}

inline CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary, bool& json_output) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.add_flag("--json", json_output, "Print JSON in place of text");
  return command;
}

inline void add_devices(CLI::App& command, std::string& devices, const std::string& usual) {
  command.add_option("--devices", devices,
                     "With commas between them: " + std::string(device_forms) + "\n(default: " + usual + ")");
}

}  // namespace yoke::bench
