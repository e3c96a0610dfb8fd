#pragma once

#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/memory/device_memory.hpp>
#include <yoke/detail/memory/extent.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace yoke::detail {

enum class use_kind : std::uint8_t {
  read,
  write,
  add,  ///< A write that commutes with others of its kind.
};

/// Rows that a command in flight touches.
struct use {
  command* by = nullptr;
  range rows;
  use_kind kind = use_kind::read;
};

/// What one memory holds of a buffer.
struct replica {
  std::shared_ptr<device_memory> memory;  ///< Null for the host.
  std::size_t device = 0;
  extent_list extents;
  std::vector<use> uses;
  range home;              ///< The rows that the device's share is expected to touch.
  std::size_t ticket = 0;  ///< Among the memory's residents, while it has allocations.
  extent* lent = nullptr;  ///< The one of its extents, if any, that is the user's own memory.

  [[nodiscard]] bool has_allocations() const { return extents.size() > (lent != nullptr ? 1U : 0U); }
};

}  // namespace yoke::detail
