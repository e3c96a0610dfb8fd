#include "options.hpp"

#include <charconv>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace cuda_double {
namespace {

constexpr double most_mebibytes = 8192;  // Half of a GPU's address space, so that freed addresses are reused late.
constexpr int most_multiprocessors = 1024;
constexpr double most_speed = 1e6;
constexpr double most_gigabytes_per_second = 1e6;

[[noreturn]] void refuse(const std::string& option, const std::string& form) {
  throw std::invalid_argument(option + ": expected " + form);
}

template <class Number>
bool read_number(const std::string& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

std::vector<double> positive_numbers(const std::string& option, const std::string& list, double most) {
  std::vector<double> numbers;
  std::istringstream in(list + ",");
  for (std::string item; std::getline(in, item, ',');) {
    double& number = numbers.emplace_back();
    if (read_number(item, number) && number > 0 && number <= most && numbers.size() <= most_gpus) continue;
    refuse(option,
           "1 to 8 numbers with commas between, each above 0 and at most " + std::to_string(static_cast<long>(most)));
  }
  return numbers;
}

rule rule_named(const std::string& option, const std::string& name) {
  for (std::size_t i = 0; i < rule_names.size(); ++i) {
    if (rule_names[i] == name) return static_cast<rule>(i);
  }
  refuse(option, "one of the rules in docs/stand-in.md");
}

std::vector<gpu_spec> gpus_of(const std::vector<double>& speeds, std::vector<double> mebibytes, int multiprocessors) {
  if (mebibytes.size() == 1) mebibytes.resize(speeds.size(), mebibytes.front());
  if (mebibytes.size() != speeds.size()) refuse("--memory", "one size, or one for each GPU");
  std::vector<gpu_spec> gpus;
  gpus.reserve(speeds.size());
  for (const double speed : speeds) {
    gpus.push_back({.speed = speed,
                    .memory_bytes = static_cast<std::size_t>(mebibytes[gpus.size()] * mebibyte),
                    .multiprocessors = multiprocessors});
  }
  return gpus;
}

}  // namespace

standalone_options parse_options(const std::string& text) {
  standalone_options parsed{.machine = {.strict = false}};
  std::vector<double> speeds{1, 0.4};
  std::vector<double> mebibytes{2048};
  int multiprocessors = gpu_spec{}.multiprocessors;
  std::istringstream in(text);
  for (std::string option; in >> option;) {
    const std::string value = option.substr(option.find('=') + 1);
    if (option.starts_with("--gpus=")) {
      speeds = positive_numbers(option, value, most_speed);
    } else if (option.starts_with("--memory=")) {
      mebibytes = positive_numbers(option, value, most_mebibytes);
    } else if (option.starts_with("--sms=")) {
      if (!read_number(value, multiprocessors) || multiprocessors < 1 || multiprocessors > most_multiprocessors) {
        refuse(option, "a whole number from 1 to " + std::to_string(most_multiprocessors));
      }
    } else if (option.starts_with("--link=")) {
      const std::vector<double> rates = positive_numbers(option, value, most_gigabytes_per_second);
      if (rates.size() > 1) refuse(option, "one number");
      parsed.machine.link_bytes_per_second = 1e9 * rates.front();
    } else if (option.starts_with("--seed=")) {
      if (!read_number(value, parsed.machine.seed)) refuse(option, "a whole number");
    } else if (option.starts_with("--allow=")) {
      parsed.allowed.insert(rule_named(option, value));
    } else if (option == "--no-peers") {
      parsed.machine.links = peer_link::none;
    } else if (option == "--strict") {
      parsed.machine.strict = true;
    } else if (option == "--timed") {
      parsed.timed = true;
    } else {
      refuse(option, "an option that scripts/run-without-gpu --help lists");
    }
  }
  parsed.machine.gpus = gpus_of(speeds, mebibytes, multiprocessors);
  return parsed;
}

}  // namespace cuda_double
