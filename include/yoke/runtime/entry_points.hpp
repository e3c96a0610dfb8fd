#pragma once

#include <yoke/backend/registry.hpp>
#include <yoke/dispatch/strategy.hpp>
#include <yoke/observe/run_watch.hpp>
#include <yoke/observer.hpp>
#include <yoke/report.hpp>
#include <yoke/runtime/graph_state.hpp>
#include <yoke/runtime/rank_group.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#ifdef YOKE_SEPARATE_RUNTIME
#define YOKE_DETAIL_ENTRY_POINT
#else
#define YOKE_DETAIL_ENTRY_POINT inline
#endif

// All that the public classes call in the runtime, which <yoke/runtime.hpp> defines. It is slow to compile, so a
// program may do that in one file only.
namespace yoke::detail {

class engine;

using strategy_maker = std::function<strategy(std::size_t devices)>;

struct run_request {
  std::optional<std::size_t> epochs;  ///< Without a number, `done` alone decides.
  std::function<bool()> done;
  std::stop_token stop;
  bool from_a_body = body_owner != nullptr;  ///< So an epoch in progress may be waiting for it.
  std::function<void()> on_start = nullptr;  ///< Called once the run has its graph and its buffers.

  std::shared_ptr<rank_group> ranks = nullptr;  ///< The run goes to them, and they make the two kinds below.
  std::shared_ptr<void> ticket = nullptr;       ///< Its place among the calls to them.
  /// Called in place of the epochs, while the run holds its graph and its buffers.
  std::function<report()> instead = nullptr;
  bool is_stage = false;  ///< One rank's part of an epoch, inside such a call.
};

/// Without recipes it uses what YOKE_DEVICES names, or else whatever the host has.
YOKE_DETAIL_ENTRY_POINT std::shared_ptr<engine> make_engine(std::optional<std::vector<device_recipe>> recipes,
                                                            strategy_maker policy);

YOKE_DETAIL_ENTRY_POINT report run_graph(engine& runner, graph_state& graph, const run_request& request);

/// Opens them, as a run would.
YOKE_DETAIL_ENTRY_POINT std::vector<device_facts> describe_devices(engine& runner);

YOKE_DETAIL_ENTRY_POINT void set_attached(engine& runner, const std::shared_ptr<observer>& watcher, bool attached);

/// For a layer that counts a run's epochs itself. Null without observers, and for a stage.
YOKE_DETAIL_ENTRY_POINT std::unique_ptr<run_watch> watch_run(engine& runner, const run_request& request,
                                                             std::function<report()> so_far);

/// What YOKE_DEVICES names; nothing when it is unset or empty. Throws when it is wrong.
YOKE_DETAIL_ENTRY_POINT std::optional<std::vector<device_recipe>> recipes_from_environment();

inline constexpr std::size_t most_host_threads = 4096;

YOKE_DETAIL_ENTRY_POINT std::size_t count_usable_cores();
YOKE_DETAIL_ENTRY_POINT device_recipe host_recipe(std::size_t threads);
YOKE_DETAIL_ENTRY_POINT device_recipe emulated_recipe(double slowdown, std::size_t memory_bytes, double link_gb_s);

}  // namespace yoke::detail
