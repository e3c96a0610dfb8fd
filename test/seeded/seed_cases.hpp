#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <set>
#include <string>
#include <vector>

#include "trial.hpp"

namespace seeded {

inline constexpr std::size_t usual_seeds = 600;

/// Returns its digest.
inline std::uint64_t check_seed(std::uint64_t seed, coverage& seen) {
  trial attempt(seed, seen);
  try {
    return attempt.carry_out();
  } catch (const std::exception& found) {
    FAIL_CHECK("YOKE_TEST_SEEDS=", seed, ":1: ", std::string(found.what()), "\n", attempt.describe());
    return 0;
  }
}

TEST_SUITE("seeds") {
  TEST_CASE("random graphs on random machines, with faults and stops, give no wrong result, hang or leak") {
    const yoke::range chosen = conformance::seeds(usual_seeds);
    coverage seen;
    for (std::size_t seed = chosen.begin; seed < chosen.end; ++seed) check_seed(seed, seen);

    std::string summary = std::to_string(chosen.size()) + " seeds";
    for (const auto& [event, count] : seen) summary += ", " + std::to_string(count) + " " + event;
    MESSAGE(summary);
    if (chosen.size() < 500) return;
    for (const std::string event :
         {"steals", "executors that fused", "stops", "bodies that threw", "reads of lost data",
          "runs failed by a device", "runs out of memory", "replayed epochs", "replayed passes",
          "replays that were struck", "epochs in flight"}) {
      CHECK_MESSAGE(seen[event] > 0, event);
    }
  }

  TEST_CASE("sums that wait for their merge survive a loop that cannot be recorded") {
    coverage seen;
    for (const std::uint64_t seed : {12293U, 14032U}) CHECK(check_seed(seed, seen) != 0);
  }

  TEST_CASE("rows are not unpacked by positions that failed to arrive") {
    coverage seen;
    CHECK(check_seed(54550, seen) != 0);
  }

  TEST_CASE("a seed replays exactly, wherever its memory lies") {
    const yoke::range chosen = conformance::seeds(usual_seeds);
    const std::size_t count = (chosen.size() + 19) / 20;
    coverage seen;
    std::set<std::uint64_t> digests;
    std::vector<std::string> litter;
    for (std::size_t seed = chosen.begin; seed < chosen.begin + count; ++seed) {
      CAPTURE(seed);
      const std::uint64_t first = check_seed(seed, seen);
      for (std::size_t bytes = 16; bytes < 400; bytes += 24) litter.emplace_back(bytes, ' ');
      CHECK(check_seed(seed, seen) == first);
      digests.insert(first);
    }
    CHECK(digests.size() == count);
  }

  // The random graphs set their scalars only by reductions, which end on the host.
  TEST_CASE("an item is not launched before a scalar that a GPU's task sets has arrived") {
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
      CAPTURE(seed);
      const yoke::scalar<word> step(0);
      const yoke::buffer<word> sums(100);
      yoke::graph graph;
      graph.task("step", yoke::update(step), [](yoke::host_chunk /*chunk*/, conformance::output value) { ++value[0]; });
      graph.for_each("add", 100, yoke::read(step), yoke::update(sums),
                     [](std::size_t i, word value, conformance::output to) { to[i] += value; });
      conformance::random dice(seed);
      digest record;
      const auto executor = random_executor(std::vector<conformance::device_wish>(3), dice, record);
      const run_result made = executor->run(graph, 4);
      if (made.failure) std::rethrow_exception(made.failure);
      CHECK(std::ranges::count(sums.read(), 1 + 2 + 3 + 4) == 100);
    }
  }

  TEST_CASE("fused tasks restore lost rows that they overwrite, and refuse those that they read") {
    const yoke::buffer<word> source(std::vector<word>{7});
    const yoke::buffer<word> middle(1);
    const yoke::buffer<word> total(1);
    yoke::graph graph;
    graph.host_task("copy", yoke::read(source), yoke::overwrite(middle),
                    [](conformance::input from, conformance::output to) { to[0] = from[0]; });
    graph.host_task("add", yoke::read(middle), yoke::update(total),
                    [](conformance::input from, conformance::output to) { to[0] += from[0]; });
    digest record;
    virtual_executor executor({{device_plan{.fixed = 1e-7}}, 1e-10}, false,
                              yoke::detail::make_strategy(yoke::policies::adaptive{}, 1), 0, record);
    executor.run(graph, 5);
    REQUIRE(executor.has_fused());
    const auto lose = [](const yoke::buffer<word>& buffer) {
      buffer.write()[0] = 1000;
      yoke::detail::handles::state(buffer)->host_extent().valid.clear();
    };

    lose(middle);
    CHECK(executor.run(graph, 1).epochs == 1);
    CHECK(total.read()[0] == 6 * 7);
    lose(source);
    CHECK(executor.run(graph, 1).epochs == 0);
    CHECK(total.read()[0] == 6 * 7);
  }
}

}  // namespace seeded
