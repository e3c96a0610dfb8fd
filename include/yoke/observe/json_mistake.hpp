#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace yoke::detail {

/// The complaint of nlohmann's parser, with advice on the usual slips. `token` is the text that it read last.
inline std::string json_mistake(std::string_view complaint, std::string_view token) {
  constexpr std::size_t longest = 300;  // It quotes the token, which may be most of the file.
  const auto says = [&](std::string_view words) { return complaint.find(words) != std::string_view::npos; };
  const char last = token.empty() ? ' ' : token.back();
  std::string_view advice;
  if (says("ill-formed UTF-8")) {
    advice = " (save it as UTF-8)";
  } else if (says("unexpected '}'; expected string literal") || says("unexpected ']'; expected '['")) {
    advice = " (JSON allows no comma after the last entry)";
  } else if (says("invalid literal") && static_cast<unsigned char>(last) >= 0x80) {
    advice = " (is that a curly quote, a special space or a second byte order mark?)";
  } else if (says("invalid literal") && last == '#') {
    advice = " (comments start with //)";
  } else if (says("invalid literal") && last == '`') {
    advice = " (remove the Markdown fence around it)";
  } else if (says("while parsing value - invalid literal") && (last == 'N' || last == 'I')) {
    advice = " (JSON has no NaN, None or Infinity; text needs double quotes)";
  } else if (says("invalid literal")) {
    advice = " (names and text need double quotes; true and false are in lower case)";
  }
  complaint.remove_prefix(std::min(complaint.find(' ') + 1, complaint.size()));  // The exception's number.
  return "is not valid JSON: " + std::string(complaint.substr(0, longest)) + (complaint.size() > longest ? "..." : "") +
         std::string(advice);
}

}  // namespace yoke::detail
