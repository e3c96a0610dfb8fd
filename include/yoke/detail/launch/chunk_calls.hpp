#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/launch/binders.hpp>
#include <yoke/detail/launch/row_check.hpp>

#include <type_traits>

// The launchers of bodies that take a whole range at once.
namespace yoke::detail {

/// Only a body with an `auto` chunk accepts this.
struct any_other_chunk : chunk_base {
  [[nodiscard]] CUstream_st* stream() const;
  [[nodiscard]] int ordinal() const;
};

template <class Body, class Chunk, class... Binders>
inline constexpr bool takes_chunk = std::is_invocable_v<const Body&, Chunk, typename Binders::argument...>;

template <class First, class Second, class Chunk, class... Binders>
inline constexpr bool takes_chunk<kernels<First, Second>, Chunk, Binders...> =
    takes_chunk<First, Chunk, Binders...> || takes_chunk<Second, Chunk, Binders...>;

template <class Chunk, class... Binders, class Body>
const Body& overload_for(const Body* body) {
  return *body;
}

template <class Chunk, class... Binders, class First, class Second>
const auto& overload_for(const kernels<First, Second>* both) {
  static_assert(takes_chunk<First, Chunk, Binders...> != takes_chunk<Second, Chunk, Binders...>,
                "kernels{f, g} needs one body that takes a host_chunk and one that takes a cuda_chunk");
  if constexpr (takes_chunk<First, Chunk, Binders...>) {
    return both->first;
  } else {
    return both->second;
  }
}

template <class Chunk, class Body, class... Binders>
void call_with_chunk(const task& job, const launch& item) {
  const declared_rows allowed(job, item);
  with_binders<Binders...>(item.bindings, [&](const Binders... binders) {
    overload_for<Chunk, Binders...> (&body_of<Body>(job))(Chunk(item), binders.get()...);
  });
}

template <class Body, class... Binders>
void call_with_views(const task& job, const launch& item) {
  const declared_rows allowed(job, item);
  with_binders<Binders...>(item.bindings, [&](const Binders... binders) { body_of<Body>(job)(binders.get()...); });
}

template <class Body, class... Binders>
void attach_chunk_launchers(task& job) {
  static_assert(!takes_chunk<Body, any_other_chunk, Binders...>,
                "name the chunk's type, host_chunk or cuda_chunk, not auto: it decides which devices run the body");
  static_assert(takes_chunk<Body, host_chunk, Binders...> || takes_chunk<Body, cuda_chunk, Binders...>,
                "the body must be callable as const (not mutable) with a host_chunk or cuda_chunk, then one argument "
                "per access");
  job.chunked = true;
  if constexpr (takes_chunk<Body, host_chunk, Binders...>) job.on_host = call_with_chunk<host_chunk, Body, Binders...>;
  if constexpr (takes_chunk<Body, cuda_chunk, Binders...>) job.on_cuda = call_with_chunk<cuda_chunk, Body, Binders...>;
}

}  // namespace yoke::detail
