#pragma once

#include <yoke/detail/util/hide_macros.hpp>

#include <cstddef>
#include <optional>

namespace yoke {

/// How yoke may use a GPU.
struct cuda_options {
  /// The most that buffers may take there. By default 85% of what is free when an executor opens the GPU.
  std::optional<std::size_t> memory_bytes = std::nullopt;
  /// The longest that an item should take. By default 0.25 under a display watchdog, else unlimited.
  std::optional<double> max_item_seconds = std::nullopt;
  /// Once the process's buffers pin this much host memory, this GPU pins no more and stages its copies instead.
  /// By default half of the host's memory.
  std::optional<std::size_t> pinned_bytes = std::nullopt;
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
