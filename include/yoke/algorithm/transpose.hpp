#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/passes.hpp>

#include <algorithm>
#include <cstddef>
#include <type_traits>

namespace yoke {
namespace detail {

/// Tiles of this side are read and written a line at a time, in the cache or in shared memory.
inline constexpr std::size_t transposed_tile = 32;

template <class T>
struct transpose_pass {
  void operator()(host_chunk chunk, view<const T> in, view<T> out) const {
    const std::size_t length = out.columns();
    for_each_piece({0, chunk.size()}, transposed_tile, [&](range rows) {
      for_each_piece({0, length}, transposed_tile, [&](range columns) {
        for (std::size_t i = rows.begin; i < rows.end; ++i) {
          for (std::size_t j = columns.begin; j < columns.end; ++j)
            out.data()[i * length + j] = in.data()[j * in.pitch() + i];
        }
      });
    });
  }
};

#ifdef __CUDACC__
/// A block turns one tile, so that its warps both read and write consecutive elements. Large elements need no help.
template <class T>
struct transpose_kernel {
  static constexpr bool is_staged = sizeof(T) <= 32;
  static constexpr unsigned side = transposed_tile;
  static constexpr unsigned padded = side + 1;  // So that a column of the tile lies in different banks.
  static constexpr std::size_t shared_bytes = is_staged ? sizeof(T) * side * padded : 0;

  const T* in;
  std::size_t pitch;
  T* out;
  shape size;  ///< Of the output.

  __device__ void operator()() const {
    const std::size_t across = divide_up(size.columns, side);
    const std::size_t top = blockIdx.x / across * side;
    const std::size_t left = blockIdx.x % across * side;
    const unsigned x = threadIdx.x % side;
    T* const tile = reinterpret_cast<T*>(shared_memory());
    if constexpr (is_staged) {
      for (unsigned y = threadIdx.x / side; y < side; y += block_threads / side) {
        if (left + y < size.columns && top + x < size.rows) tile[y * padded + x] = in[(left + y) * pitch + top + x];
      }
      __syncthreads();
    }
    for (unsigned y = threadIdx.x / side; y < side; y += block_threads / side) {
      if (top + y < size.rows && left + x < size.columns)
        out[(top + y) * size.columns + left + x] = is_staged ? tile[x * padded + y] : in[(left + x) * pitch + top + y];
    }
  }
};

template <class T>
void run_on_gpu(const transpose_pass<T>& /*pass*/, cuda_chunk chunk, view<const T> in, view<T> out) {
  const std::size_t tiles = divide_up(chunk.size(), transposed_tile) * divide_up(out.columns(), transposed_tile);
  if (tiles == 0) return;
  const transpose_kernel<T> kernel{in.data(), in.pitch(), out.data(), {chunk.size(), out.columns()}};
  cuda_lane::of(chunk).health().check(
      launch_kernel(kernel, {static_cast<unsigned>(tiles), block_threads, kernel.shared_bytes}, {chunk.stream()}),
      "a transpose");
}
#endif

}  // namespace detail

/// out(i, j) = in(j, i). A device holds only its rows of `out` and those columns of `in`.
template <class In, class T, class Compiler = detail::this_compiler>
node transpose(graph& tasks, const buffer<In>& in, const buffer<T>& out) {
  static_assert(std::is_same_v<std::remove_const_t<In>, T>, "transpose needs buffers of one type");
  if (out.rows() != in.columns() || out.columns() != in.rows()) {
    detail::fail_algorithm(
        "transpose", "the input is " + detail::shape_text(in) + ", so the output cannot be " + detail::shape_text(out));
  }
  detail::require_distinct("transpose", "the input and the output", in, out);
  return detail::add_pass<Compiler>(tasks, "transpose", {out.rows()}, read(in, transposed), overwrite(out),
                                    detail::transpose_pass<T>{});
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
