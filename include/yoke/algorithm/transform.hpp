#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/functions.hpp>
#include <yoke/detail/algorithm/passes.hpp>

#ifdef __CUDACC__
#include <thrust/transform.h>
#endif

#include <algorithm>
#include <functional>
#include <utility>

namespace yoke {
namespace detail {

template <class Function>
struct transform_pass {
  Function function;

  template <class In, class Out>
  void operator()(host_chunk /*chunk*/, view<In> in, view<Out> out) const {
    local_body<Function> local = function;
    std::transform(in.begin(), in.end(), out.begin(), std::cref(local));
  }

  template <class A, class B, class Out>
  void operator()(host_chunk /*chunk*/, view<A> a, view<B> b, view<Out> out) const {
    local_body<Function> local = function;
    std::transform(a.begin(), a.end(), b.begin(), out.begin(), std::cref(local));
  }
};

#ifdef __CUDACC__
template <class Function, class In, class Out>
void run_on_gpu(const transform_pass<Function>& pass, cuda_chunk chunk, view<In> in, view<Out> out) {
  thrust::transform(thrust_policy(chunk), in.begin(), in.end(), out.begin(), pass.function);
}

template <class Function, class A, class B, class Out>
void run_on_gpu(const transform_pass<Function>& pass, cuda_chunk chunk, view<A> a, view<B> b, view<Out> out) {
  thrust::transform(thrust_policy(chunk), a.begin(), a.end(), b.begin(), out.begin(), pass.function);
}
#endif

}  // namespace detail

/// out[i] = function(in[i]). `out` may be `in`.
template <class In, class Out, class Function, class Compiler = detail::this_compiler>
node transform(graph& tasks, const buffer<In>& in, const buffer<Out>& out, Function function) {
  detail::require_one_shape("transform", in, out);
  auto marked = detail::mark<Compiler, Out, In>(std::move(function));
  return detail::add_pass<Compiler>(tasks, "transform", {in.rows()}, read(in), overwrite(out),
                                    detail::transform_pass<decltype(marked)>{std::move(marked)});
}

/// out[i] = function(a[i], b[i]). `out` may be `a` or `b`.
template <class A, class B, class Out, class Function, class Compiler = detail::this_compiler>
node transform(graph& tasks, const buffer<A>& a, const buffer<B>& b, const buffer<Out>& out, Function function) {
  detail::require_one_shape("transform", a, b);
  detail::require_one_shape("transform", a, out);
  auto marked = detail::mark<Compiler, Out, A, B>(std::move(function));
  return detail::add_pass<Compiler>(tasks, "transform", {a.rows()}, read(a), read(b), overwrite(out),
                                    detail::transform_pass<decltype(marked)>{std::move(marked)});
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
