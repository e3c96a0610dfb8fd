#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/elements.hpp>
#include <yoke/detail/algorithm/functions.hpp>
#include <yoke/detail/algorithm/widening.hpp>
#include <yoke/graph.hpp>

#include <concepts>
#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>

namespace yoke {
namespace detail {

template <class Function>
struct transformed_element {
  Function function;

  template <class... In>
  YOKE_HD auto operator()(std::size_t i, view<In>... in) const {
    return function(in[i]...);
  }
};

template <class T>
struct product_in {
  template <class A, class B>
  YOKE_HD T operator()(const A& a, const B& b) const {
    return static_cast<T>(a) * static_cast<T>(b);
  }
};

/// Signed products would overflow before they reached a wider sum. Others wrap or round, as the standard's do.
template <class A, class B, class T>
auto multiplication_for() {
  using product = std::invoke_result_t<std::multiplies<>, const A&, const B&>;
  if constexpr (std::signed_integral<product> && more_digits<T, product>) {
    return product_in<T>{};
  } else {
    return std::multiplies<>{};
  }
}

/// Through graph::reduce and not CUB, whose order of joining would make the result depend on the split.
template <class Compiler, class T, class Op, class Function, class First, class... Others>
scalar<T> add_transform_reduce(graph& tasks, T init, Op op, Function function, const buffer<First>& first,
                               const buffer<Others>&... others) {
  (require_one_shape("transform_reduce", first, others), ...);
  auto marked = mark_as_it_is<Compiler, First, Others...>(std::move(function));
  return tasks.reduce("transform_reduce", element_count(first), init, std::move(op), read_elements(first),
                      read_elements(others)..., transformed_element<decltype(marked)>{std::move(marked)});
}

}  // namespace detail

/// Joins `init` and every function(in[i]) with `op`, as graph::reduce does.
template <class In, class T, class Op, class Function, class Compiler = detail::this_compiler>
scalar<T> transform_reduce(graph& tasks, const buffer<In>& in, T init, Op op, Function function) {
  return detail::add_transform_reduce<Compiler>(tasks, init, std::move(op), std::move(function), in);
}

/// The same for function(a[i], b[i]).
template <class A, class B, class T, class Op, class Function, class Compiler = detail::this_compiler>
scalar<T> transform_reduce(graph& tasks, const buffer<A>& a, const buffer<B>& b, T init, Op op, Function function) {
  return detail::add_transform_reduce<Compiler>(tasks, init, std::move(op), std::move(function), a, b);
}

/// `init` plus the dot product, in which signed integers are multiplied in the type of `init` if that is wider.
template <class A, class B, class T, class Compiler = detail::this_compiler>
scalar<T> transform_reduce(graph& tasks, const buffer<A>& a, const buffer<B>& b, T init) {
  return detail::add_transform_reduce<Compiler>(tasks, init, std::plus<>{}, detail::multiplication_for<A, B, T>(), a,
                                                b);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
