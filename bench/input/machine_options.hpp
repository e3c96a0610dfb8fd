#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// What --devices and --policy say. The library's device_list reads the first.
namespace yoke::bench {

inline constexpr std::string_view device_forms =
    "cpu[:THREADS], gpu[:NUMBER] or emulated[:slowdown=X][:memory=SIZE][:link=GB_PER_S]";

struct policy_choice {
  enum class family : std::uint8_t { adaptive, even, static_weighted, dynamic_chunks, weighted_guided, stealing };

  family kind = family::adaptive;
  std::vector<double> weights;
  std::optional<std::size_t> chunks;
};

inline constexpr std::string_view policy_forms =
    "adaptive, even, static:WEIGHT,WEIGHT..., dynamic[:CHUNKS], guided:WEIGHT,WEIGHT... or stealing";

/// Throws bad_input.
policy_choice parse_policy(std::string_view text);

}  // namespace yoke::bench
