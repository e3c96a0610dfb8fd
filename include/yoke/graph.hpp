#pragma once

#include <yoke/access.hpp>
#include <yoke/launch/compiler.hpp>
#include <yoke/launch/make_task.hpp>
#include <yoke/node.hpp>
#include <yoke/runtime/graph_state.hpp>
#include <yoke/runtime/inner_graph.hpp>
#include <yoke/scalar.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace yoke {

/// Tasks and what they touch. Each function takes the task's accesses and then its body, which gets one argument for
/// each access. Conflicting accesses take effect in the order they were added; everything else may overlap.
class graph {
 public:
  graph() = default;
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
  template <class... Arguments>
  node for_chunks(std::string name, std::size_t n, Arguments... arguments) {
    return add(detail::make_chunked{detail::split_task(std::move(name), {n, 1})}, std::move(arguments)...);
  }

  /// body(chunk, arguments...) once, on the device where it ends soonest.
  template <class... Arguments>
  node task(std::string name, Arguments... arguments) {
    return add(detail::make_chunked{detail::unsplit_task(std::move(name))}, std::move(arguments)...);
  }

  /// body(arguments...) once, on the host.
  template <class... Arguments>
  node host_task(std::string name, Arguments... arguments) {
    return add(detail::make_host_task{detail::unsplit_task(std::move(name))}, std::move(arguments)...);
  }

  /// Adds the tasks that `inner` has now, as if they had been added here, and returns one node for all of them.
  node compose(std::string name, const graph& inner) { return add_inner(inner, {std::move(name), std::nullopt, {}}); }

  /// The same, but they are skipped when `flag` is false. They start together, once all that any of them needs has
  /// ended.
  node when(std::string name, const scalar<bool>& flag, const graph& inner) {
    return repeat_while(std::move(name), flag, 1, inner);
  }

  /// Runs them `passes` times in each epoch, one pass after another.
  node repeat(std::string name, std::size_t passes, const graph& inner) {
    return add_inner(inner, {std::move(name), passes, {}});
  }

  /// The same, for as long as `flag` is true before a pass.
  node repeat_while(std::string name, const scalar<bool>& flag, std::size_t most_passes, const graph& inner) {
    return add_inner(inner, {std::move(name), most_passes, detail::handles::state(flag)});
  }

  /// How many epochs of this graph have finished, over all its runs. If a task reads it, each pass as an inner graph
  /// counts too.
  [[nodiscard]] scalar<const std::size_t> epoch() const {
    return detail::handles::make<scalar<const std::size_t>>(state_->epoch);
  }

 private:
  friend struct detail::handles;

  template <class Make, class... Arguments>
  node add(Make make, Arguments... arguments) {
    auto preparations = detail::preparations_of(arguments...);
    const range added = state_->add(detail::with_body_first(std::move(make), std::move(arguments)...), nullptr,
                                    std::move(preparations));
    return detail::handles::make<node>(state_, added);
  }

  node add_inner(const graph& inner, const detail::inner_rules& rules) {
    return detail::handles::make<node>(state_, detail::add_inner_graph(*state_, *inner.state_, rules));
  }

  template <class Compiler, bool Grid, class T, class Op, class... Arguments>
  scalar<T> add_reduce(std::string name, shape size, T init, Op op, Arguments... arguments) {
    const scalar<T> result(init);
    detail::make_reduce<Compiler, Grid, T, Op> make{detail::split_task(std::move(name), size), init, std::move(op),
                                                    result};
    auto preparations = detail::preparations_of(arguments...);
    auto [compute, join] =
        detail::with_body_first<std::array<detail::task, 2>>(std::move(make), std::move(arguments)...);
    const range added = state_->add(std::move(compute), &join, std::move(preparations));
    return detail::handles::make<scalar<T>>(detail::handles::state(result), detail::handles::make<node>(state_, added));
  }

  std::shared_ptr<detail::graph_state> state_ = std::make_shared<detail::graph_state>();
};

}  // namespace yoke
