#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/access.hpp>
#include <yoke/buffer.hpp>
#include <yoke/detail/graph/index_table.hpp>
#include <yoke/detail/graph/segment_table.hpp>
#include <yoke/detail/launch/compiler.hpp>
#include <yoke/detail/util/handles.hpp>
#include <yoke/error.hpp>
#include <yoke/mappers.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

// Mappers whose rows depend on the contents of other buffers. The task reads those without naming them.
namespace yoke {
namespace detail {

struct segments_mapper {
  std::shared_ptr<segment_table> table;
};

struct indexed_mapper {
  index_table unread;  ///< Each access gets a copy.
};

template <>
inline constexpr bool maps_for_sums<segments_mapper> = false;
template <>
inline constexpr bool maps_for_sums<indexed_mapper> = false;
template <>
inline constexpr bool maps_for_writes<indexed_mapper> = false;

inline mapping erase_mapper(segments_mapper mapper) {
  return {.kind = mapping::rule::segments, .custom = {}, .segments = std::move(mapper.table)};
}

inline mapping erase_mapper(indexed_mapper mapper) {
  return {
      .kind = mapping::rule::indexed, .custom = {}, .names = std::make_shared<index_table>(std::move(mapper.unread))};
}

template <class Integer>
integer_buffer integers_of(const buffer<Integer>& values) {
  static_assert(std::is_integral_v<Integer> && sizeof(Integer) <= sizeof(std::size_t),
                "offsets and indices are a buffer of integers, of at most 64 bits");
  return integer_buffer::of<std::remove_const_t<Integer>>(handles::state(values));
}

/// `stride` indices share each segment.
template <class Offset>
segments_mapper segments_of(const buffer<Offset>& offsets, std::size_t stride) {
  if (offsets.columns() != 1)
    throw error("segments needs offsets in one column, not " + std::to_string(offsets.columns()));
  return {std::make_shared<segment_table>(integers_of(offsets), stride)};
}

}  // namespace detail

/// Index i touches the rows from offsets[i] up to offsets[i + 1].
template <class Offset>
detail::segments_mapper segments(const buffer<Offset>& offsets) {
  return detail::segments_of(offsets, 1);
}

/// Index i reads the rows that its rows of `indices` name, and `mapper` says which those are. Only they travel, but a
/// device holds room for all the rows between them.
template <class Index, class Mapper = detail::default_mapper, class Compiler = detail::this_compiler>
detail::indexed_mapper indexed_by(const buffer<Index>& indices, Mapper mapper = {}) {
  static_assert(detail::maps_for_writes<Mapper> && !detail::may_wrap<Mapper> &&
                    !std::is_same_v<Mapper, detail::transposed_mapper>,
                "the rows of the indices cannot be periodic, transposed or indexed");
  using detail::erase_mapper;
  detail::index_table table(detail::integers_of(indices), erase_mapper(std::move(mapper)));
  table.on_cuda = Compiler::template kernel_for_pieces<Index>();
  return {std::move(table)};
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
