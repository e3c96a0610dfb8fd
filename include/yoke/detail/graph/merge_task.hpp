#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <cstddef>
#include <tuple>

namespace yoke::detail {

/// The launcher of a merge. Its own accesses are the rows to set, and the bindings after them are partial sums.
inline void merge_sums(const task& job, const launch& item) {
  const access& target = job.accesses.front();
  storage& totals = *target.buffer;
  std::byte* const first_row = totals.host().data;
  for (std::size_t i = 0; i < item.bindings.size(); ++i) {
    const binding& bound = item.bindings[i];
    if (bound.window.empty()) continue;
    if (i >= job.accesses.size()) {
      target.drain(first_row + bound.window.begin * totals.row_bytes(), bound.data, totals.bytes_of(bound.window));
    } else if (!target.keeps_old_sums) {
      target.blank(bound.data, totals.bytes_of(bound.window));
    }
  }
}

/// The task that puts the sums of one accumulation of `source` into its buffer.
inline task make_merge(const task& source, sum_source position) {
  const access& sums = source.accesses[position.access];
  task merge;
  merge.name = source.name;
  merge.host_only = merge.internal = true;
  merge.merges = position;
  merge.on_host = merge_sums;
  merge.rounds_alike = true;
  for (const range rows : unwrap(source.window(sums, source.indices()), sums.buffer->rows())) {
    access& target = merge.accesses.emplace_back(sums);
    target.mode = sums.keeps_old_sums ? access_mode::update : access_mode::overwrite;
    target.map = mapping::onto(rows);
  }
  const std::size_t element_bytes = sums.buffer->element_bytes();
  merge.is_replicable = sums.joins == accumulation::sum &&
                        !wraps(source.window(sums, source.indices()), sums.buffer->rows()) &&
                        element_bytes <= sizeof(double) &&
                        sums.buffer->bytes_of(merge.accesses.front().map.fixed) <= tuning::replay::most_merged_bytes;
  // The kernel takes its views to be unaliased, and does not order one of its merges after another.
  const bool is_only_access = std::ranges::count(source.accesses, sums.buffer, &access::buffer) == 1;
  merge.is_fusible =
      merge.is_replicable && is_only_access && !source.chunked && source.columns > 0 &&
      merge.accesses.front().map.fixed.size() * sums.buffer->columns() <= tuning::replay::most_fused_sums;
  if (source.merge_on_cuda != nullptr) std::tie(merge.on_cuda, merge.load_kernel) = source.merge_on_cuda();
  return merge;
}

}  // namespace yoke::detail
