#pragma once

#include <yoke/range.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>

namespace yoke::detail {

/// Calls `visit` with each `step` rows in turn, and then with the rest.
template <class Visit>
void for_each_piece(range all, std::size_t step, Visit visit) {
  for (std::size_t first = all.begin; first < all.end; first += step)
    visit(range{first, std::min(first + step, all.end)});
}

/// Rows cut into equal blocks, which no chunk divides. Chunks differ from epoch to epoch and blocks do not, so one pass
/// leaves its findings for the next by block. As a mapper, it gives the blocks that some rows lie in.
struct blocks {
  std::size_t rows = 0;
  std::size_t size = 1;

  [[nodiscard]] std::size_t count() const { return divide_up(rows, size); }
  [[nodiscard]] range operator()(range part) const { return {part.begin / size, divide_up(part.end, size)}; }
};

/// As a mapper, the blocks that some rows lie in, and the next.
struct blocks_and_next {
  blocks cut;

  [[nodiscard]] range operator()(range part) const { return {cut(part).begin, cut(part).end + 1}; }
};

/// Enough blocks to balance finely and to suit a small memory, and few enough that one thread soon visits them all.
inline blocks blocks_of(std::size_t rows) {
  return {rows, std::bit_floor(std::clamp<std::size_t>(rows / 512, 32, std::size_t{1} << 20))};
}

/// Each part of a merge searches each run, and there may be as many of both as blocks. Blocks of about 16 times the
/// square root of the rows keep those searches a small share of the work, at any size.
inline blocks sort_blocks_of(std::size_t rows) { return {rows, std::size_t{16} << (std::bit_width(rows) / 2)}; }

/// Calls `add_task` with the parts of an output that the host's threads assemble side by side.
template <class AddTask>
void for_each_host_part(blocks cut, AddTask add_task) {
  constexpr std::size_t most_parts = 128;
  constexpr std::size_t smallest_part = 8192;
  for_each_piece({0, cut.rows}, std::max({divide_up(cut.rows, most_parts), cut.size, smallest_part}), add_task);
}

}  // namespace yoke::detail
