#pragma once

#include <yoke/observe/utf8.hpp>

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

}  // namespace yoke::detail
