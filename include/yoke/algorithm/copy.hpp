#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/functions.hpp>
#include <yoke/detail/algorithm/passes.hpp>

#ifdef __CUDACC__
#include <thrust/transform.h>
#endif

#include <algorithm>
#include <type_traits>

namespace yoke {
namespace detail {

template <class In, class Out>
struct copy_pass {
  void operator()(host_chunk /*chunk*/, view<const In> in, view<Out> out) const {
    std::copy(in.begin(), in.end(), out.begin());
  }
};

#ifdef __CUDACC__
/// Between equal types, the thrust::copy of CUDA 12 waits for the stream.
template <class In, class Out>
void run_on_gpu(const copy_pass<In, Out>& /*pass*/, cuda_chunk chunk, view<const In> in, view<Out> out) {
  thrust::transform(thrust_policy(chunk), in.begin(), in.end(), out.begin(), portable_identity{});
}
#endif

}  // namespace detail

/// Copies every element to another buffer of the same shape.
template <class In, class Out, class Compiler = detail::this_compiler>
node copy(graph& tasks, const buffer<In>& in, const buffer<Out>& out) {
  static_assert(std::is_convertible_v<const In&, Out>, "the input's elements must convert to the output's");
  detail::require_one_shape("copy", in, out);
  detail::require_distinct("copy", "the input and the output", in, out);
  return detail::add_pass<Compiler>(tasks, "copy", {in.rows()}, read(in), overwrite(out),
                                    detail::copy_pass<std::remove_const_t<In>, Out>{});
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
