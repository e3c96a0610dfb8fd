#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/schedule/strategy.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/error.hpp>
#include <yoke/observer.hpp>
#include <yoke/report.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

// All that other layers call in the engine, which is slow to compile. The definitions are in impl/.
namespace yoke::detail {

class engine;
class rank_group;
class reentrant_lock;
class run_turn;
class run_watch;
class storage;
struct graph_state;

using strategy_maker = std::function<strategy(std::size_t devices)>;
using turn_taker = std::function<std::shared_ptr<run_turn>()>;

struct run_request {
  std::optional<std::size_t> epochs;  ///< Without a number, `done` alone decides.
  std::function<bool()> done;
  std::stop_token stop;
  std::size_t in_flight = 1;
  std::shared_ptr<storage> flag = nullptr;   ///< Of run_while.
  bool from_a_body = body_owner != nullptr;  ///< So an epoch in progress may be waiting for it.
  std::function<void()> on_start = nullptr;  ///< Called once the run has its graph and its buffers.
  /// Called before it would wait for one of those. If true it returns at once, as after a stop.
  std::function<bool(reentrant_lock&)> parks_on = nullptr;

  std::shared_ptr<rank_group> ranks = nullptr;  ///< The run goes to them, and they make the two kinds below.
  std::shared_ptr<void> ticket = nullptr;       ///< Its place among the calls to them.
  /// Called in place of the epochs, while the run holds its graph and its buffers.
  std::function<report()> instead = nullptr;
  bool is_stage = false;                 ///< One rank's part of an epoch, inside such a call.
  const run_watch* whole_run = nullptr;  ///< Of a stage: who is to hear of its stalls.

  std::shared_ptr<run_turn> turn = nullptr;  ///< Its place on the user's stream, which it gives up by dropping this.
};

inline std::size_t checked_epochs(std::size_t epochs) {
  if (epochs > static_cast<std::size_t>(PTRDIFF_MAX)) throw error("the number of epochs overflows; was it negative?");
  return epochs;
}

/// Without descriptors it uses what YOKE_DEVICES names, or else whatever the host has.
YOKE_DETAIL_IMPL std::shared_ptr<engine> make_engine(std::optional<std::vector<device_descriptor>> descriptors,
                                                     strategy_maker policy);

YOKE_DETAIL_IMPL report run_graph(engine& runner, graph_state& graph, const run_request& request);

/// Opens them, as a run would.
YOKE_DETAIL_IMPL std::vector<device_info> describe_devices(engine& runner);

YOKE_DETAIL_IMPL void set_attached(engine& runner, const std::shared_ptr<observer>& watcher, bool attached);

/// For a layer that counts a run's epochs itself. Null without observers, and for a stage.
YOKE_DETAIL_IMPL std::unique_ptr<run_watch> watch_run(engine& runner, const run_request& request,
                                                      std::function<report()> so_far);

/// What YOKE_DEVICES names; nothing when it is unset or empty. Throws when it is wrong.
YOKE_DETAIL_IMPL std::optional<std::vector<device_descriptor>> descriptors_from_environment();

inline constexpr std::size_t most_host_threads = 4096;

YOKE_DETAIL_IMPL std::size_t count_usable_cores();
YOKE_DETAIL_IMPL device_descriptor describe_host(std::size_t threads);
YOKE_DETAIL_IMPL device_descriptor describe_emulated(double slowdown, std::size_t memory_bytes, double link_gb_s);

}  // namespace yoke::detail
