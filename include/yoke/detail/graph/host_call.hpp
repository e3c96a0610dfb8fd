#pragma once

#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/binding.hpp>
#include <yoke/detail/region/window.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

// Calling a launcher on a CPU thread, where a chunk may be cut further.
namespace yoke::detail {

/// The part of `whole` that some of its indices declare: `window`, which does not wrap.
inline binding narrowed(binding whole, const task& job, const access& through, range indices, range window) {
  if (!contains(whole.window, window)) {
    fail_task(job.name, "the mapper of " + job.describe(through) + " maps indices " + to_text(indices) +
                            " outside the rows of a range that contains them");
  }
  if (!window.empty()) whole.data += through.buffer->bytes_of({whole.window.begin, window.begin});
  whole.window = window;
  if (through.map.is_transposed()) {
    const std::size_t column = through.map.shifted(indices).begin;
    whole.data += (column - std::exchange(whole.first_column, column)) * through.buffer->element_bytes();
  }
  return whole;
}

/// Whether some of the indices reach round the end of a periodic buffer.
inline bool touches_a_seam(const task& job, range indices) {
  return std::ranges::any_of(job.accesses, [&](const access& through) {
    const range window = job.window(through, indices);
    return through.map.kind == mapping::rule::periodic &&
           (wraps(window, through.buffer->rows()) || window == through.buffer->all());
  });
}

/// A loop over indices looks for a stop itself. A chunk body cannot, so it gets smaller chunks.
inline void call_on_host(const task& job, const launch& item) {
  if (item.poll == nullptr || !job.split || !job.chunked || touches_a_seam(job, item.indices)) {
    job.on_host(job, item);
    return;
  }
  std::vector<binding> bindings(item.bindings.begin(), item.bindings.end());
  for (range block = first_block(item); !block.empty(); block = block_after(block, item)) {
    for (std::size_t i = 0; i < job.accesses.size(); ++i)
      bindings[i] = narrowed(item.bindings[i], job, job.accesses[i], block, job.window(job.accesses[i], block));
    job.on_host(job, {block, bindings, item.device, item.lane});
  }
}

}  // namespace yoke::detail
