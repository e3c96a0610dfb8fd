#include "paced/paced_command.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <sstream>

#include "names_of.hpp"
#include "output.hpp"
#include "paced/schedulers.hpp"
#include "timing.hpp"

namespace yoke::bench {
namespace {

struct contender {
  std::string name;
  std::string title;
  scheduler_factory* make = nullptr;
  bool needs_chunk = false;
  std::size_t untimed_epochs = 0;
};

std::vector<contender> contenders() {
  return {
      {"yoke", "yoke, untuned, from a cold start", make_yoke},
      {"informed", "A split told the true speeds", make_informed_split},
#ifdef YOKE_BENCH_OPENMP
      {"openmp-static", "OpenMP static", make_openmp_static},
      {"openmp-dynamic", "OpenMP dynamic", make_openmp_dynamic, true},
#endif
#ifdef YOKE_BENCH_TASKFLOW
      {"taskflow", "Taskflow dynamic", make_taskflow_dynamic, true},
#endif
      {"tbb", "oneTBB affinity partitioner", make_tbb_affinity, true},
#ifdef YOKE_BENCH_STARPU
      {"starpu-lws", "StarPU lws, 64 tiles", make_starpu_lws},
      {"starpu-dmda", "StarPU dmda, 64 tiles, after 10 untimed epochs", make_starpu_dmda, false, 10},
#endif
  };
}

enum class pace : std::uint8_t { steady, slowed };

struct score {
  double efficiency = 0;
  double moved = 0;  // The mean over settled epochs.
  std::size_t chunk = 0;
  std::vector<double> efficiency_by_epoch;
  std::vector<double> moved_by_epoch;  // From the second.
};

score measure(const contender& who, std::size_t chunk, pace course, const paced_options& options) {
  paced_loop loop(options.speeds, options.work_ms / 1e3);
  const auto runner = who.make(loop, chunk);
  for (std::size_t i = 0; i < who.untimed_epochs; ++i) {
    runner->run_epoch();
    loop.finish_epoch();
  }

  const std::size_t fastest = std::ranges::max_element(options.speeds) - options.speeds.begin();
  const std::size_t settled_from = std::max<std::size_t>(1, options.epochs / 6);
  score result{.chunk = chunk};
  double ideal = 0;
  double taken = 0;
  for (std::size_t epoch = 0; epoch < options.epochs; ++epoch) {
    const bool slow = course == pace::slowed && 3 * epoch / options.epochs == 1;
    loop.set_speed(fastest, options.speeds[fastest] / (slow ? 4 : 1));
    const double seconds = time_in_turns({{.body = [&] { runner->run_epoch(); }}}, 1)[0][0];
    const double moved = loop.finish_epoch();
    ideal += loop.ideal_seconds();
    taken += seconds;
    result.efficiency_by_epoch.push_back(loop.ideal_seconds() / seconds);
    if (epoch > 0) result.moved_by_epoch.push_back(moved);
    if (epoch >= settled_from) result.moved += moved / static_cast<double>(options.epochs - settled_from);
  }
  result.efficiency = ideal / taken;
  return result;
}

/// A peer that needs a chunk size gets its best one, chosen in hindsight.
score best_score(const contender& who, pace course, const paced_options& options) {
  if (!who.needs_chunk) return measure(who, 0, course, options);
  score best;
  for (const std::size_t chunk : options.chunks) {
    best = std::ranges::max(best, measure(who, chunk, course, options), {}, &score::efficiency);
  }
  return best;
}

json score_json(const score& result) {
  json fields{{"efficiency", result.efficiency},
              {"efficiency_by_epoch", result.efficiency_by_epoch},
              {"moved_by_epoch", result.moved_by_epoch}};
  if (result.chunk > 0) fields["chunk"] = result.chunk;
  return fields;
}

std::string heading(const paced_options& options) {
  std::ostringstream text;
  text << "Paced devices (CPU threads with timed sleeps) at speeds ";
  for (std::size_t i = 0; i < options.speeds.size(); ++i) text << (i == 0 ? "" : ":") << options.speeds[i];
  text << ", " << options.epochs << " epochs.\n"
       << "Efficiency is the ideal time over the time taken. Slowed: the fastest runs at a quarter for the middle\n"
       << "third. Moved: indices that change worker in a settled, steady epoch.\n\n";
  return text.str();
}

}  // namespace

std::vector<std::string> paced_scheduler_names() { return names_of(contenders()); }

void run_paced(const paced_options& options) {
  if (!options.json) std::cout << heading(options) << std::flush;
  json results = json::array();
  table rows({"", "steady", "slowed", "moved", "best chunks"});
  for (const contender& who : contenders()) {
    if (!options.only.empty() && std::ranges::count(options.only, who.name) == 0) continue;
    const score steady = best_score(who, pace::steady, options);
    const score slowed = best_score(who, pace::slowed, options);
    results.push_back({{"name", who.name},
                       {"title", who.title},
                       {"moved", steady.moved},
                       {"steady", score_json(steady)},
                       {"slowed", score_json(slowed)}});
    rows.add_row({who.title, fixed(steady.efficiency, 3), fixed(slowed.efficiency, 3),
                  fixed(steady.moved * 100, 1) + "%",
                  who.needs_chunk ? std::to_string(steady.chunk) + ", " + std::to_string(slowed.chunk) : "-"});
  }
  if (options.json) {
    print_json({{"measured_on", "CPU"},
                {"speeds", options.speeds},
                {"work_ms", options.work_ms},
                {"epochs", options.epochs},
                {"schedulers", results}});
  } else {
    std::cout << rows;
  }
}

}  // namespace yoke::bench
