// The balancer of ranks, in virtual time.

#include <doctest/doctest.h>

#include <yoke/detail/control/rank_balancer.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "conformance/random.hpp"

TEST_SUITE_BEGIN("balancing");

namespace {

struct virtual_ranks {
  std::vector<double> speeds;
  std::size_t size = 100'000;
  double noise = 0;
  double move_seconds = 0;
  /// The work up to a point, both from 0 to 1.
  std::function<double(double)> work = [](double at) { return at; };

  std::vector<double> weights = std::vector(speeds.size(), 1.0);
  yoke::detail::rank_balancer control{weights};
  conformance::random dice{1};
  std::size_t moves = 0;

  /// The ideal time over the last epoch's, without its noise.
  double run(std::size_t epochs, double scale = 1) {
    double longest = 0;
    for (; epochs > 0; --epochs) {
      const yoke::detail::split shares = yoke::detail::split_by_weight(size, 1, weights);
      const auto up_to = [&](std::size_t index) {
        return work(static_cast<double>(index) / static_cast<double>(size));
      };
      std::vector<double> seconds;
      for (const yoke::range share : shares)
        seconds.push_back((up_to(share.end) - up_to(share.begin)) / speeds[seconds.size()]);
      longest = std::ranges::max(seconds);
      for (double& each : seconds) each *= scale * (1 + noise * (static_cast<double>(dice.below(2001)) / 1000 - 1));
      if (auto next = control.observe({shares, seconds, 1, move_seconds, 100}); !next.empty()) {
        weights = next;
        ++moves;
      }
    }
    return 1 / std::reduce(speeds.begin(), speeds.end()) / longest;
  }
};

}  // namespace

TEST_CASE("unequal ranks are balanced by the second epoch, and then stay put") {
  virtual_ranks hosts{{4, 2, 1}};
  CHECK(hosts.run(2) > 0.999);
  hosts.run(100);
  CHECK(hosts.moves == 1);
}

TEST_CASE("shares follow a lasting change, but not a passing one") {
  for (const std::size_t count : {2U, 3U, 64U}) {
    virtual_ranks hosts{std::vector(count, 1.0)};
    hosts.run(10);
    hosts.speeds[0] = 1.0 / 500;
    hosts.run(1);
    hosts.speeds[0] = 1;
    hosts.run(10);
    CHECK(hosts.moves == 0);
    hosts.speeds[0] = 0.25;
    CHECK(hosts.run(5) > 0.98);
    hosts.run(10);
    hosts.speeds[0] = 1;
    CHECK(hosts.run(5) > 0.98);
  }
}

TEST_CASE("a rank that was nearly stopped is still timed, and gets its share back") {
  virtual_ranks hosts{{1, 1, 1e-6}};
  hosts.run(20);
  hosts.speeds[2] = 1;
  CHECK(hosts.run(20) > 0.98);
}

TEST_CASE("noise moves little") {
  virtual_ranks hosts{.speeds = {4, 2, 1, 3}, .noise = 0.1};
  hosts.run(60);
  hosts.moves = 0;
  CHECK(hosts.run(200) > 0.95);
  CHECK(hosts.moves <= 10);
}

TEST_CASE("indices of uneven cost") {
  for (const double power : {0.3, 2.0, 6.0}) {
    CAPTURE(power);
    virtual_ranks hosts{.speeds = {4, 1, 2, 1}, .work = [=](double at) { return std::pow(at, power); }};
    CHECK(hosts.run(40) > 0.95);
  }
}

TEST_CASE("a move that would not pay is not made") {
  virtual_ranks hosts{.speeds = {1.1, 1}, .move_seconds = 1e-2};
  hosts.run(20);
  CHECK(hosts.moves == 0);
}

TEST_CASE("of ten indices, a rank 15 times slower gets none") {
  virtual_ranks hosts{.speeds = {15, 1}, .size = 10};
  hosts.run(5);
  CHECK(hosts.weights[1] == 0);
  const std::size_t before = hosts.moves;
  hosts.run(200);
  CHECK(hosts.moves - before <= 2 * 8);  // Each probe costs half an epoch, and two moves.
  hosts.speeds[1] = 15;
  CHECK(hosts.run(40) > 0.99);
}

TEST_CASE("a cold first epoch does not cost a rank its share") {
  virtual_ranks hosts{.speeds = {1, 0.001}, .size = 16};
  hosts.run(1);
  hosts.speeds[1] = 1;
  CHECK(hosts.run(4) > 0.99);
}

TEST_CASE("a light graph between the epochs of a heavy one moves nothing") {
  virtual_ranks hosts{{4, 1}};
  hosts.run(3);
  hosts.moves = 0;
  for (int round = 0; round < 10; ++round) {
    hosts.speeds = {1, 1};
    hosts.run(2, 1e-3);
    hosts.speeds = {4, 1};
    CHECK(hosts.run(1) > 0.99);
  }
  CHECK(hosts.moves == 0);
}

TEST_SUITE_END();
