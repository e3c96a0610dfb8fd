#include <yoke/detail/backend/emulated/throttle.hpp>
#include <yoke/detail/control/change_detector.hpp>
#include <yoke/detail/control/checked_trim.hpp>
#include <yoke/detail/control/cost_line.hpp>
#include <yoke/detail/control/cost_map.hpp>
#include <yoke/detail/control/duration_guess.hpp>
#include <yoke/detail/control/ewma.hpp>
#include <yoke/detail/control/horizon.hpp>
#include <yoke/detail/control/imbalance_trim.hpp>
#include <yoke/detail/control/joint_split.hpp>
#include <yoke/detail/control/link_model.hpp>
#include <yoke/detail/control/outlier_gate.hpp>
#include <yoke/detail/control/pid.hpp>
#include <yoke/detail/control/split.hpp>
#include <yoke/detail/control/stream_tuner.hpp>

#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>

using namespace yoke::detail;
using doctest::Approx;
using yoke::range;

TEST_SUITE_BEGIN("control");

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Factors within `part` of 1, the same with any standard library.
class jitter {
 public:
  explicit jitter(double part) : part_(part) {}
  double operator()() { return 1 + part_ * (static_cast<double>(bits_() % 2001) / 1000 - 1); }

 private:
  double part_;
  std::mt19937 bits_{7};
};

/// One pass over 1,000 indices in 20 samples: a worker at speed 1, then one at speed 3.
template <class Cost>
std::vector<timed_range> pass(Cost cost) {
  std::vector<timed_range> samples;
  for (std::size_t begin = 0; begin < 1000; begin += 50) {
    const std::size_t worker = begin < 500 ? 0 : 1;
    samples.push_back({worker, {begin, begin + 50}, 50 * cost(begin) / (worker == 0 ? 1 : 3)});
  }
  return samples;
}

template <class Rate>
std::size_t tuned_streams(int samples, Rate rate) {
  stream_tuner tuner(16);
  for (int i = 0; i < samples; ++i) {
    if (const auto trial = tuner.due_trial()) {
      tuner.start_trial();
      tuner.observe_trial(rate(*trial, i));
    } else {
      tuner.observe(rate(tuner.streams(), i));
    }
  }
  return tuner.streams();
}

}  // namespace

TEST_CASE("a cost line separates the fixed cost from the rate") {
  cost_line line;
  line.observe(1, 1e-3 + 1e-6);
  CHECK_FALSE(line.separated());
  for (const double work : {100.0, 10'000.0, 5000.0}) line.observe(work, 1e-3 + 1e-6 * work);
  CHECK(line.separated());
  CHECK(line.fixed() * 1e3 == Approx(1));
  CHECK(line.rate() * 1e6 == Approx(1));

  SUBCASE("and a long run of tiny, slow samples does not spoil the rate") {
    for (int i = 0; i < 10'000; ++i) line.observe(1, 1.5e-3);
    CHECK(line.rate() * 1e6 == Approx(1));
  }
}

TEST_CASE("a link takes its rate from long copies, and not from scalars or from waits for its engine") {
  constexpr double gigabyte = 1e9;
  const link_model untimed;
  link_model link;
  link.observe(8, 5e-6);
  link.observe(8, 20e-3);
  CHECK(link.seconds(gigabyte, untimed) == Approx(untimed.seconds(gigabyte, untimed)).epsilon(0.01));

  link.observe(gigabyte / 100, 5e-3);
  link.observe(8, 20e-3);
  CHECK(link.seconds(gigabyte, untimed) == Approx(0.5).epsilon(0.02));
  CHECK(untimed.seconds(gigabyte, link) == link.seconds(gigabyte, untimed));

  for (int i = 0; i < 10; ++i) link.observe(gigabyte / 100, 50e-3);
  CHECK(link.seconds(gigabyte, untimed) == Approx(5).epsilon(0.02));
}

TEST_CASE("an EWMA starts as a plain mean, and then forgets") {
  ewma average(0.25);
  for (const double value : {1.0, 2.0, 6.0}) average.observe(value);
  CHECK(average.mean() == Approx(3));
  for (int i = 0; i < 100; ++i) average.observe(10);
  CHECK(average.mean() == Approx(10));
  CHECK(average.deviation() < 0.01);
}

TEST_CASE("the detector tells a passing straggler from a lasting change") {
  change_detector detector;
  jitter noise(0.02);
  CHECK(detector.observe(1) == verdict::shift);
  for (int i = 0; i < 30; ++i) CHECK(detector.observe(noise()) == verdict::steady);
  CHECK(detector.observe(500) == verdict::excursion);
  CHECK(detector.observe(1) == verdict::steady);
  CHECK(detector.level() == Approx(1).epsilon(0.01));
  CHECK(detector.observe(2) == verdict::excursion);
  CHECK(detector.observe(4) == verdict::shift);
  CHECK(detector.level() == Approx(4));
}

TEST_CASE("the detector comes to take large noise for noise") {
  change_detector detector;
  jitter noise(0.3);
  for (int i = 0; i < 50; ++i) detector.observe(noise());
  int shifts = 0;
  for (int i = 0; i < 500; ++i) shifts += detector.observe(noise()) == verdict::shift ? 1 : 0;
  CHECK(shifts == 0);
}

TEST_CASE("a wild timing needs a second witness") {
  outlier_gate gate;
  CHECK_FALSE(gate.admits({0, 10}, 500, 1));
  SUBCASE("the next timing") { CHECK(gate.admits({10, 20}, 500, 1)); }
  SUBCASE("the same indices") {
    CHECK(gate.admits({10, 20}, 1, 1));
    CHECK(gate.admits({5, 15}, 500, 1));
  }
  SUBCASE("or it is forgotten") {
    CHECK(gate.admits({0, 10}, 1, 1));
    CHECK_FALSE(gate.admits({0, 10}, 500, 1));
  }
}

TEST_CASE("the PID removes a steady error, ignores a small one, and does not wind up") {
  pid control;
  CHECK(control.step(0.001) == 0);
  for (int i = 0; i < 30; ++i) control.step(0.5 - control.output());
  CHECK(control.output() == Approx(0.5).epsilon(0.005));
  for (int i = 0; i < 1000; ++i) control.step(100);
  CHECK(control.output() == 1);
  CHECK(control.step(-1) < 1);
}

TEST_CASE("the trim sleeps through noise, and evens out a lasting imbalance") {
  imbalance_trim trim(3);
  jitter noise(0.05);
  for (int i = 0; i < 200; ++i) CHECK_FALSE(trim.observe(std::array{noise(), noise(), 0.0}, 0.03));
  for (int i = 0; i < 200; ++i) trim.observe(std::array{1.2 * trim.factor(0), trim.factor(1), 0.0}, 0);
  CHECK(trim.factor(1) / trim.factor(0) == Approx(1.2).epsilon(0.01));
  CHECK(trim.factor(2) == 1);
}

TEST_CASE("the trim leaves an imbalance that the models predict to them") {
  constexpr std::array predicted{1.0, 2.0};
  imbalance_trim trim(2);
  for (int i = 0; i < 50; ++i) CHECK_FALSE(trim.observe(predicted, 0, predicted));
  for (int i = 0; i < 50; ++i) CHECK_FALSE(trim.observe(std::array{2.0, 2.0}, 0, predicted));  // The first waits.
}

TEST_CASE("a cost map finds a costly region, and does not take a slow worker for one") {
  cost_map map(1000);
  auto flat = pass([](std::size_t /*index*/) { return 1.0; });
  SUBCASE("even costs") {
    CHECK_FALSE(map.learn(flat, 2));
    CHECK(map.work({0, 250}) == 250);
  }
  SUBCASE("a region of ten times the cost") {
    auto uneven = pass([](std::size_t index) { return index >= 700 && index < 800 ? 10.0 : 1.0; });
    CHECK(map.learn(uneven, 2));
    CHECK(map.work({710, 790}) / map.work({10, 90}) == Approx(10).epsilon(0.01));
    CHECK(map.work({510, 590}) / map.work({10, 90}) == Approx(1).epsilon(0.01));
    CHECK(static_cast<double>(map.indices_for({600, 1000}, map.work({600, 750}))) == Approx(150).epsilon(0.01));
  }
  SUBCASE("a stall in a worker's first sample") {
    flat[10].seconds *= 50;
    map.learn(flat, 2);
    CHECK(map.work({610, 690}) / map.work({10, 90}) == Approx(1).epsilon(0.01));
  }
  SUBCASE("a map that explains less than none is dropped") {
    map.assign({1, 9, 1, 9});
    CHECK(map.learn(flat, 2));
    CHECK(map.flat());
  }
  SUBCASE("a slowdown that is elsewhere in each pass") {
    map.learn(flat, 2);
    for (std::size_t at = 50; at < 450; at += 100) {
      auto dip = pass([&](std::size_t index) { return index == at ? 5.0 : 1.0; });
      map.learn(dip, 2);
    }
    CHECK(map.flat());
  }
}

TEST_CASE("the stream tuner finds how many items fill a device") {
  for (const std::size_t fits : {1U, 2U, 3U, 6U, 11U}) {
    CAPTURE(fits);
    jitter noise(0.01);
    const auto rate = [&](std::size_t streams, int /*sample*/) {
      return noise() * static_cast<double>(divide_up(streams, fits)) / static_cast<double>(streams);
    };
    CHECK(tuned_streams(400, rate) == fits);
  }
}

TEST_CASE("the stream tuner does not take cheaper work for a gain") {
  for (int step = 0; step < 12; ++step) {
    CHECK(tuned_streams(14, [&](std::size_t /*streams*/, int sample) { return sample > step ? 0.1 : 1.0; }) == 1);
  }
}

TEST_CASE("weighted shares cover the range, on grains, with no sliver at the end") {
  CHECK(split_by_weight(100, 1, std::array{3.0, 0.0, 1.0}) == split{{0, 75}, {75, 75}, {75, 100}});
  CHECK(split_by_weight(70, 32, std::array{1.0, 1.0, 0.01}) == split{{0, 32}, {32, 70}, {70, 70}});
  CHECK(split_by_weight(5, 8, std::array{0.0, 1.0}) == split{{0, 0}, {0, 5}});
}

TEST_CASE("the fastest split counts fixed costs and whole indices") {
  const auto with = [](std::size_t size, std::array<double, 2> fixed, std::array<double, 2> rate) {
    return fastest_split(size, 1, 2, [&](std::size_t worker, range share) {
      return fixed[worker] + rate[worker] * static_cast<double>(share.size());
    });
  };
  CHECK(with(900, {0, 0}, {1, 2}) == split{{0, 600}, {600, 900}});
  CHECK(with(900, {0, 300}, {1, 1}) == split{{0, 600}, {600, 900}});
  CHECK(with(10, {0, 0}, {30, 2}) == split{{0, 0}, {0, 10}});
  CHECK(with(10, {infinity, infinity}, {1, 1}).empty());
  CHECK(with(100, {0, 0}, {1e-315, 1e-315}).back().end == 100);
}

TEST_CASE("the earliest deadline takes few guesses where progress is linear, and is found where it is not") {
  int guesses = 0;
  const auto linear = [&](double deadline) {
    ++guesses;
    return static_cast<std::size_t>(std::clamp(1e6 * (deadline - 0.01), 0.0, 1e5));
  };
  CHECK(earliest_deadline(100'000, 1, linear) == Approx(0.11).scale(0).epsilon(2e-4));
  CHECK(guesses <= 12);  // Bisection takes 19.
  for (const double power : {0.05, 20.0}) {
    const auto curved = [power](double deadline) {
      return static_cast<std::size_t>(1e5 * std::min(std::pow(deadline / 0.3, power), 1.0));
    };
    CHECK(earliest_deadline(100'000, 1, curved) == Approx(0.3).scale(0).epsilon(2e-4));
  }
}

TEST_CASE("independent jobs go where their advantage is, and alike ones are split alike") {
  const cost_matrix opposite = joint_split({{1, 10}, {10, 1}});
  CHECK(opposite[0][0] == Approx(1).epsilon(0.01));
  CHECK(opposite[1][1] == Approx(1).epsilon(0.01));
  const cost_matrix alike = joint_split({{1, 2, infinity}, {3, 6, infinity}});
  CHECK(alike[0][0] == Approx(0.25));
  CHECK(alike[0][1] == Approx(0.25));
  CHECK(alike[0][2] == 0);
}

TEST_CASE("a run of known length counts on what is left of it, and any other on what it has seen") {
  horizon counted;
  counted.open(100);
  CHECK((counted.ahead(1).sure == 100 && counted.ahead(1).expected > 100));
  counted.count(95);
  counted.open(5);
  CHECK((counted.ahead(1).sure == 5 && counted.ahead(1).expected == 5));

  horizon in_a_loop;
  horizon until;
  for (int epoch = 0; epoch < 400; ++epoch) {
    in_a_loop.open(1);
    until.open(0);
    REQUIRE(in_a_loop.ahead(0.01).sure == until.ahead(0.01).sure);
    REQUIRE(in_a_loop.ahead(0.01).expected >= 16);
    in_a_loop.count(1);
    until.count(1);
  }
  CHECK(until.ahead(0.01).sure == 200);
}

TEST_CASE("a move that the end of the run undoes counts on no later run") {
  horizon lent;
  lent.open(100, false);
  CHECK((lent.ahead(1).sure == 100 && lent.ahead(1).expected == 100));
  lent.count(100);
  lent.open(1, false);
  CHECK(lent.ahead(1e-3).expected == 1);
}

TEST_CASE("a step of the PID that leaves the epoch no shorter is taken back, and is the last") {
  const auto factor_after = [](const std::vector<double>& later) {
    checked_trim trim(2);
    while (!trim.observe(std::vector{1.0, 1.2}, 0, {})) continue;
    trim.note_plan(true);
    for (int epoch = 0; epoch < 20; ++epoch) trim.note_plan(trim.observe(later, 0, {}));
    return trim.factor(1);
  };
  CHECK(factor_after({1.1, 1.1}) < 0.95);
  CHECK(factor_after({1.0, 1.2}) == 1);
}

TEST_CASE("trying a task elsewhere has a value, unless a namesake has shown the time there") {
  // Tasks 0 and 1 are namesakes. 2 and 3 have run on both devices, and disagree about them.
  std::vector<float> seconds{1, 0, 0, 2, 1, 4, 4, 1, 1, 0};
  std::vector<float> values(seconds.size());
  duration_guesser::fill(seconds, std::vector<std::size_t>{0, 0, 1, 2, 3}, std::vector{1.0, 1.0}, std::vector<float>(5),
                         10, values);
  CHECK(seconds[1] == Approx(2).epsilon(0.02));
  CHECK(values[1] == 0);
  CHECK(values[9] > 1);
  CHECK(values[8] == 0);
}

TEST_CASE("the brake takes waits for a core off its sleep, but not the body's own sleeps") {
  const thread_usage start{100, 10, 7};
  const auto check = [&](const thread_usage& end, double late, const throttling& expected) {
    const throttling planned = plan_throttling(start, end, 4, late);
    CHECK(planned.seconds == expected.seconds);
    CHECK(planned.made_up == expected.made_up);
  };
  // Two seconds of work, at a quarter of the speed.
  SUBCASE("with a core all along") { check({102, 12, 7}, 0, {8, 0}); }
  SUBCASE("three seconds without a core") { check({105, 12, 7}, 0, {8, 0}); }
  SUBCASE("three seconds asleep") { check({105, 12, 8}, 0, {20, 0}); }
  SUBCASE("a late start") { check({102, 12, 7}, 1, {7, 1}); }
  SUBCASE("later than the sleep is long") { check({105, 12, 7}, 10, {5, 3}); }
  SUBCASE("no sleep left") { check({111, 12, 7}, 1, {8, 0}); }
  SUBCASE("an early start") { check({102, 12, 7}, -1, {8, 0}); }
}

TEST_SUITE_END();
