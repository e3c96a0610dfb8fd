#pragma once

// The algorithms against the standard library's. They are apart from suite.hpp, since Thrust is slow to compile.
#include <yoke/algorithm.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "algorithm_trial.hpp"
#include "narrow_types.hpp"
#include "sort_orders.hpp"

namespace conformance::algorithms {

using wide = std::uint64_t;
using yoke::buffer;

struct scramble {
  YOKE_HD number operator()(number x) const { return static_cast<number>(mix(x)); }
};

/// The high half is a and the low half b in x -> (a | 1) x + b. Composing those is associative and does not commute.
struct then {
  YOKE_HD wide operator()(wide first, wide second) const {
    const wide factor = (second >> 32U) | 1U;
    return ((((first >> 32U) | 1U) * factor) << 32U) | static_cast<number>(factor * first + second);
  }
};

struct to_map {
  YOKE_HD wide operator()(number x) const { return mix(x + 1ULL); }
};

struct less_than {
  number bound;

  YOKE_HD bool operator()(number x) const { return x < bound; }
};

/// From -2, so that some bins are negative.
struct remainder_less_two {
  YOKE_HD int operator()(number x) const { return static_cast<int>(x % 101) - 2; }
};

struct low_byte_first {
  YOKE_HD bool operator()(number a, number b) const { return a % 256 < b % 256; }
};

/// Where each key of a stable sort by low_byte_first comes from. Clang 19 warns about GCC 12's std::stable_sort.
inline std::vector<wide> stable_order(const numbers& keys) {
  std::vector<wide> order(keys.size());
  std::iota(order.begin(), order.end(), wide{0});
  std::ranges::sort(order, [&](wide a, wide b) { return std::pair(keys[a] % 256, a) < std::pair(keys[b] % 256, b); });
  return order;
}

struct write_index {
  YOKE_HD void operator()(std::size_t i, yoke::view<wide> out) const { out[i] = i; }
};

TEST_CASE("fill, copy and transform equal the standard's, for any columns and in place") {
  in_every_trial([](trial& t) {
    const auto columns = t.dice.pick<std::size_t>({1, 1, 3, 0});
    const buffer<number> in(t.size, columns);
    const buffer<number> scrambled(t.size, columns);
    const buffer<wide> widened(t.size, columns);
    const buffer<number> difference(t.size, columns);
    yoke::graph graph;
    yoke::fill(graph, difference, 7);
    yoke::copy(graph, in, widened);
    yoke::transform(graph, in, scrambled, scramble{});
    yoke::transform(graph, scrambled, scrambled, scramble{});
    yoke::transform(graph, difference, in, difference, std::minus<>{});
    t.run(graph, in, [&](numbers values) {
      CHECK(holds(widened, {values.begin(), values.end()}));
      numbers expected(values.size(), 7);
      std::ranges::transform(expected, values, expected.begin(), std::minus<>{});
      CHECK(holds(difference, expected));
      for (int pass = 0; pass < 2; ++pass) std::ranges::transform(values, values.begin(), scramble{});
      CHECK(holds(scrambled, values));
    });
  });
}

TEST_CASE("transform_reduce equals the standard's, for any columns") {
  in_every_trial([](trial& t) {
    const auto columns = t.dice.pick<std::size_t>({1, 1, 3, 0});
    const buffer<number> in(t.size, columns);
    const numbers weights = t.draw(t.size * columns);
    const buffer<number> other(t.size, columns);
    std::ranges::copy(weights, other.write().begin());
    yoke::graph graph;
    const auto sum = yoke::transform_reduce(graph, in, wide{5}, std::plus<>{}, std::identity{});
    const auto dot = yoke::transform_reduce(graph, in, other, wide{9});
    const auto gap = yoke::transform_reduce(graph, in, other, number{0}, yoke::maximum{}, std::minus<>{});
    t.run(graph, in, [&](const numbers& values) {
      CHECK(sum.get() == std::accumulate(values.begin(), values.end(), wide{5}));
      CHECK(dot.get() == std::inner_product(values.begin(), values.end(), weights.begin(), wide{9}));
      CHECK(gap.get() == std::inner_product(values.begin(), values.end(), weights.begin(), number{0}, yoke::maximum{},
                                            std::minus<>{}));
    });
  });
}

TEST_CASE("scans equal the standard's for an operation that does not commute, and in place") {
  in_every_trial([](trial& t) {
    const wide init = t.dice.next();
    const buffer<number> in(t.size);
    const buffer<wide> maps(t.size);
    const buffer<wide> inclusive(t.size);
    const buffer<wide> from_init(t.size);
    yoke::graph graph;
    yoke::transform(graph, in, maps, to_map{});
    yoke::inclusive_scan(graph, maps, inclusive, then{});
    yoke::inclusive_scan(graph, maps, from_init, then{}, init);
    yoke::exclusive_scan(graph, maps, maps, init, then{});
    t.run(graph, in, [&](const numbers& values) {
      std::vector<wide> steps(t.size);
      std::vector<wide> expected(t.size);
      std::ranges::transform(values, steps.begin(), to_map{});
      std::inclusive_scan(steps.begin(), steps.end(), expected.begin(), then{});
      CHECK(holds(inclusive, expected));
      std::inclusive_scan(steps.begin(), steps.end(), expected.begin(), then{}, init);
      CHECK(holds(from_init, expected));
      std::exclusive_scan(steps.begin(), steps.end(), expected.begin(), init, then{});
      CHECK(holds(maps, expected));
    });
  });
}

TEST_CASE("scans add in the type of init, or else of the input") {
  in_every_trial([](trial& t) {
    const buffer<number> in(t.size);
    const buffer<wide> offsets(t.size);
    yoke::graph graph;
    yoke::exclusive_scan(graph, in, offsets, wide{1});
    yoke::inclusive_scan(graph, in, in);
    t.run(graph, in, [&](numbers values) {
      std::vector<wide> expected(t.size);
      std::exclusive_scan(values.begin(), values.end(), expected.begin(), wide{1});
      CHECK(holds(offsets, expected));
      std::inclusive_scan(values.begin(), values.end(), values.begin());
      CHECK(holds(in, values));
    });
  });
}

TEST_CASE("histogram counts what a loop counts, afresh in each epoch") {
  in_every_trial([](trial& t) {
    const auto lower = static_cast<number>(t.dice.below(3));
    const auto upper = t.dice.pick<number>({3, 1000, ~0U});
    const buffer<number> in(t.size, t.dice.pick<std::size_t>({1, 1, 3}));
    const buffer<int> by_function(std::vector<int>(t.dice.between(1, 120), 5));
    const buffer<wide> even(t.dice.between(1, 20), 3);
    yoke::graph graph;
    yoke::histogram(graph, in, by_function, remainder_less_two{});
    yoke::histogram(graph, in, even, lower, upper);
    t.run(graph, in, [&](const numbers& values) {
      std::vector<int> expected(by_function.rows());
      std::vector<wide> expected_even(even.rows() * 3);
      for (const number value : values) {
        const int bin = remainder_less_two{}(value);
        if (bin >= 0 && std::cmp_less(bin, expected.size())) ++expected[bin];
        if (value >= lower && value < upper) ++expected_even[(value - lower) * expected_even.size() / (upper - lower)];
      }
      CHECK(holds(by_function, expected));
      CHECK(holds(even, expected_even));
    });
  });
}

TEST_CASE("even bins hold their lower edge, and no NaN or infinity") {
  using limits = std::numeric_limits<double>;
  on_every_rig([](const device_list& devices) {
    const buffer reals(std::vector{-1.0, -0.5, -0.0, 0.25, std::nextafter(1.0, 0.0), 1.0, -1.5, limits::quiet_NaN(),
                                   limits::infinity(), -limits::infinity()});
    const buffer bytes(std::vector<std::int8_t>{-128, -101, -100, -51, -50, 0, 99, 100, 127});
    const buffer<int> of_reals(4);
    const buffer<int> of_bytes(4);
    yoke::graph graph;
    yoke::histogram(graph, reals, of_reals, -1.0, 1.0);
    yoke::histogram(graph, bytes, of_bytes, -100, 100);
    yoke::executor(devices).run(graph);
    CHECK(holds(of_reals, {1, 1, 2, 1}));
    CHECK(holds(of_bytes, {2, 1, 1, 1}));
  });
}

TEST_CASE("copy_if equals the standard's, leaves the other rows, and works in place") {
  in_every_trial([](trial& t) {
    const less_than keeps{t.dice.pick<number>({0, 1, 500, 1U << 31U, ~0U})};
    numbers expected = t.draw(t.size + t.dice.below(3));
    const buffer<number> in(t.size);
    const buffer<number> out(expected);
    yoke::graph graph;
    const auto count = yoke::copy_if(graph, in, out, keeps);
    const auto count_in_place = yoke::copy_if(graph, in, in, keeps);
    t.run(graph, in, [&](numbers values) {
      const auto end = std::ranges::copy_if(values, expected.begin(), keeps).out;
      CHECK(count.get() == static_cast<std::size_t>(end - expected.begin()));
      CHECK(holds(out, expected));
      std::copy(expected.begin(), end, values.begin());
      CHECK(count_in_place.get() == count.get());
      CHECK(holds(in, values));
    });
  });
}

TEST_CASE("copy_if needs room only for what it selects") {
  on_every_rig([](const device_list& devices) {
    const buffer in(numbers{9, 1, 8, 2, 7});
    const buffer<number> out(2);
    yoke::graph graph;
    yoke::copy_if(graph, in, out, less_than{5});
    yoke::executor executor(devices);
    executor.run(graph);
    CHECK(holds(out, {1, 2}));
    in.write()[0] = 3;
    CHECK_THROWS_WITH_AS(executor.run(graph), "copy_if: 3 elements were selected, and the output has 2 rows",
                         yoke::error);
  });
}

TEST_CASE("sort equals the standard's") {
  in_every_trial([](trial& t) {
    const buffer<number> keys(t.size);
    const buffer<wide> falling(t.size);
    yoke::graph graph;
    yoke::copy(graph, keys, falling);
    yoke::sort(graph, falling, std::greater<>{});
    yoke::sort(graph, keys);
    t.run(graph, keys, [&](numbers values) {
      std::ranges::sort(values);
      CHECK(holds(keys, values));
      CHECK(holds(falling, {values.rbegin(), values.rend()}));
    });
  });
}

TEST_CASE("sort_by_key equals a stable sort") {
  in_every_trial([](trial& t) {
    const buffer<number> keys(t.size);
    const buffer<wide> positions(t.size);
    yoke::graph graph;
    graph.for_each("positions", t.size, yoke::overwrite(positions), write_index{});
    yoke::sort_by_key(graph, keys, positions, low_byte_first{});
    t.run(graph, keys, [&](const numbers& values) {
      const std::vector<wide> order = stable_order(values);
      CHECK(holds(positions, order));
      numbers sorted;
      for (const wide from : order) sorted.push_back(values[from]);
      CHECK(holds(keys, sorted));
    });
  });
}

TEST_CASE("sort_by_key moves rows of values, and transpose turns them") {
  in_every_trial([](trial& t) {
    const std::size_t size = std::min<std::size_t>(t.size, 1500);
    const buffer<number> keys(size);
    const buffer<wide> rows(size, 3);
    const buffer<wide> turned(3, size);
    yoke::graph graph;
    graph.host_task("number", yoke::overwrite(rows),
                    [](yoke::view<wide> all) { std::iota(all.begin(), all.end(), wide{0}); });
    yoke::sort_by_key(graph, keys, rows, low_byte_first{});
    yoke::transpose(graph, rows, turned);
    t.run(graph, keys, [&](const numbers& values) {
      const std::vector<wide> order = stable_order(values);
      std::vector<wide> expected(3 * size);
      for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = 3 * order[i % size] + i / size;
      CHECK(holds(turned, expected));
      CHECK(std::ranges::is_sorted(keys.read(), low_byte_first{}));
    });
  });
}

TEST_CASE("keys that are on devices with memories stay there through a sort and a copy_if") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t size = 40'000;
    const buffer<number> source(size);
    const buffer<number> keys(size);
    const buffer<number> kept(size);
    numbers expected(size);
    for (std::size_t i = 0; i < size; ++i) source.write()[i] = expected[i] = static_cast<number>(mix(i) % 5000);
    yoke::graph graph;
    yoke::copy(graph, source, keys);
    yoke::sort(graph, keys);
    const auto count = yoke::copy_if(graph, keys, kept, less_than{2500});
    yoke::executor executor(devices, yoke::policies::even{});
    executor.run(graph);
    const yoke::report again = executor.run(graph);
    std::size_t bytes_out = 0;
    for (const yoke::device_report& each : again.devices()) bytes_out += each.bytes_out;
    // A share of a CPU's would have come to the host.
    if (std::ranges::all_of(again.devices(), [](const yoke::device_report& each) {
          return each.peak_memory_bytes > 0 && each.indices > 0;
        }))
      CHECK(bytes_out <= (devices.size() == 1 ? 8192 : size * sizeof(number) + 8192));
    std::ranges::sort(expected);
    CHECK(holds(keys, expected));
    CHECK(count.get() == static_cast<std::size_t>(std::ranges::lower_bound(expected, 2500U) - expected.begin()));
    CHECK(std::ranges::equal(kept.read({0, count.get()}), std::span(expected).first(count.get())));
  });
}

TEST_CASE("an algorithm's node stands for all its tasks") {
  on_every_rig([](const device_list& devices) {
    const numbers values{5, 3, 9, 1};
    numbers sorted(values.size());
    const auto out = yoke::borrow(sorted);
    std::size_t seen = 0;
    yoke::graph graph;
    const yoke::node late = graph.host_task("late", [&] { seen += 1; });
    const auto count = yoke::copy_if(graph, yoke::borrow(values), out, less_than{6});
    yoke::sort(graph, out).only_on({devices.size() - 1}).precede(late);
    graph.host_task("note", yoke::read(count), [&](std::size_t kept) { seen = 10 * kept; }).precede(late);
    yoke::executor executor(devices);
    executor.run(graph);
    CHECK(sorted == numbers{0, 1, 3, 5});
    CHECK(seen == 31);
    late.precede(count);
    CHECK_THROWS_WITH_AS(executor.run(graph), doctest::Contains("cycle"), yoke::error);
  });
}

TEST_CASE("algorithms run in every pass of a loop") {
  on_every_rig([](const device_list& devices) {
    numbers expected(9000);
    std::iota(expected.begin(), expected.end(), 0U);
    const buffer keys(expected);
    yoke::graph pass;
    yoke::transform(pass, keys, keys, scramble{});
    yoke::sort(pass, keys);
    yoke::inclusive_scan(pass, keys, keys);
    yoke::graph graph;
    graph.repeat("thrice", 3, pass);
    yoke::executor(devices).run(graph, 2);
    for (int round = 0; round < 6; ++round) {
      std::ranges::transform(expected, expected.begin(), scramble{});
      std::ranges::sort(expected);
      std::inclusive_scan(expected.begin(), expected.end(), expected.begin());
    }
    CHECK(holds(keys, expected));
  });
}

}  // namespace conformance::algorithms
