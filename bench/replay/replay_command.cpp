#include "replay/replay_command.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include "output.hpp"
#include "replay/laplace_cg.hpp"
#include "replay/sweeps.hpp"
#include "timing.hpp"

namespace yoke::bench {
namespace {

/// The best repetition of each side, for one step or iteration.
struct best_seconds {
  double own = 0;
  double peer = 0;
};

best_seconds time_both(const std::vector<timed_step>& sides, std::size_t repetitions, std::size_t steps) {
  const auto seconds = time_in_turns(sides, repetitions);
  const auto each = [&](std::size_t side) { return std::ranges::min(seconds[side]) / static_cast<double>(steps); };
  return {each(0), each(1)};
}

/// So that one side's threads are not still spinning in the other's turn.
void let_threads_sleep() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

std::size_t times_within(const replay_options& options, double seconds) {
  return static_cast<std::size_t>(std::max(static_cast<double>(options.milliseconds) * 1e-3 / seconds, 1.0));
}

best_seconds time_sweeps(const replay_options& options, double step_seconds) {
  const std::size_t epochs = times_within(options, std::max(step_seconds, 1e-6) * sweeps::in_an_epoch);
  sweeps::with_yoke own(step_seconds);
  sweeps::by_hand peer(step_seconds);
  const best_seconds best =
      time_both({{[&] { own.run(epochs); }, let_threads_sleep, {}}, {[&] { peer.run(epochs); }, let_threads_sleep, {}}},
                options.repetitions, epochs * sweeps::in_an_epoch);
  if (own.result() != peer.result()) throw wrong_result("the sweeps differ from those by hand");
  return best;
}

#ifdef YOKE_BENCH_OPENMP
best_seconds time_cg(const replay_options& options, std::size_t side) {
  constexpr double seconds_for_a_cell = 2e-9;
  constexpr double tolerance = 1e-3;
  // No more than the side, or the residual would be all rounding.
  const std::size_t iterations =
      std::min(times_within(options, seconds_for_a_cell * static_cast<double>(side * side)), side);
  const auto own = laplace_cg::with_yoke(side);
  const auto peer = laplace_cg::with_openmp(side);
  const auto turn_of = [&](laplace_cg::solver& solver, double& norm) {
    const auto wake_up = [&solver, iterations] {
      let_threads_sleep();
      solver.restart();
      solver.iterate(iterations);
      solver.restart();
    };
    return timed_step{[&solver, &norm, iterations] { norm = solver.iterate(iterations); }, wake_up, {}};
  };
  double own_norm = 0;
  double peer_norm = 0;
  const best_seconds best =
      time_both({turn_of(*own, own_norm), turn_of(*peer, peer_norm)}, options.repetitions, iterations);
  if (!(std::abs(own_norm - peer_norm) <= tolerance * peer_norm))
    throw wrong_result("CG's residual differs from OpenMP's");
  return best;
}
#endif

}  // namespace

void run_replay(const replay_options& options) {
  json cases = json::array();
  table rows({"case", "yoke us", "peer us", "speed over the peer's"});
  const auto add = [&](const std::string& name, best_seconds best) {
    cases.push_back(
        {{"case", name}, {"yoke_seconds", best.own}, {"peer_seconds", best.peer}, {"ratio", best.peer / best.own}});
    rows.add_row({name, fixed(best.own * 1e6, 2), fixed(best.peer * 1e6, 2), fixed(best.peer / best.own, 3)});
  };
  for (const double step : options.steps_us)
    add("sweeps of " + fixed(step, 1) + " us", time_sweeps(options, step * 1e-6));
#ifdef YOKE_BENCH_OPENMP
  for (const std::size_t side : options.sides)
    add("CG on " + std::to_string(side) + " squared", time_cg(options, side));
#endif
  if (options.json) {
    print_json({{"measured_on", "CPU"}, {"repetitions", options.repetitions}, {"cases", cases}});
    return;
  }
  std::cout << "CPU, two threads: a sweep beside hand-written threads, and an iteration of CG beside OpenMP, if it was "
               "found.\nThe best of "
            << options.repetitions << " repetitions taken in turns. Both sides agree.\n\n"
            << rows;
}

}  // namespace yoke::bench
