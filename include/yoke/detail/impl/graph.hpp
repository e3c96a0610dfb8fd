#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/graph/inner_graph.hpp>
#include <yoke/graph.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke {

YOKE_DETAIL_IMPL graph::graph() : state_(std::make_shared<detail::graph_state>()) {}

YOKE_DETAIL_IMPL node graph::compose(std::string name, const graph& inner) {
  return add_inner(inner, {std::move(name), std::nullopt, {}});
}

YOKE_DETAIL_IMPL node graph::when(std::string name, const scalar<bool>& flag, const graph& inner) {
  return repeat_while(std::move(name), flag, 1, inner);
}

YOKE_DETAIL_IMPL node graph::repeat(std::string name, std::size_t passes, const graph& inner) {
  return add_inner(inner, {std::move(name), passes, {}});
}

YOKE_DETAIL_IMPL node graph::repeat_while(std::string name, const scalar<bool>& flag, std::size_t most_passes,
                                          const graph& inner) {
  return add_inner(inner, {std::move(name), most_passes, detail::handles::state(flag)});
}

YOKE_DETAIL_IMPL scalar<const std::size_t> graph::epoch() const {
  return detail::handles::make<scalar<const std::size_t>>(state_->epoch);
}

YOKE_DETAIL_IMPL node graph::add_task(detail::task job, detail::task* join, std::vector<detail::task> preparations) {
  return detail::handles::make<node>(state_, state_->add(std::move(job), join, std::move(preparations)));
}

YOKE_DETAIL_IMPL node graph::add_inner(const graph& inner, const detail::inner_rules& rules) {
  return detail::handles::make<node>(state_, detail::add_inner_graph(*state_, *inner.state_, rules));
}

}  // namespace yoke
// NOLINTEND(misc-definitions-in-headers)
