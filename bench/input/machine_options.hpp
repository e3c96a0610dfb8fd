#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

// What --devices and --policy say. The parsers throw bad_input.
namespace yoke::bench {

struct device_choice {
  enum class family : std::uint8_t { cpu, gpu, emulated };

  family kind = family::cpu;
  std::optional<std::size_t> number;  ///< The CPU's threads, or a position among the usable GPUs. Empty: all of them.
  double slowdown = 1;
  std::size_t memory_bytes = std::numeric_limits<std::size_t>::max();
  double link_gb_s = std::numeric_limits<double>::infinity();
};

inline constexpr std::string_view device_forms =
    "cpu[:THREADS], gpu[:NUMBER] or emulated[:slowdown=X][:memory=SIZE][:link=GB_PER_S]";

/// Devices with commas between them, such as "cpu:2,gpu:0,emulated:slowdown=3:memory=64MiB".
std::vector<device_choice> parse_devices(std::string_view text);

struct policy_choice {
  enum class family : std::uint8_t { adaptive, even, static_weighted, dynamic_chunks, weighted_guided, stealing };

  family kind = family::adaptive;
  std::vector<double> weights;
  std::optional<std::size_t> chunks;
};

inline constexpr std::string_view policy_forms =
    "adaptive, even, static:WEIGHT,WEIGHT..., dynamic[:CHUNKS], guided:WEIGHT,WEIGHT... or stealing";

policy_choice parse_policy(std::string_view text);

}  // namespace yoke::bench
