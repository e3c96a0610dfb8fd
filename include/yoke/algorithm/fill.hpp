#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/passes.hpp>

#ifdef __CUDACC__
#include <thrust/fill.h>
#endif

#include <algorithm>
#include <type_traits>

namespace yoke {
namespace detail {

template <class T>
struct fill_pass {
  T value;

  void operator()(host_chunk /*chunk*/, view<T> out) const { std::fill(out.begin(), out.end(), value); }
};

#ifdef __CUDACC__
template <class T>
void run_on_gpu(const fill_pass<T>& pass, cuda_chunk chunk, view<T> out) {
  thrust::fill(thrust_policy(chunk), out.begin(), out.end(), pass.value);
}
#endif

}  // namespace detail

/// Sets every element to `value`.
template <class T, class Compiler = detail::this_compiler>
node fill(graph& tasks, const buffer<T>& out, const std::type_identity_t<T>& value) {
  return detail::add_pass<Compiler>(tasks, "fill", {out.rows()}, overwrite(out), detail::fill_pass<T>{value});
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
