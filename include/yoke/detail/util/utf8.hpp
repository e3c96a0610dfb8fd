#pragma once

#include <cstddef>
#include <string_view>

namespace yoke::detail {

/// Stands for a byte that is not UTF-8.
inline constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

/// The bytes in the character that `text` starts with, or 0 when that is not well-formed (Unicode, table 3-7).
inline std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return 1;
  const std::size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool no_character = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  for (std::size_t i = 1; i < length; ++i) {
    if ((static_cast<unsigned char>(text[i]) & 0xC0U) != 0x80) return 0;
  }
  return overlong || no_character ? 0 : length;
}

/// Removes the first character of `text`, which is not empty, and returns it as well-formed UTF-8.
inline std::string_view take_character(std::string_view& text) {
  const std::size_t length = utf8_length(text);
  const std::string_view first = length == 0 ? replacement_character : text.substr(0, length);
  text.remove_prefix(length == 0 ? 1 : length);
  return first;
}

}  // namespace yoke::detail
