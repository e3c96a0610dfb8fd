#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/access.hpp>
#include <yoke/detail/launch/make_task.hpp>
#include <yoke/sparse.hpp>

#include <cstddef>
#include <cstring>
#include <string>
#include <type_traits>
#include <utility>

namespace yoke {
namespace detail {

/// Its accesses are the source, the indices and the gathered rows.
template <class Index>
void gather_rows(const task& job, const launch& item) {
  const binding& source = item.bindings[0];
  const auto* const indices = reinterpret_cast<const Index*>(item.bindings[1].data);
  const binding& gathered = item.bindings[2];
  const std::size_t row_bytes = job.accesses[0].buffer->row_bytes();
  for (std::size_t i = 0; i < gathered.rows; ++i) {
    const auto row = static_cast<std::size_t>(+indices[i]);  // A negative one becomes too large.
    if (row >= source.rows) {
      fail_task(job.name, "index " + std::to_string(i) + " names row " + std::to_string(indices[i]) +
                              " of a buffer that has " + std::to_string(source.rows));
    }
    if (row_bytes > 0)
      std::memcpy(gathered.data + i * row_bytes, source.data + (row - source.window.begin) * row_bytes, row_bytes);
  }
}

}  // namespace detail

/// The body gets a view<const T> whose row i is row indices[i] of `source`, and the mapper is of that view. The rows
/// are collected on the host in each epoch, so only those travel, and the source need not fit any device.
template <class T, class Index, class Mapper = detail::default_mapper, class Compiler = detail::this_compiler>
auto gather(const buffer<T>& source, const buffer<Index>& indices, Mapper mapper = {}) {
  static_assert(std::is_integral_v<Index>, "gather needs a buffer of integers for its indices");
  if (indices.columns() != 1)
    throw error("gather needs indices in one column, not " + std::to_string(indices.columns()));
  const buffer<std::remove_const_t<T>> gathered(indices.rows(), source.columns());
  detail::task collect = detail::unsplit_task("gather");
  collect.host_only = true;
  collect.on_host = detail::gather_rows<Index>;
  detail::indexed_mapper named = indexed_by<Index, detail::whole_mapper, Compiler>(indices, whole);
  named.unread.is_optional = true;
  collect.accesses = {read(source, std::move(named)).erased, read(indices, whole).erased,
                      overwrite(gathered, whole).erased};
  using binder = detail::binder_for<const T, Mapper>;
  return detail::prepared_access<binder>{read(gathered, std::move(mapper)), std::move(collect)};
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
