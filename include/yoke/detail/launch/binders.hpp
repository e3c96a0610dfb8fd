#pragma once

#include <yoke/accumulator.hpp>
#include <yoke/config.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/binding.hpp>
#include <yoke/view.hpp>

#include <cstddef>
#include <span>
#include <utility>

// A binder turns a binding into a body's argument in two steps: it is built on the host, travels to the device as a
// kernel parameter, and get() is called where the body runs.
namespace yoke::detail {

template <class T, bool MayWrap>
struct view_binder {
  using argument = view<T>;
  binding bound;

  explicit view_binder(const binding& from) : bound(from) {}
  [[nodiscard]] YOKE_HD argument get() const { return {bound, MayWrap}; }
};

template <class T>
struct column_binder {
  using argument = view<T>;
  binding bound;

  explicit column_binder(const binding& from) : bound(from) {}
  [[nodiscard]] YOKE_HD argument get() const { return {bound, bound.pitch, bound.first_column}; }
};

template <class T, bool MayWrap, accumulation Kind = accumulation::sum>
struct sum_binder {
  using argument = accumulator<T>;
  binding bound;

  explicit sum_binder(const binding& from) : bound(from) {}
  [[nodiscard]] YOKE_HD argument get() const { return argument(view<T>(bound, MayWrap), Kind); }
};

template <class T>
struct value_binder {
  using argument = T;
  T value;

  explicit value_binder(const binding& from) : value(*reinterpret_cast<const T*>(from.data)) {}
  [[nodiscard]] YOKE_HD argument get() const { return value; }
};

/// What read(), update() and the others return: an access that remembers its binder.
template <class Binder>
struct typed_access {
  access erased;
};

/// An access to a hidden buffer, with the task that fills it first.
template <class Binder>
struct prepared_access : typed_access<Binder> {
  task preparation;
};

template <class... Binders, class Call, std::size_t... Positions>
void with_binders_at(std::span<const binding> bindings, Call&& call, std::index_sequence<Positions...> /*each*/) {
  static_cast<void>(bindings);  // Unused when the task has no accesses.
  std::forward<Call>(call)(Binders(bindings[Positions])...);
}

/// Calls `call` with a binder for each of the first bindings.
template <class... Binders, class Call>
void with_binders(std::span<const binding> bindings, Call&& call) {
  with_binders_at<Binders...>(bindings, std::forward<Call>(call), std::index_sequence_for<Binders...>{});
}

template <class Body>
const Body& body_of(const task& job) {
  return *static_cast<const Body*>(job.body.get());
}

}  // namespace yoke::detail
