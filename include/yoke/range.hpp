#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/config.hpp>

#include <cstddef>
#include <string>

namespace yoke {

/// Half-open: the indices or rows from `begin` up to, but not including, `end`.
struct range {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] YOKE_HD constexpr std::size_t size() const { return end - begin; }
  [[nodiscard]] YOKE_HD constexpr bool empty() const { return end <= begin; }
  friend constexpr bool operator==(range, range) = default;
};

/// The size of a two-dimensional task, which is split by rows.
struct shape {
  std::size_t rows = 0;
  std::size_t columns = 0;
};

namespace detail {

constexpr range intersection(range a, range b) {
  const range both{a.begin > b.begin ? a.begin : b.begin, a.end < b.end ? a.end : b.end};
  return both.empty() ? range{} : both;
}

constexpr range hull(range a, range b) {
  if (a.empty()) return b;
  if (b.empty()) return a;
  return {a.begin < b.begin ? a.begin : b.begin, a.end > b.end ? a.end : b.end};
}

constexpr bool overlap(range a, range b) { return !intersection(a, b).empty(); }

constexpr bool contains(range outer, range inner) {
  return inner.empty() || (outer.begin <= inner.begin && inner.end <= outer.end);
}

YOKE_HD constexpr std::size_t divide_up(std::size_t value, std::size_t by) {
  return value / by + (value % by == 0 ? 0 : 1);
}

constexpr std::size_t round_down(std::size_t value, std::size_t step) { return value - value % step; }
constexpr std::size_t round_up(std::size_t value, std::size_t step) { return divide_up(value, step) * step; }

// Appending, because g++ 12 warns falsely of a literal plus a temporary.
inline std::string to_text(range r) {
  return std::string("[").append(std::to_string(r.begin)).append(", ").append(std::to_string(r.end)).append(")");
}

}  // namespace detail
}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
