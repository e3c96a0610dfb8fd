#pragma once

#include <yoke/detail/memory/storage.hpp>
#include <yoke/range.hpp>

namespace yoke::detail {

/// Rows that an instruction must have in one extent.
struct operand {
  storage* buffer = nullptr;
  range window;
  use_kind kind = use_kind::read;
  extent* place = nullptr;  ///< For an item, set by residency::reserve.
  range hint;               ///< Rows that the next items will want too, worth allocating along with these.
  bool wants_contents = true;
  bool on_host = false;  ///< The launch itself reads them, as it does a scalar.
  /// The interleaved task whose items may all touch these rows at once.
  const task* shared_within = nullptr;
};

}  // namespace yoke::detail
