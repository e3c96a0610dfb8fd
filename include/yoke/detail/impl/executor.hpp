#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/runtime/background_run.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/rank_group.hpp>
#include <yoke/error.hpp>
#include <yoke/executor.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke {

YOKE_DETAIL_IMPL executor::executor()
    : state_(detail::make_engine(
          std::nullopt, [](std::size_t count) { return detail::make_strategy(policies::adaptive{}, count); })) {}

// NOLINTBEGIN(readability-make-member-function-const): the executor learns, or changes
YOKE_DETAIL_IMPL report executor::run(const graph& tasks, std::size_t epochs, std::stop_token stop) {
  return run_now(tasks, {detail::checked_epochs(epochs), nullptr, std::move(stop)});
}

YOKE_DETAIL_IMPL run_handle executor::run_async(const graph& tasks, std::size_t epochs, std::stop_token stop) {
  return run_later(tasks, {detail::checked_epochs(epochs), nullptr, std::move(stop)});
}

YOKE_DETAIL_IMPL report executor::run(const graph& tasks, std::size_t epochs, in_flight overlap, std::stop_token stop) {
  return run_now(tasks, {detail::checked_epochs(epochs), nullptr, std::move(stop), overlap.epochs()});
}

YOKE_DETAIL_IMPL run_handle executor::run_async(const graph& tasks, std::size_t epochs, in_flight overlap,
                                                std::stop_token stop) {
  return run_later(tasks, {detail::checked_epochs(epochs), nullptr, std::move(stop), overlap.epochs()});
}

YOKE_DETAIL_IMPL report executor::run_while(const graph& tasks, const scalar<bool>& more, in_flight overlap,
                                            std::stop_token stop) {
  return run_now(tasks, {std::nullopt, nullptr, std::move(stop), overlap.epochs(), detail::handles::state(more)});
}

YOKE_DETAIL_IMPL run_handle executor::run_while_async(const graph& tasks, const scalar<bool>& more, in_flight overlap,
                                                      std::stop_token stop) {
  return run_later(tasks, {std::nullopt, nullptr, std::move(stop), overlap.epochs(), detail::handles::state(more)});
}

YOKE_DETAIL_IMPL void executor::attach(const std::shared_ptr<observer>& watcher) {
  if (!watcher) throw error("attach needs an observer, not a null pointer");
  detail::set_attached(*detail::engine_of(*this), watcher, true);
}

YOKE_DETAIL_IMPL void executor::detach(const std::shared_ptr<observer>& watcher) {
  detail::set_attached(*detail::engine_of(*this), watcher, false);
}
// NOLINTEND(readability-make-member-function-const)

YOKE_DETAIL_IMPL std::shared_ptr<detail::engine> executor::make_engine(const std::vector<device>& devices,
                                                                       detail::strategy_maker policy) {
  if (devices.empty()) throw error("an executor needs at least one device; cuda_devices() is empty without a GPU");
  static_cast<void>(policy(devices.size()));  // A bad policy is reported here, not at a run.
  std::vector<detail::device_descriptor> descriptors;
  descriptors.reserve(devices.size());
  for (const device& each : devices) descriptors.push_back(detail::handles::state(each));
  return detail::make_engine(std::move(descriptors), std::move(policy));
}

YOKE_DETAIL_IMPL void executor::address(detail::run_request& request) const {
  if (take_turn_) request.turn = take_turn_();
  if (!ranks_ || request.from_a_body) return;  // The other ranks know nothing of a body's own runs.
  if (request.flag) throw error("run_while does not work across ranks; use run_until");
  request.in_flight = 1;  // The ranks exchange their rows between the stages of each epoch.
  request.ranks = ranks_;
  request.ticket = ranks_->take_ticket();
}

YOKE_DETAIL_IMPL report executor::run_now(const graph& tasks, detail::run_request request) const {
  address(request);
  // Shares of its own, since exit() in a body destroys a static executor or graph while the run is using it.
  const std::shared_ptr<detail::engine> runner = detail::engine_of(*this);
  const std::shared_ptr<detail::graph_state> state = detail::handles::state(tasks);
  return detail::run_graph(*runner, *state, request);
}

YOKE_DETAIL_IMPL run_handle executor::run_later(const graph& tasks, detail::run_request request) const {
  address(request);
  return detail::handles::make<run_handle>(std::make_unique<detail::background_run>(
      detail::engine_of(*this), detail::handles::state(tasks), std::move(request)));
}

}  // namespace yoke
// NOLINTEND(misc-definitions-in-headers)
