#pragma once

#include <yoke/detail/algorithm/blocks.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <vector>

// Stable merging and sorting on one thread. Each element lands once, even if the comparison is inconsistent.
namespace yoke::detail {

/// std::merge, without the branch that random keys mispredict every other time. Each step then waits for the load
/// of the one before, so two chains of steps advance at once, from both ends.
template <class T, class Less>
void merge_two(std::span<const T> left, std::span<const T> right, T* to, const Less& less) {
  const T* a = left.data();
  const T* b = right.data();
  const T* a_end = a + left.size();
  const T* b_end = b + right.size();
  T* to_end = to + left.size() + right.size();
  // In this many steps the two ends cannot meet.
  const auto safe_steps = [&] { return std::min(a_end - a, b_end - b) / 2; };
  while (safe_steps() > 0 && less(*b, a_end[-1])) {
    for (auto steps = safe_steps(); steps > 0; --steps) {
      const auto b_is_least = static_cast<std::size_t>(less(*b, *a));
      *to++ = *std::array{a, b}[b_is_least];  // GCC would make a branch of `?:`.
      a += 1 - b_is_least;
      b += b_is_least;
      const auto a_is_most = static_cast<std::size_t>(less(b_end[-1], a_end[-1]));
      *--to_end = std::array{b_end, a_end}[a_is_most][-1];
      a_end -= a_is_most;
      b_end -= 1 - a_is_most;
    }
  }
  while (a != a_end && b != b_end) *to++ = less(*b, *a) ? *b++ : *a++;
  std::copy(b, b_end, std::copy(a, a_end, to));
}

/// std::stable_sort with that merge.
template <class T, class Less>
void merge_sort(std::vector<T>& elements, const Less& less) {
  constexpr std::size_t first_width = 8;
  for (std::size_t i = 1; i < elements.size(); ++i) {
    const T next = elements[i];
    std::size_t place = i;
    for (; place % first_width != 0 && less(next, elements[place - 1]); --place) elements[place] = elements[place - 1];
    elements[place] = next;
  }
  std::vector<T> merged = elements;
  for (std::size_t width = first_width; width < elements.size(); width *= 2) {
    for_each_piece({0, elements.size()}, 2 * width, [&](range part) {
      const std::span<const T> both(&elements[part.begin], part.size());
      const std::size_t middle = std::min(width, both.size());
      merge_two(both.first(middle), both.subspan(middle), &merged[part.begin], less);
    });
    elements.swap(merged);
  }
}

}  // namespace yoke::detail
