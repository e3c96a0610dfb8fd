#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/access.hpp>
#include <yoke/detail/launch/compiler.hpp>
#include <yoke/detail/launch/make_task.hpp>
#include <yoke/detail/util/handles.hpp>
#include <yoke/node.hpp>
#include <yoke/scalar.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace yoke {
namespace detail {
struct inner_rules;
}  // namespace detail

/// Tasks and what they touch. Each function takes the task's accesses and then its body, which gets one argument for
/// each access. Conflicting accesses take effect in the order they were added; everything else may overlap.
class graph {
 public:
  graph();
  graph(graph&& other) noexcept : graph() { state_.swap(other.state_); }
  graph& operator=(graph&& other) noexcept {
    state_.swap(other.state_);
    return *this;
  }
  ~graph() = default;

  /// body(i, arguments...) for each i below n.
  template <class... Arguments, class Compiler = detail::this_compiler>
  node for_each(std::string name, std::size_t n, Arguments... arguments) {
    return add(detail::make_for_each<Compiler, false>{detail::split_task(std::move(name), {n, 1})},
               std::move(arguments)...);
  }

  /// body(row, column, arguments...), split by rows.
  template <class... Arguments, class Compiler = detail::this_compiler>
  node for_each(std::string name, shape size, Arguments... arguments) {
    return add(detail::make_for_each<Compiler, true>{detail::split_task(std::move(name), size)},
               std::move(arguments)...);
  }

  /// body(i, j, k, arguments...) for three extents in braces, split along the first.
  template <std::size_t Rank, class... Arguments, class Compiler = detail::this_compiler>
    requires(Rank == 3)
  node for_each(std::string name, const std::size_t (&extents)[Rank],  // NOLINT(modernize-avoid-c-arrays)
                Arguments... arguments) {
    using make = detail::make_for_each<Compiler, true>;
    return add(
        detail::make_volume<make>{
            make{detail::split_task(std::move(name), detail::volume_shape(extents[0], extents[1], extents[2]))},
            extents[2]},
        std::move(arguments)...);
  }

  /// Joins `init` and every body(i, arguments...) with `op`, in an order that no split or device changes.
  template <class T, class Op, class... Arguments, class Compiler = detail::this_compiler>
  scalar<T> reduce(std::string name, std::size_t n, T init, Op op, Arguments... arguments) {
    return add_reduce<Compiler, false>(std::move(name), {n, 1}, init, detail::portable(std::move(op)),
                                       std::move(arguments)...);
  }

  template <class T, class Op, class... Arguments, class Compiler = detail::this_compiler>
  scalar<T> reduce(std::string name, shape size, T init, Op op, Arguments... arguments) {
    return add_reduce<Compiler, true>(std::move(name), size, init, detail::portable(std::move(op)),
                                      std::move(arguments)...);
  }

  /// body(chunk, arguments...) for chunks that cover the indices below n. The chunk's type decides where it may run.
  template <class... Arguments, class Compiler = detail::this_compiler>
  node for_chunks(std::string name, std::size_t n, Arguments... arguments) {
    return add(detail::make_chunked<Compiler>{detail::split_task(std::move(name), {n, 1})}, std::move(arguments)...);
  }

  /// body(chunk, arguments...) once, on the device where it ends soonest.
  template <class... Arguments, class Compiler = detail::this_compiler>
  node task(std::string name, Arguments... arguments) {
    return add(detail::make_chunked<Compiler>{detail::unsplit_task(std::move(name))}, std::move(arguments)...);
  }

  /// body(arguments...) once, on the host.
  template <class... Arguments>
  node host_task(std::string name, Arguments... arguments) {
    return add(detail::make_host_task{detail::unsplit_task(std::move(name))}, std::move(arguments)...);
  }

  /// body(arguments...) once, on scalars alone. It is YOKE_HD and has no side effects, since it may run on every GPU
  /// that needs its results, so that they never visit the host.
  template <class... Arguments, class Compiler = detail::this_compiler>
  node scalar_task(std::string name, Arguments... arguments) {
    return add(detail::make_scalar_task<Compiler>{detail::unsplit_task(std::move(name))}, std::move(arguments)...);
  }

  /// Adds the tasks that `inner` has now, as if they had been added here, and returns one node for all of them.
  node compose(std::string name, const graph& inner);

  /// The same, but they are skipped when `flag` is false. They start together, once all that any of them needs has
  /// ended.
  node when(std::string name, const scalar<bool>& flag, const graph& inner);

  /// Runs them `passes` times in each epoch, one pass after another.
  node repeat(std::string name, std::size_t passes, const graph& inner);

  /// The same, for as long as `flag` is true before a pass.
  node repeat_while(std::string name, const scalar<bool>& flag, std::size_t most_passes, const graph& inner);

  /// How many epochs of this graph have finished, over all its runs. If a task reads it, each pass as an inner graph
  /// counts too.
  [[nodiscard]] scalar<const std::size_t> epoch() const;

 private:
  friend struct detail::handles;

  template <class Make, class... Arguments>
  node add(Make make, Arguments... arguments) {
    auto preparations = detail::preparations_of(arguments...);
    return add_task(detail::with_body_first(std::move(make), std::move(arguments)...), nullptr,
                    std::move(preparations));
  }

  node add_task(detail::task job, detail::task* join, std::vector<detail::task> preparations);
  node add_inner(const graph& inner, const detail::inner_rules& rules);

  template <class Compiler, bool Grid, class T, class Op, class... Arguments>
  scalar<T> add_reduce(std::string name, shape size, T init, Op op, Arguments... arguments) {
    const scalar<T> result(init);
    detail::make_reduce<Compiler, Grid, T, Op> make{detail::split_task(std::move(name), size), init, std::move(op),
                                                    result};
    auto preparations = detail::preparations_of(arguments...);
    auto [compute, join] =
        detail::with_body_first<std::array<detail::task, 2>>(std::move(make), std::move(arguments)...);
    return detail::handles::make<scalar<T>>(detail::handles::state(result),
                                            add_task(std::move(compute), &join, std::move(preparations)));
  }

  std::shared_ptr<detail::graph_state> state_;
};

}  // namespace yoke

#ifndef YOKE_SEPARATE_RUNTIME
#include <yoke/detail/impl/graph.hpp>
#endif

#include <yoke/detail/util/restore_macros.hpp>
