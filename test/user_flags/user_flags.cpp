#include <doctest/doctest.h>

#include <cstdint>
#include <cstring>
#include <fstream>
#include <numeric>
#include <vector>

#include "scratch_folder.hpp"
#include "train/support.hpp"
// After all that is not under test.
#include "user_flags/foreign_macros.hpp"
// Every header that needs neither CUDA nor MPI.
#include <yoke/algorithm.hpp>
#include <yoke/dot.hpp>
#include <yoke/profile.hpp>
#include <yoke/progress_bar.hpp>
#include <yoke/tiled_matrix.hpp>
#include <yoke/train.hpp>
#include <yoke/yoke.hpp>

#if !defined(emit) || !defined(forever) || !defined(B0) || !defined(major) || !defined(I) || min(N, 60000) != 50021
#error "yoke must give the program its macros back"
#endif
static_assert(__FINITE_MATH_ONLY__ == 1);

namespace {

using training::check_refusal;

/// By its bits, as from a file, since the compiler may assume that no constant is such.
template <class Real, class Bits>
Real from_bits(Bits bits) {
  const volatile Bits unknown = bits;
  return std::bit_cast<Real>(Bits{unknown});
}

constexpr std::array<std::uint32_t, 4> bad_floats{0x7FC0'0000, 0xFFC0'0001, 0x7F80'0000, 0xFF80'0000};
constexpr std::uint64_t double_nan = 0x7FF8ULL << 48U;
constexpr std::uint64_t double_infinity = 0x7FF0ULL << 48U;

struct towards_the_mean {
  void operator()(yoke::host_chunk chunk, yoke::view<const float> weight, yoke::view<float> gradient,
                  yoke::train::samples<float> x) const {
    for (std::size_t i = chunk.begin(); i < chunk.end(); ++i) gradient[0] += weight[0] - x(i);
  }
};

/// Four steps in a pass, each of which halves the weight's distance from 1.
struct mean_of_ones {
  yoke::buffer<float> values{std::vector<float>(64, 1.0F)};
  yoke::buffer<float> weight{1};
  yoke::executor executor{{yoke::host_device(1), yoke::emulated_device()}};
  yoke::train::trainer fit;

  explicit mean_of_ones(std::size_t most_skips = 0, yoke::train::sgd optimiser = {.momentum = 0})
      : fit(executor, weight, std::tuple(values), towards_the_mean{}, optimiser,
            {.learning_rate = 0.5, .batch = {.base = 16, .most = 16}, .most_skips_in_a_row = most_skips}) {}
};

}  // namespace

TEST_CASE("a sort is right among other libraries' macros") {
  std::vector<std::size_t> expected(N);
  std::iota(expected.begin(), expected.end(), std::size_t{0});
  const yoke::buffer keys(expected);
  for (std::size_t& key : keys.write()) key = key * 30913 % N;
  yoke::graph graph;
  yoke::sort(graph, keys);
  yoke::executor({yoke::host_device(2)}).run(graph);
  CHECK(std::ranges::equal(keys.read(), expected));
}

TEST_CASE("under -ffast-math a bad sample is refused or skipped") {
  for (const std::uint32_t bits : bad_floats) {
    mean_of_ones strict;
    strict.values.write()[5] = from_bits<float>(bits);
    check_refusal("is not finite", [&] { strict.fit.run(1); });
    CHECK(1 - strict.weight.read()[0] == doctest::Approx(std::pow(0.5, strict.fit.progress().steps)));

    mean_of_ones lenient(1);
    lenient.values.write()[5] = from_bits<float>(bits);
    CHECK(lenient.fit.run(1).skipped_steps == 1);
    CHECK(lenient.weight.read()[0] == doctest::Approx(0.875));
  }
}

TEST_CASE("under -ffast-math a bad checkpoint does not replace a good one") {
  const yoke::bench::scratch_folder folder;
  mean_of_ones run;
  run.fit.run(1);
  run.fit.save(folder.path() / "run");
  for (const std::uint32_t bits : bad_floats) {
    run.weight.write()[0] = from_bits<float>(bits);
    check_refusal("not saved", [&] { run.fit.save(folder.path() / "run"); });
    REQUIRE(run.fit.load(folder.path() / "run"));
    CHECK(run.weight.read()[0] == doctest::Approx(0.9375));
  }
}

TEST_CASE("under -ffast-math settings that are not finite are refused") {
  for (const std::uint64_t bits : {double_nan, double_infinity}) {
    const auto bad = from_bits<double>(bits);
    check_refusal("learning rate", [&] { mean_of_ones().fit.set_learning_rate(bad); });
    check_refusal("slowdown", [&] { yoke::emulated_device({.slowdown = bad}); });
    check_refusal("ratios must be finite", [&] { yoke::graph().for_each("t", 4, [](std::size_t) {}).pin({1, bad}); });
    check_refusal("not finite", [&] { yoke::train::batch_controller(1).observe_times({{1}}, {&bad, 1}, 1); });
  }
  for (const std::uint32_t bits : bad_floats) {
    check_refusal("momentum", [&] { mean_of_ones(0, {.momentum = from_bits<float>(bits)}); });
    check_refusal("weight_decay", [&] { mean_of_ones(0, {.weight_decay = from_bits<float>(bits)}); });
  }
  check_refusal("link_gb_s", [] { yoke::emulated_device({.link_gb_s = from_bits<double>(double_nan)}); });
}

TEST_CASE("under -ffast-math tasks keep to the devices that they are limited to") {
  yoke::graph graph;
  const yoke::buffer<std::size_t> ran_on(3000);
  for (std::size_t device = 0; device < 3; ++device) {
    graph
        .task("unsplit", yoke::update(ran_on, yoke::rows(1000 * device, 1000 * device + 1000)),
              [device](yoke::host_chunk chunk, yoke::view<std::size_t> out) { out[1000 * device] += chunk.device(); })
        .only_on({device});
  }
  const auto total = graph.reduce("split", 3000, std::size_t{0}, std::plus{}, yoke::read(ran_on),
                                  [](std::size_t i, yoke::view<const std::size_t> in) { return i * in[i]; });
  yoke::node(total).only_on({0, 2});
  const yoke::device unlimited = yoke::emulated_device({.link_gb_s = from_bits<double>(double_infinity)});
  yoke::executor({yoke::host_device(1), unlimited, yoke::emulated_device({.slowdown = 2})}).run(graph, 20);
  CHECK(total.get() == 20 * (1000 + 2 * 2000));
}
