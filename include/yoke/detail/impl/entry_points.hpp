#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/backend/emulated/backend.hpp>
#include <yoke/detail/backend/host/backend.hpp>
#include <yoke/detail/runtime/device_list.hpp>
#include <yoke/detail/runtime/engine.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/rank_group.hpp>
#include <yoke/detail/util/printable.hpp>

#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace yoke::detail {

YOKE_DETAIL_IMPL std::shared_ptr<engine> make_engine(std::optional<std::vector<device_descriptor>> descriptors,
                                                     strategy_maker policy) {
  return std::make_shared<engine>(std::move(descriptors), std::move(policy));
}

YOKE_DETAIL_IMPL report run_graph(engine& runner, graph_state& graph, const run_request& request) {
  return request.ranks ? request.ranks->run(graph, request) : runner.run(graph, request);
}

YOKE_DETAIL_IMPL std::vector<device_info> describe_devices(engine& runner) { return runner.contexts().info(); }

YOKE_DETAIL_IMPL void set_attached(engine& runner, const std::shared_ptr<observer>& watcher, bool attached) {
  runner.set_attached(watcher, attached);
}

YOKE_DETAIL_IMPL std::unique_ptr<run_watch> watch_run(engine& runner, const run_request& request,
                                                      std::function<report()> so_far) {
  return runner.watch(request, std::move(so_far));
}

YOKE_DETAIL_IMPL std::optional<std::vector<device_descriptor>> descriptors_from_environment() {
  const char* const text = std::getenv("YOKE_DEVICES");  // NOLINT(concurrency-mt-unsafe): yoke never sets any
  if (text == nullptr || std::string_view(text).find_first_not_of(" \t") == std::string_view::npos) return std::nullopt;
  return device_list::parse("YOKE_DEVICES", text);
}

YOKE_DETAIL_IMPL std::size_t count_usable_cores() { return usable_cores(); }

YOKE_DETAIL_IMPL device_descriptor describe_host(std::size_t threads) {
  const std::string name = host_name(threads);
  return {device_kind::host, name,
          [=](completion_sink& sink) { return std::make_unique<host_backend>(sink, name, threads); }};
}

YOKE_DETAIL_IMPL device_descriptor describe_emulated(double slowdown, std::size_t memory_bytes, double link_gb_s) {
  const std::string name = "emulated 1/" + number_text(slowdown);
  return {device_kind::emulated, name, [=](completion_sink& sink) {
            return std::make_unique<emulated_backend>(sink, name, slowdown, memory_bytes, link_gb_s);
          }};
}

}  // namespace yoke::detail
// NOLINTEND(misc-definitions-in-headers)
