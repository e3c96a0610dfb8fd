#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/scan.hpp>

#ifdef __CUDACC__
#include <yoke/detail/algorithm/scan.cuh>
#endif

#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

namespace yoke {

/// out[i] = in[0] op ... op in[i], in the input's type, or the output's if that is wider. `op` is associative and need
/// not commute. `out` may be `in`.
template <class In, class Out, class Op = std::plus<>, class Compiler = detail::this_compiler>
node inclusive_scan(graph& tasks, const buffer<In>& in, const buffer<Out>& out, Op op = {}) {
  const std::optional<std::remove_const_t<In>> no_init;
  return detail::add_scan<Compiler, detail::scan_kind::inclusive>(tasks, in, out, no_init, std::move(op));
}

/// out[i] = init op in[0] op ... op in[i], in the type of `init`, or the output's if that is wider.
template <class In, class Out, class Op, class T, class Compiler = detail::this_compiler>
node inclusive_scan(graph& tasks, const buffer<In>& in, const buffer<Out>& out, Op op, T init) {
  return detail::add_scan<Compiler, detail::scan_kind::inclusive, T>(tasks, in, out, init, std::move(op));
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
