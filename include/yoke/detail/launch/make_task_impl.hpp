#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/graph/checks.hpp>
#include <yoke/detail/launch/make_task.hpp>
#include <yoke/detail/launch/reduction_tree.hpp>
#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/mappers.hpp>

#include <memory>
#include <string>
#include <utility>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke::detail {

YOKE_DETAIL_IMPL task split_task(std::string name, shape size) {
  task job;
  job.name = std::move(name);
  job.size = size.columns == 0 ? 0 : size.rows;
  job.columns = size.columns;
  job.split = true;
  check_size(job);
  return job;
}

YOKE_DETAIL_IMPL task unsplit_task(std::string name) {
  task job;
  job.name = std::move(name);
  return job;
}

/// The leaves' values are the last access of `compute` and the first of `join`, whose last is the result.
inline void fit_leaves(task& compute, task& join) {
  compute.leaf = leaf_size({compute.size, compute.columns});
  const auto leaves =
      zeroed_storage({divide_up(compute.size, compute.leaf), 1}, join.accesses.back().buffer->element_bytes());
  const auto leaves_of = [leaf = compute.leaf](range part) {
    return range{part.begin / leaf, divide_up(part.end, leaf)};
  };
  compute.accesses.back() = {leaves, access_mode::overwrite, erase_mapper(leaves_of)};
  join.accesses.front() = {leaves, access_mode::read, erase_mapper(whole)};
}

YOKE_DETAIL_IMPL void require_only_scalars(const task& job) {
  for (const access& through : job.accesses) {
    if (through.mode == access_mode::accumulate || through.buffer->rows() != 1 || through.buffer->columns() != 1)
      fail_task(job.name, "a scalar task takes only scalars, and " + job.describe(through) + " is none; use host_task");
  }
}

YOKE_DETAIL_IMPL void complete_join(task& compute, task& join, std::shared_ptr<storage> result) {
  join.name = compute.name;
  join.host_only = join.internal = join.is_replicable = true;
  join.body = compute.body;
  join.accesses = {access{}, {std::move(result), access_mode::overwrite, erase_mapper(whole)}};
  compute.accesses.emplace_back();
  compute.fit_leaves = fit_leaves;
  fit_leaves(compute, join);
}

}  // namespace yoke::detail
// NOLINTEND(misc-definitions-in-headers)
