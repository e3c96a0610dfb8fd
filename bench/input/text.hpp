#pragma once

#include <yoke/detail/util/printable.hpp>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

// Small steps shared by the parsers of files and options. None of them depends on the locale.
namespace yoke::bench {

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

inline constexpr std::string_view blanks = " \t\f\v";

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Trimmed, and with empty fields kept.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    fields.push_back(trimmed(text.substr(begin, end - begin)));
    begin = end + 1;
  }
  return fields;
}

inline std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trimmed(text); !text.empty(); text = trimmed(text.substr(words.back().size()))) {
    words.push_back(text.substr(0, text.find_first_of(blanks)));
  }
  return words;
}

/// Empty unless the whole text is one number that fits a T.
template <class T>
std::optional<T> to_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const char* const last = std::to_address(text.end());
  const auto [stop, status] = std::from_chars(std::to_address(text.begin()), last, value);
  return status == std::errc{} && stop == last ? std::optional(value) : std::nullopt;
}

/// For messages: in quotes, cut short, and with no bytes that a terminal would act on.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return '"' + detail::printable(text.substr(0, longest)) + (text.size() > longest ? "...\"" : "\"");
}

}  // namespace yoke::bench
