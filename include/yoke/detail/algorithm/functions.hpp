#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/launch/compiler.hpp>

#ifdef __CUDACC__
#include <cuda/std/functional>
#endif

#include <functional>
#include <type_traits>
#include <utility>

// The users' functions, made fit for every device.
namespace yoke::detail {

/// Thrust silences nvcc's complaint about a host-only function, and would emit an empty kernel. From here it is heard.
template <class Result, class Function>
struct marked_function {
  Function function;

  template <class... Arguments>
  YOKE_HD Result operator()(const Arguments&... arguments) const {
    return static_cast<Result>(function(arguments...));
  }
};

template <class Compiler, class Function>
Function stand_in(Compiler /*by*/, Function function) {
  return function;
}

#ifdef __CUDACC__
// The standard's functors are host functions.
#define YOKE_DETAIL_STAND_IN(name)                                                 \
  template <class T>                                                               \
  ::cuda::std::name<T> stand_in(cuda_compiler /*by*/, std::name<T> /*standard*/) { \
    return {};                                                                     \
  }

YOKE_DETAIL_STAND_IN(plus)
YOKE_DETAIL_STAND_IN(minus)
YOKE_DETAIL_STAND_IN(multiplies)
YOKE_DETAIL_STAND_IN(divides)
YOKE_DETAIL_STAND_IN(modulus)
YOKE_DETAIL_STAND_IN(negate)
YOKE_DETAIL_STAND_IN(equal_to)
YOKE_DETAIL_STAND_IN(not_equal_to)
YOKE_DETAIL_STAND_IN(less)
YOKE_DETAIL_STAND_IN(less_equal)
YOKE_DETAIL_STAND_IN(greater)
YOKE_DETAIL_STAND_IN(greater_equal)
YOKE_DETAIL_STAND_IN(logical_and)
YOKE_DETAIL_STAND_IN(logical_or)
YOKE_DETAIL_STAND_IN(logical_not)
YOKE_DETAIL_STAND_IN(bit_and)
YOKE_DETAIL_STAND_IN(bit_or)
YOKE_DETAIL_STAND_IN(bit_xor)
YOKE_DETAIL_STAND_IN(bit_not)
#undef YOKE_DETAIL_STAND_IN

struct portable_identity {
  template <class T>
  YOKE_HD T operator()(const T& value) const {
    return value;
  }
};

inline portable_identity stand_in(cuda_compiler /*by*/, std::identity /*standard*/) { return {}; }
#endif

/// `function` as a Result(Arguments...) that runs wherever the compiler can put it.
template <class Compiler, class Result, class... Arguments, class Function>
auto mark(Function function) {
  static_assert(std::is_invocable_r_v<Result, const Function&, const Arguments&...>,
                "the algorithm's function must be callable as const with the buffers' elements, and its result must "
                "convert to the output's elements (for a predicate or a comparison, to bool)");
  auto portable = stand_in(Compiler{}, std::move(function));
  return marked_function<Result, decltype(portable)>{std::move(portable)};
}

/// The same, keeping the function's own result type.
template <class Compiler, class... Arguments, class Function>
auto mark_as_it_is(Function function) {
  static_assert(std::is_invocable_v<const Function&, const Arguments&...>,
                "the algorithm's function must be callable as const with the buffers' elements");
  using result = std::remove_cvref_t<std::invoke_result_t<const Function&, const Arguments&...>>;
  return mark<Compiler, result, Arguments...>(std::move(function));
}

}  // namespace yoke::detail
