#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/runtime/graph_simulation.hpp>
#include <yoke/error.hpp>
#include <yoke/simulator.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke {

YOKE_DETAIL_IMPL std::shared_ptr<detail::graph_simulation> simulator::open(const simulated_host& host,
                                                                           const detail::strategy_maker& policy) {
  return std::make_shared<detail::graph_simulation>(host, policy);
}

YOKE_DETAIL_IMPL detail::graph_simulation& simulator::state() const {
  if (!state_) throw error("this simulator has been moved from");
  return *state_;
}

// NOLINTBEGIN(readability-make-member-function-const): the simulator learns, or changes
YOKE_DETAIL_IMPL void simulator::cost(const std::string& name, double seconds) {
  state().assumptions().set_cost(name, seconds);
}

YOKE_DETAIL_IMPL void simulator::passes(const std::string& name, std::size_t count) {
  state().assumptions().set_passes(name, count);
}

YOKE_DETAIL_IMPL report simulator::run(const graph& tasks, std::size_t epochs, std::stop_token stop) {
  return run_now(tasks, {detail::checked_epochs(epochs), nullptr, std::move(stop)});
}

YOKE_DETAIL_IMPL report simulator::run(const graph& tasks, std::size_t epochs, in_flight overlap,
                                       std::stop_token stop) {
  return run_now(tasks, {detail::checked_epochs(epochs), nullptr, std::move(stop), overlap.epochs()});
}
// NOLINTEND(readability-make-member-function-const)

YOKE_DETAIL_IMPL report simulator::run_now(const graph& tasks, const detail::run_request& request) const {
  return state().run(*detail::handles::state(tasks), request);
}

YOKE_DETAIL_IMPL void detail::add_timer_noise(simulator& host, double deviation, std::uint64_t seed) {
  handles::state(host)->set_noise({deviation, seed});
}

YOKE_DETAIL_IMPL double detail::planning_seconds(const simulator& host) {
  return handles::state(host)->planning_seconds();
}

YOKE_DETAIL_IMPL void detail::change_speed(simulator& host, std::size_t device, double speed) {
  handles::state(host)->set_speed(device, speed);
}

}  // namespace yoke
// NOLINTEND(misc-definitions-in-headers)
