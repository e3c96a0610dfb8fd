#pragma once

// Algorithms whose bounds, counts or sums do not fit the elements' type.
#include <yoke/algorithm.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "algorithm_trial.hpp"

namespace conformance::algorithms {

template <class T>
std::vector<std::int64_t> even_counts(yoke::executor& executor, const std::vector<T>& values, std::size_t bins,
                                      long double lower, long double upper) {
  const yoke::buffer<std::int64_t> counts(bins);
  yoke::graph graph;
  yoke::histogram(graph, yoke::buffer(values), counts, lower, upper);
  executor.run(graph);
  return {counts.read().begin(), counts.read().end()};
}

TEST_CASE("a histogram's bounds may span its elements' type, exceed it, or lie between its values") {
  using counts = std::vector<std::int64_t>;
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    std::vector<std::int8_t> bytes;
    for (int value = -128; value < 128; ++value) bytes.push_back(static_cast<std::int8_t>(value));
    CHECK(even_counts(executor, bytes, 4, -128, 128) == counts{64, 64, 64, 64});
    CHECK(even_counts(executor, bytes, 4, -400, 400) == counts{0, 128, 128, 0});
    CHECK(even_counts(executor, bytes, 2, -1e300, 3e300) == counts{256, 0});
    CHECK(even_counts(executor, bytes, 2, 128, 300) == counts{0, 0});
    CHECK(even_counts(executor, bytes, 2, -300, -128) == counts{0, 0});
    CHECK(even_counts(executor, bytes, 3, -1.5, 1.5) == counts{1, 1, 1});
    CHECK(even_counts(executor, bytes, 2, 0.5, 5.5) == counts{2, 3});
    CHECK(even_counts(executor, bytes, 1, 0.25, 0.75) == counts{0});

    constexpr std::uint64_t third = UINT64_MAX / 3;
    const std::vector<std::uint64_t> words{0, third - 1, third, third + 1, 2 * third, 2 * third + 1, UINT64_MAX};
    CHECK(even_counts(executor, words, 3, 0, 0x1p64) == counts{3, 2, 2});
    CHECK(even_counts(executor, words, 3, 0, UINT64_MAX) == counts{2, 2, 2});

    constexpr double most = std::numeric_limits<double>::max();
    const std::vector reals{-most, -0.6 * most, -0.1 * most, 0.0, 0.4 * most, 0.9 * most, most};
    CHECK(even_counts(executor, reals, 4, -most, most) == counts{2, 1, 2, 1});
  });
}

TEST_CASE("a count that does not fit its type is an error") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<std::int8_t> in(300);
    std::fill_n(in.write().begin(), 255, std::int8_t{1});
    const yoke::buffer<std::uint8_t> counts(2);
    yoke::graph graph;
    yoke::histogram(graph, in, counts, 0, 2);
    yoke::executor executor(devices);
    executor.run(graph);
    CHECK(holds(counts, {45, 255}));
    in.write()[299] = 1;
    CHECK_THROWS_WITH_AS(executor.run(graph), doctest::Contains("histogram: bin 1 has 256 elements"), yoke::error);
  });
}

TEST_CASE("scans work in the type of a wider output, and a dot product in that of a wider init") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t n = 1000;
    const yoke::buffer flags(std::vector<std::uint8_t>(n, 1));
    const yoke::buffer sizes(std::vector<int>(n, -(1 << 26)));
    const yoke::buffer<std::int64_t> places(n);
    const yoke::buffer<std::int64_t> offsets(n);
    yoke::graph graph;
    yoke::inclusive_scan(graph, flags, places);
    yoke::exclusive_scan(graph, sizes, offsets, 0);
    const auto dot = yoke::transform_reduce(graph, sizes, sizes, std::int64_t{0});
    yoke::executor(devices).run(graph);
    std::vector<std::int64_t> expected(n);
    std::iota(expected.begin(), expected.end(), 1);
    CHECK(holds(places, expected));
    for (std::int64_t& each : expected) each = (1 - each) * (1 << 26);
    CHECK(holds(offsets, expected));
    CHECK(dot.get() == std::int64_t{n} << 52U);
  });
}

}  // namespace conformance::algorithms
