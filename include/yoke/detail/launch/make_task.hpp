#pragma once

#include <yoke/access.hpp>
#include <yoke/config.hpp>
#include <yoke/detail/launch/chunk_calls.hpp>
#include <yoke/detail/launch/host_for_each.hpp>
#include <yoke/detail/launch/host_reduce.hpp>
#include <yoke/functional.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

// From the typed arguments of graph's functions to tasks with their types erased.
namespace yoke::detail {

template <class>
inline constexpr bool is_access = false;
template <class Binder>
inline constexpr bool is_access<typed_access<Binder>> = true;
template <class Binder>
inline constexpr bool is_access<prepared_access<Binder>> = true;

/// The tasks that must come before the one with these arguments.
template <class... Arguments>
std::vector<task> preparations_of(const Arguments&... arguments) {
  std::vector<task> all;
  [[maybe_unused]] const auto collect = [&](const auto& argument) {
    if constexpr (is_access<std::remove_cvref_t<decltype(argument)>> && requires { argument.preparation; })
      all.push_back(argument.preparation);
  };
  (collect(arguments), ...);
  return all;
}

/// Whether they are some accesses, and then one thing that is not.
template <class... Arguments>
inline constexpr bool ends_in_body = false;
template <class First, class... Rest>
inline constexpr bool ends_in_body<First, Rest...> = is_access<First> ? ends_in_body<Rest...> : sizeof...(Rest) == 0;

/// Turns (accesses..., body) into make(body, accesses...), where the types of both can be deduced.
/// Here and below, nothing is instantiated after a failed assertion, so that it is the compiler's only error.
template <class Made = task, class Make, class... Arguments>
Made with_body_first(Make make, Arguments... arguments) {
  static_assert(ends_in_body<Arguments...>,
                "a task takes its accesses, such as read(b) or update(b), and then one body");
  if constexpr (ends_in_body<Arguments...>) {
    constexpr std::size_t accesses = sizeof...(Arguments) - 1;
    std::tuple<Arguments&...> all(arguments...);
    return [&]<std::size_t... Positions>(std::index_sequence<Positions...>) {
      return make(std::move(std::get<accesses>(all)), std::move(std::get<Positions>(all))...);
    }(std::make_index_sequence<accesses>{});
  } else {
    return {};
  }
}

template <class Body, class... Binders>
task with_parts(task job, Body body, typed_access<Binders>... accesses) {
  job.body = std::make_shared<const Body>(std::move(body));
  job.accesses.reserve(sizeof...(accesses));
  (job.accesses.push_back(std::move(accesses.erased)), ...);
  return job;
}

YOKE_DETAIL_IMPL task split_task(std::string name, shape size);
YOKE_DETAIL_IMPL task unsplit_task(std::string name);

/// What a body returns for its position and its arguments.
template <bool Grid, class Body, class... Binders>
using index_result = typename std::conditional_t<  // NOLINT(modernize-type-traits): this is the chosen trait's type
    Grid, std::invoke_result<const Body&, std::size_t, std::size_t, typename Binders::argument...>,
    std::invoke_result<const Body&, std::size_t, typename Binders::argument...>>::type;

template <bool Grid, class Body, class... Binders>
constexpr bool require_index_body() {
  constexpr bool fits = requires { typename index_result<Grid, Body, Binders...>; };
  static_assert(fits,
                "the body must be callable as const (not mutable) with an index (a row and a column, for a shape), "
                "then one argument per access: view<const T> for read, view<T> for update and overwrite, "
                "accumulator<T> for accumulate, T for a scalar that is read");
  return fits;
}

template <class Compiler, bool Grid>
struct make_for_each {
  task job;

  template <class Body, class... Binders>
  task operator()(Body body, typed_access<Binders>... accesses) {
    if constexpr (require_index_body<Grid, Body, Binders...>()) {
      job.on_host = host_for_each<Grid, Body, Binders...>;
      Compiler::template attach_merges<Binders...>(job);
      Compiler::template attach_for_each<Grid, Body, Binders...>(job);
    }
    return with_parts(std::move(job), std::move(body), std::move(accesses)...);
  }
};

template <class From, class To>
concept converts_without_narrowing =
    requires(From from) { std::array<To, 1>{{from}}; } && std::is_convertible_v<From, To>;

template <class Result, class T, class Op>
constexpr bool require_reducible() {
  constexpr bool converts = std::is_convertible_v<Result, T>;
  constexpr bool is_exact = converts_without_narrowing<Result, T>;
  constexpr bool joins = std::is_invocable_r_v<T, const Op&, const T&, const T&>;
  static_assert(converts, "the body of a reduction must return a value of init's type");
  static_assert(!converts || is_exact,
                "the body's result would be narrowed to the type of init; write init in the result's type, as 0.0");
  static_assert(joins, "op must join two values of init's type");
  return is_exact && joins;
}

/// Completes `compute`, and the task that joins its leaves into `result`, which has its launchers.
YOKE_DETAIL_IMPL void complete_join(task& compute, task& join, std::shared_ptr<storage> result);

YOKE_DETAIL_IMPL void require_only_scalars(const task& job);

/// Makes two tasks: one computes the leaves, the other joins them into `result`.
template <class Compiler, bool Grid, class T, class Op>
struct make_reduce {
  task job;
  T init;
  Op op;
  scalar<T> result;

  template <class Body, class... Binders>
  std::array<task, 2> operator()(Body body, typed_access<Binders>... accesses) {
    task join;
    join.rounds_alike = std::is_integral_v<T> || is_one_operation<Op>;
    if constexpr (require_index_body<Grid, Body, Binders...>()) {
      if constexpr (require_reducible<index_result<Grid, Body, Binders...>, T, Op>()) {
        job.on_host = host_reduce<Grid, T, Op, Body, Binders...>;
        Compiler::template attach_merges<Binders...>(job);
        Compiler::template attach_reduce<Grid, T, Op, Body, Binders...>(job, join);
        join.on_host = join_leaves<T, Op, Body>;
      }
    }
    task compute = with_parts(std::move(job), reduction_body<T, Op, Body>{init, std::move(op), std::move(body)},
                              std::move(accesses)...);
    complete_join(compute, join, handles::state(result));
    return {std::move(compute), std::move(join)};
  }
};

template <class Compiler>
struct make_chunked {
  task job;

  template <class Body, class... Binders>
  task operator()(Body body, typed_access<Binders>... accesses) {
    attach_chunk_launchers<Body, Binders...>(job);
    Compiler::template attach_merges<Binders...>(job);
    return with_parts(std::move(job), std::move(body), std::move(accesses)...);
  }
};

template <class Compiler>
struct make_scalar_task {
  task job;

  template <class Body, class... Binders>
  task operator()(Body body, typed_access<Binders>... accesses) {
    constexpr bool fits = std::is_invocable_v<const Body&, typename Binders::argument...>;
    static_assert(fits, "a scalar task's body must be callable as const (not mutable) with one argument per access");
    job.host_only = job.is_replicable = true;
    if constexpr (fits) {
      job.on_host = call_with_views<Body, Binders...>;
      Compiler::template attach_scalar_task<Body, Binders...>(job);
    }
    task made = with_parts(std::move(job), std::move(body), std::move(accesses)...);
    require_only_scalars(made);
    return made;
  }
};

struct make_host_task {
  task job;

  template <class Body, class... Binders>
  task operator()(Body body, typed_access<Binders>... accesses) {
    constexpr bool fits = std::is_invocable_v<const Body&, typename Binders::argument...>;
    static_assert(fits, "a host task's body must be callable as const (not mutable) with one argument per access");
    job.host_only = job.chunked = true;
    if constexpr (fits) job.on_host = call_with_views<Body, Binders...>;
    return with_parts(std::move(job), std::move(body), std::move(accesses)...);
  }
};

}  // namespace yoke::detail

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/launch/make_task_impl.hpp>
#endif
