#include "input/machine_options.hpp"

#include <cmath>
#include <span>
#include <string>

#include "input/text.hpp"
#include "output.hpp"

namespace yoke::bench {
namespace {

/// A policy, as its name and the settings that follow it.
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

 private:
  std::string where_;
  std::string text_;
  std::vector<std::string_view> fields_;  // Of text_.
};

}  // namespace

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
