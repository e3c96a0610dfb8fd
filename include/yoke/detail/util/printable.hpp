#pragma once

#include <yoke/detail/util/utf8.hpp>

#include <array>
#include <charconv>
#include <string>
#include <string_view>

namespace yoke::detail {

/// With no bytes that a terminal would act on, or that would end a message early.
inline std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view letter = take_character(text);
    const bool control = letter < " " || (letter >= "\x7F" && letter < "\xC2\xA0");
    shown += control ? "?" : letter;
  }
  return shown;
}

/// As printf's %g writes it in the C locale, whatever the program's is.
inline std::string number_text(double value) {
  constexpr int digits = 6;
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::general, digits).ptr};
}

}  // namespace yoke::detail
