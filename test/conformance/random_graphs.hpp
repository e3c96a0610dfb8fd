#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "platform.hpp"
#include "program_graph.hpp"
#include "serial_run.hpp"

namespace conformance {

/// Runs the program on the devices and in plain loops, and checks that the two agree exactly. Returns how many epochs
/// and passes were replayed.
template <class Policy = yoke::policies::adaptive>
std::size_t check_program(const program& plan, device_list devices, const lender& lend = nullptr) {
  std::size_t replayed = 0;
  serial_run serial(plan);
  program_graph parallel(plan, lend);
  auto executor = std::make_unique<yoke::executor>(devices, Policy{});
  for (const program_run& run : plan.runs) {
    const yoke::report made = executor->run(parallel.graph, run.epochs, yoke::in_flight(run.in_flight));
    replayed += made.replayed_epochs() + made.replayed_passes();
    serial.run(run.epochs);
    for (std::size_t i = 0; i < serial.scalars.size(); ++i) CHECK(parallel.scalars[i].get() == serial.scalars[i]);

    const auto& buffer = parallel.buffers[run.buffer];
    words& expected = serial.buffers[run.buffer];
    const std::size_t partner = (run.buffer + 1) % plan.grids();
    switch (run.then) {
      case interlude::nothing: break;
      case interlude::read: CHECK_WORDS(buffer.read(), expected); break;
      case interlude::write: buffer.write()[expected.size() / 2] = expected[expected.size() / 2] = run.epochs; break;
      case interlude::swap:
        yoke::swap_contents(buffer, parallel.buffers[partner]);
        std::swap(expected, serial.buffers[partner]);
        break;
      case interlude::resize:
        if (const auto change = plan.resizing(run)) {
          parallel.nodes[change->first].resize(change->second);
          serial.resize(change->first, change->second);
        }
        break;
      case interlude::new_executor:
        std::ranges::reverse(devices);
        executor = std::make_unique<yoke::executor>(devices, Policy{});
        break;
    }
  }
  for (std::size_t buffer = 0; buffer < plan.buffers.size(); ++buffer) {
    CAPTURE(buffer);
    CHECK_WORDS(parallel.buffers[buffer].read(), serial.buffers[buffer]);
  }
  return replayed;
}

TEST_CASE("random graphs equal their serial result") {
  const yoke::range chosen = seeds();
  std::size_t replayed = 0;
  for (std::size_t seed = chosen.begin; seed < chosen.end; ++seed) {
    const program plan = random_program(seed);
    for (const platform& each : platforms()) {
      INFO(each.name, ", YOKE_TEST_SEEDS=", seed, ":1, ", describe(plan));
      const rig opened = each.open(plan.devices, seed);
      const auto check = seed % 2 == 0 ? check_program<always_replay> : check_program<>;
      CHECK_NOTHROW(replayed += check(plan, opened.devices, nullptr));
    }
  }
  if (chosen.size() >= 20) CHECK(replayed > 0);
}

}  // namespace conformance
