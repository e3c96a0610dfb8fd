#pragma once

#include <doctest/doctest.h>

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "conformance/bodies.hpp"
#include "replay_policies.hpp"
#include "virtual_executor.hpp"

// Random programs seldom have a large constant table and a fast device behind a narrow link, so these all do.
namespace seeded {

/// Some wide links, and then some narrow ones.
inline std::unique_ptr<virtual_executor> executor_with_risers(conformance::random& dice, digest& record) {
  machine_plan plan{.seconds_per_index = dice.pick({1e-6, 1e-5}), .noise = dice.pick({0.0, 0.1})};
  const std::size_t wide = dice.between(1, 2);
  const std::size_t gpus = wide + dice.between(1, 2);
  for (std::size_t gpu = 0; gpu < gpus; ++gpu) {
    const std::string name = "gpu " + std::to_string(gpu);
    plan.devices.push_back({.traits = {.name = name,
                                       .identity = name,
                                       .memory = std::make_shared<virtual_memory>(dice.pick({1U << 18U, 1U << 30U})),
                                       .queues_ahead = true},
                            .slowdown = gpu < wide ? 3.0 : 1.0,
                            .latency = 1e-5,
                            .fixed = 2e-6,
                            .seconds_per_byte = gpu < wide ? 1e-10 : dice.pick({1e-7, 1e-6}),
                            .has_peers = dice.one_in(4)});
  }
  plan.devices.push_back({.traits = {.name = "cpu", .identity = "cpu"}, .fixed = 2e-7});
  auto policy = dice.one_in(2) ? yoke::detail::make_strategy(always_replay{}, gpus)
                               : yoke::detail::make_strategy(yoke::policies::adaptive{}, gpus);
  return std::make_unique<virtual_executor>(std::move(plan), true, std::move(policy), dice.next(), record);
}

TEST_SUITE("seeds") {
  TEST_CASE("prefetched rows are right after a stop, a failed copy, or a write by the host") {
    using conformance::word;
    constexpr std::size_t rows = 1024;
    constexpr std::size_t columns = 32;
    std::size_t prefetches = 0;
    std::size_t beside_windows = 0;
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
      CAPTURE(seed);
      conformance::random dice(seed);
      digest record;
      const auto executor = executor_with_risers(dice, record);
      yoke::buffer<word> table(rows, columns);
      const yoke::buffer<word> picked(rows);
      conformance::words expected = conformance::noise(rows * columns);
      std::ranges::copy(expected, table.write().begin());
      yoke::graph graph;
      graph.for_each("pick", rows, yoke::read(table), yoke::overwrite(picked),
                     [](std::size_t row, conformance::input from, conformance::output to) { to[row] = from(row, 0); });

      for (std::size_t run = 0; run < 12; ++run) {
        const mishap planned{dice.pick({fault::none, fault::stop, fault::copy_fails}), dice.below(8), dice.below(6)};
        const run_result made = executor->run(graph, dice.between(1, 30), planned);
        REQUIRE((made.failure == nullptr || planned.kind == fault::copy_fails));
        if (made.struck) REQUIRE(executor->run(graph, 1).failure == nullptr);
        REQUIRE(std::ranges::equal(
            picked.read(), conformance::tabulate(rows, [&](std::size_t row) { return expected[row * columns]; })));
        const std::size_t row = dice.below(rows);
        if (dice.one_in(3)) table.write({row, row + 1})[0] = expected[row * columns] = dice.next();
      }
      prefetches += executor->prefetches();
      beside_windows += executor->windows_with_prefetches();
    }
    CHECK(prefetches > 200);
    CHECK(beside_windows > 10);
  }
}

}  // namespace seeded
