#pragma once

#include <yoke/backend/emulated.hpp>
#include <yoke/backend/host.hpp>
#include <yoke/runtime/engine.hpp>
#include <yoke/runtime/entry_points.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

// A program that defines YOKE_SEPARATE_RUNTIME includes this in exactly one file. Any other needs not include it.
// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke::detail {

YOKE_DETAIL_ENTRY_POINT std::shared_ptr<engine> make_engine(std::optional<std::vector<device_recipe>> recipes,
                                                            strategy_maker policy) {
  return std::make_shared<engine>(std::move(recipes), std::move(policy));
}

YOKE_DETAIL_ENTRY_POINT report run_graph(engine& runner, graph_state& graph, const run_request& request) {
  return request.ranks ? request.ranks->run(graph, request) : runner.run(graph, request);
}

YOKE_DETAIL_ENTRY_POINT std::vector<device_facts> describe_devices(engine& runner) { return runner.crews().facts(); }

YOKE_DETAIL_ENTRY_POINT std::size_t count_usable_cores() { return usable_cores(); }

YOKE_DETAIL_ENTRY_POINT device_recipe host_recipe(std::size_t threads) {
  const std::string name = host_name(threads);
  return {device_kind::host, name,
          [=](completion_sink& sink) { return std::make_unique<host_backend>(sink, name, threads); }};
}

YOKE_DETAIL_ENTRY_POINT device_recipe emulated_recipe(const std::string& name, double slowdown,
                                                      std::size_t memory_bytes, double link_gb_s) {
  return {device_kind::emulated, name, [=](completion_sink& sink) {
            return std::make_unique<emulated_backend>(sink, name, slowdown, memory_bytes, link_gb_s);
          }};
}

}  // namespace yoke::detail
// NOLINTEND(misc-definitions-in-headers)
