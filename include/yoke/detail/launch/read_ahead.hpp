#pragma once

#include <yoke/detail/launch/binders.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>

namespace yoke::detail {

/// A reduction prefetches once for so many elements. Larger bursts hold up its own loads.
inline constexpr std::size_t elements_for_each_prefetch = 64;

/// Prefetches what a reduction is about to read of one argument. Its stores to the lanes fill the CPU's store queue, so
/// the loads cannot run far enough ahead by themselves to hide the latency of main memory.
template <class Binder>
struct read_ahead {
  read_ahead(const Binder& /*binder*/, range /*rows*/) {}
  [[nodiscard]] static bool is_needed() { return false; }
  void operator()(std::size_t /*row*/, std::size_t /*column*/) const {}
};

template <class T, bool MayWrap>
class read_ahead<view_binder<T, MayWrap>> {
 public:
  /// Only a window of about the item's own `rows` is likely to be read in step with them.
  read_ahead(const view_binder<T, MayWrap>& binder, range rows)
      : data_(binder.bound.data), row_bytes_(binder.bound.columns * sizeof(T)) {
    const std::size_t window_rows = binder.bound.window.size();
    const std::size_t bytes = window_rows * row_bytes_;
    if (binder.bound.rows * row_bytes_ < fewest_bytes || bytes <= lead_bytes) return;
    if (window_rows < rows.size() || window_rows > rows.size() + rows.size() / 2) return;
    // Of a halo's rows, the last is the one that has not been read yet. This wraps around, and so does the sum below.
    offset_ = (window_rows - rows.end) * row_bytes_ + lead_bytes;
    limit_ = bytes - burst_bytes;
  }

  [[nodiscard]] bool is_needed() const { return limit_ > 0; }

  /// g++ drops a call that only prefetches, unless it is inlined first.
  [[gnu::always_inline]] void operator()(std::size_t row, std::size_t column) const {
    const std::size_t at = offset_ + row * row_bytes_ + column * sizeof(T);
    if (at >= limit_) return;
    for (std::size_t line = 0; line < burst_bytes; line += line_bytes) __builtin_prefetch(data_ + at + line);
  }

 private:
  static constexpr std::size_t line_bytes = 64;
  static constexpr std::size_t lead_bytes = 4096;
  static constexpr std::size_t burst_bytes = std::min(elements_for_each_prefetch * sizeof(T), lead_bytes / 4);
  /// A smaller buffer is likely to be in a cache, where prefetching costs a tenth.
  static constexpr std::size_t fewest_bytes = std::size_t{8} << 20U;

  const std::byte* data_;
  std::size_t row_bytes_;
  std::size_t offset_ = 0;
  std::size_t limit_ = 0;
};

}  // namespace yoke::detail
