#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace yoke::detail {

/// With no bytes that a terminal would act on, or that would end a message early.
inline std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  return shown;
}

}  // namespace yoke::detail
