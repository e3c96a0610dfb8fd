#pragma once

#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/launch/binders.hpp>
#include <yoke/detail/launch/loop_hints.hpp>
#include <yoke/detail/launch/row_check.hpp>
#include <yoke/detail/launch/volume_body.hpp>

#include <cstddef>

// The loops that run for_each on a CPU thread.
namespace yoke::detail {

/// Without the divisions that would keep its innermost loop from vectorising.
template <class Body, class... Binders>
[[gnu::always_inline]] inline void run_plane(const Body& body, std::size_t row, std::size_t lines,
                                             const Binders&... binders) {
  for (std::size_t line = 0; line < lines; ++line) {
    YOKE_DETAIL_UNROLL
    for (std::size_t place = 0; place < body.depth; ++place) body.inner(row, line, place, binders.get()...);
  }
}

template <bool Grid, class Body, class... Binders>
void host_for_each(const task& job, const launch& item) {
  with_binders<Binders...>(item.bindings, [&](const Binders... binders) {
    local_body<Body> body = body_of<Body>(job);  // NOLINT(modernize-use-auto): it may be a reference
    [[maybe_unused]] const std::size_t columns = job.columns;
    declared_rows allowed(job, item);
    for (range block = first_block(item); !block.empty(); block = block_after(block, item)) {
      if constexpr (is_volume_body<Body>) {
        for (std::size_t row = block.begin; row < block.end; ++row) {
          allowed.narrow_to({row, row + 1});
          run_plane(body, row, columns / body.depth, binders...);
        }
      } else if constexpr (Grid) {
        for (std::size_t row = block.begin; row < block.end; ++row) {
          allowed.narrow_to({row, row + 1});
          YOKE_DETAIL_UNROLL
          for (std::size_t column = 0; column < columns; ++column) body(row, column, binders.get()...);
        }
      } else {
        YOKE_DETAIL_UNROLL
        for (std::size_t i = block.begin; i < block.end; ++i) {
          allowed.narrow_to({i, i + 1});
          body(i, binders.get()...);
        }
      }
    }
  });
}

}  // namespace yoke::detail
