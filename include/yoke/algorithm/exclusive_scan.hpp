#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/scan.hpp>

#ifdef __CUDACC__
#include <yoke/detail/algorithm/scan.cuh>
#endif

#include <functional>
#include <utility>

namespace yoke {

/// out[i] = init op in[0] op ... op in[i - 1], in the type of `init`, or the output's if that is wider. `op` is
/// associative and need not commute. `out` may be `in`.
template <class In, class Out, class T, class Op = std::plus<>, class Compiler = detail::this_compiler>
node exclusive_scan(graph& tasks, const buffer<In>& in, const buffer<Out>& out, T init, Op op = {}) {
  return detail::add_scan<Compiler, detail::scan_kind::exclusive, T>(tasks, in, out, init, std::move(op));
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
