#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "workloads/random.hpp"

namespace yoke::bench {

/// Changes one number and leaves the syntax whole, which random bytes seldom do. False when it finds none.
inline bool make_a_number_extreme(std::string& bytes, std::uint64_t seed) {
  if (bytes.size() < 2 * sizeof(std::uint64_t)) return false;
  const auto any = [&](const auto& choices) { return choices[random_bits(seed + 1) % choices.size()]; };
  const std::size_t near = random_bits(seed) % bytes.size();

  if (bytes.find('\0') != std::string::npos) {
    constexpr auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
    constexpr auto words = std::to_array<std::uint64_t>(
        {0, 1, 0xFFFFFFFF, 1ULL << 40U, 1ULL << 63U, ~0ULL, bits(-1), bits(1e-300), bits(1e30), bits(1.7e308)});
    const std::uint64_t word = any(words);
    std::memcpy(&bytes[std::min(near, bytes.size() - sizeof word)], &word, sizeof word);
    return true;
  }

  constexpr auto numbers = std::to_array<std::string_view>({"0",
                                                            "1",
                                                            "2",
                                                            "-1",
                                                            "0.5",
                                                            "1e-30",
                                                            "1e-9",
                                                            "1e-6",
                                                            "1e9",
                                                            "1e12",
                                                            "1e16",
                                                            "1.7e308",
                                                            "1e999",
                                                            "65536",
                                                            "2147483647",
                                                            "4294967296",
                                                            "9223372036854775808",
                                                            "18446744073709551615",
                                                            "null",
                                                            "[]",
                                                            "{}",
                                                            "\"\""});
  constexpr std::string_view in_a_number = "0123456789.e+-";
  const std::size_t digit = bytes.find_first_of("0123456789", near);
  if (digit == std::string::npos) return false;
  const std::size_t begin = bytes.find_last_not_of(in_a_number, digit) + 1;
  bytes.replace(begin, std::min(bytes.find_first_not_of(in_a_number, digit), bytes.size()) - begin, any(numbers));
  return true;
}

}  // namespace yoke::bench
