#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

namespace yoke::detail {

/// What a file is and what to do about it, when it starts like one of those that get handed over in place of the real
/// thing. Otherwise empty.
inline std::string_view wrong_file(std::string_view start) {
  using namespace std::string_view_literals;
  struct signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view advice;
  };
  constexpr std::string_view utf32 = "is UTF-32; save it as UTF-8";
  constexpr std::string_view utf16 = "is UTF-16; save it as UTF-8";
  constexpr std::string_view web_page = "is a web page, as a failed download may leave";
  static constexpr std::array<signature, 14> known{{
      {0, "\xFF\xFE\0\0"sv, utf32},
      {0, "\0\0\xFE\xFF"sv, utf32},
      {0, "\xFF\xFE", utf16},
      {0, "\xFE\xFF", utf16},
      {0, "\x1F\x8B", "is compressed with gzip; unpack it"},
      {0, "BZh", "is compressed with bzip2; unpack it"},
      {1, "7zXZ", "is compressed with xz; unpack it"},
      {0, "\x28\xB5\x2F\xFD", "is compressed with zstd; unpack it"},
      {0, "PK\3\4", "is a zip archive; unpack it"},
      {257, "ustar", "is a tar archive; unpack it"},
      {0, "{\\rtf", "is rich text; save it as plain text"},
      {0, "version https://git-lfs", "is a Git LFS pointer; fetch the file with git lfs pull"},
      {0, "<!DOCTYPE html", web_page},
      {0, "<!doctype html", web_page},
  }};
  for (const signature& each : known) {
    // Text may say anything further on, but a tar header pads its name with zeros.
    if (each.offset > 1 && start.substr(0, each.offset).find('\0') == std::string_view::npos) continue;
    if (start.substr(std::min(each.offset, start.size())).starts_with(each.bytes)) return each.advice;
  }
  const auto zero = [&](std::size_t i) { return start[i] == '\0'; };
  const bool alternates = start.size() >= 4 && zero(0) != zero(1) && zero(0) == zero(2) && zero(1) == zero(3);
  return alternates ? utf16 : std::string_view();  // ASCII letters, with no byte order mark.
}

}  // namespace yoke::detail
