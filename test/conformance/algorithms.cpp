// The algorithms on the platforms of without_cuda.cpp, and what needs no GPU to show.
#include "algorithms.hpp"

#include <array>
#include <atomic>
#include <stdexcept>
#include <stop_token>
#include <string>

namespace conformance::algorithms {

TEST_CASE("any stretch of a merge of many runs equals that of a stable sort") {
  in_every_trial([](trial& t) {
    const std::size_t block = t.dice.between(1, 200);
    numbers runs = t.draw(t.size / 4);
    yoke::detail::for_each_piece({0, runs.size()}, block, [&](yoke::range run) {
      std::sort(runs.data() + run.begin, runs.data() + run.end, low_byte_first{});
    });
    numbers sorted;
    for (const wide from : stable_order(runs)) sorted.push_back(runs[from]);

    const std::size_t begin = t.dice.between(0, runs.size());
    const std::size_t end = t.dice.between(begin, runs.size());
    std::vector<yoke::range> all;
    yoke::detail::for_each_piece({0, runs.size()}, block, [&](yoke::range run) { all.push_back(run); });
    if (all.empty()) return;
    yoke::detail::run_cutter cutter(runs.data(), all, low_byte_first{});
    cutter.take_least(begin);
    std::vector<yoke::detail::record<number>> merged(end - begin);
    yoke::detail::merge_runs(yoke::detail::record_arrays<number>{runs.data()}, cutter.take_least(end - begin),
                             low_byte_first{}, std::span(merged));
    CHECK(std::ranges::equal(merged, std::span(sorted).subspan(begin, end - begin), {},
                             &yoke::detail::record<number>::key));
  });
}

TEST_CASE("sort copes with parts that are merged in several slices") {
  using heavy = std::array<wide, 16>;
  std::vector<heavy> expected(20011);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i].fill(mix(i));
  const buffer keys(expected);
  yoke::graph graph;
  yoke::sort(graph, keys).pin({1, 1, 1});
  yoke::executor({yoke::host_device(2), yoke::emulated_device(), yoke::emulated_device()}).run(graph);
  std::ranges::sort(expected);
  CHECK(holds(keys, expected));
}

TEST_CASE("a copy_if that converts is right after a sort that stays on the devices") {
  on_every_rig([](const device_list& devices) {
    const buffer keys(numbers{9, 4, 7, 1});
    const buffer<double> kept(2);
    yoke::graph graph;
    yoke::sort(graph, keys);
    yoke::copy_if(graph, keys, kept, less_than{5});
    yoke::executor(devices).run(graph);
    CHECK(holds(kept, {1.0, 4.0}));
  });
}

TEST_CASE("on CPUs a scan rounds alike for any split") {
  std::vector<float> terms(10007);
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = static_cast<float>(mix(i) >> (20 + i % 40));
  const auto sums_on = [&](const device_list& devices) {
    std::vector<float> sums = terms;
    const auto in_place = yoke::borrow(sums);
    yoke::graph graph;
    yoke::inclusive_scan(graph, in_place, in_place);
    yoke::executor(devices).run(graph);
    return sums;
  };
  const std::vector<float> on_one_thread = sums_on({yoke::host_device(1)});
  CHECK(on_one_thread.back() == doctest::Approx(std::accumulate(terms.begin(), terms.end(), 0.0)));
  on_every_rig([&](const device_list& devices) { CHECK(sums_on(devices) == on_one_thread); });
}

TEST_CASE("an exception from an algorithm's function comes out of run, and the next run is right") {
  on_every_rig([](const device_list& devices) {
    const buffer in(numbers(1000, 1));
    const buffer<number> out(1000);
    bool broken = true;
    yoke::graph graph;
    yoke::exclusive_scan(graph, in, out, 0U, [&](number a, number b) {
      if (broken && a + b > 900) throw std::range_error("too much");
      return a + b;
    });
    yoke::executor executor(devices);
    CHECK_THROWS_AS(executor.run(graph), std::range_error);
    broken = false;
    executor.run(graph);
    CHECK(out.read().back() == 999);
  });
}

TEST_CASE("a sort loses nothing when its comparison answers at random, throws, or stops the run") {
  in_every_trial([](trial& t) {
    const numbers values = t.draw(t.size);
    const buffer keys(values);
    const buffer positions(positions_below(t.size));
    const bool at_random = t.dice.one_in(2);
    const bool throws = t.dice.one_in(2);
    const std::size_t last_call = t.dice.below(1 + t.size * std::bit_width(t.size));
    std::atomic<std::size_t> calls = 0;
    std::stop_source stop;
    yoke::graph graph;
    yoke::sort_by_key(graph, keys, positions, [&](number a, number b) {
      const std::size_t call = calls++;
      if (at_random) return mix(call) % 2 == 0;
      if (call == last_call && throws) throw std::range_error("no order");
      if (call == last_call) stop.request_stop();
      return a < b;
    });
    try {
      t.executor().run(graph, 1, stop.get_token());
    } catch (const std::range_error&) {
      CHECK(throws);
    }
    CHECK(moved_together(values, keys, positions));
  });
}

TEST_CASE("NaNs come last by each of the standard's plain comparisons") {
  const auto check = []<class T>(T nan, auto less, T first, T last) {
    const buffer keys(std::vector<T>{2, nan, 1, -nan, 3});
    yoke::graph graph;
    yoke::sort(graph, keys, less);
    yoke::executor({yoke::host_device(1)}).run(graph);
    CHECK(std::ranges::equal(keys.read().first(3), std::array<T, 3>{first, 2, last}));
  };
  check(std::nanf(""), std::ranges::less{}, 1.0F, 3.0F);
  check(std::nan(""), std::greater<double>{}, 3.0, 1.0);  // NOLINT(modernize-use-transparent-functors): the case
  check(std::nanl(""), std::less<>{}, 1.0L, 3.0L);
}

TEST_CASE("float counts go past 2^24") {
  constexpr std::size_t count = (std::size_t{1} << 24U) + 2;
  const buffer<float> counts(2);
  yoke::graph graph;
  yoke::histogram(graph, buffer<std::uint8_t>(count), counts, 0, 2);
  yoke::executor({yoke::host_device(1)}).run(graph);
  CHECK(holds(counts, {static_cast<float>(count), 0}));
}

TEST_CASE("a scan is as wide as its output and its operation allow") {
  using yoke::detail::joined_as;
  using byte = std::uint8_t;
  const auto of_bytes = [](byte a, byte b) { return a + b; };
  // NOLINTBEGIN(modernize-use-transparent-functors): the fixed type is the case
  static_assert(std::is_same_v<joined_as<byte, wide, std::plus<int>>, int>);
  static_assert(std::is_same_v<joined_as<byte, wide, std::plus<wide>>, wide>);
  // NOLINTEND(modernize-use-transparent-functors)
  static_assert(std::is_same_v<joined_as<byte, wide, decltype(of_bytes)>, byte>);
  static_assert(std::is_same_v<joined_as<bool, byte, std::plus<>>, byte>);
  static_assert(std::is_same_v<joined_as<int, byte, std::plus<>>, int>);
  static_assert(std::is_same_v<joined_as<int, wide, yoke::maximum>, std::int64_t>);
  static_assert(std::is_same_v<joined_as<int, float, std::plus<>>, double>);
  static_assert(std::is_same_v<joined_as<int, float, std::bit_xor<>>, int>);
  static_assert(std::is_same_v<joined_as<float, wide, std::plus<>>, float>);

  const buffer<double> sums(3);
  yoke::graph graph;
  yoke::inclusive_scan(graph, buffer(std::vector{0x1p24F, 1.0F, 1.0F}), sums);
  yoke::executor({yoke::host_device(1)}).run(graph);
  CHECK(holds(sums, {0x1p24, 0x1p24 + 1, 0x1p24 + 2}));
}

TEST_CASE("algorithms name themselves when they refuse their arguments") {
  const buffer<number> four(4);
  const buffer<number> five(5);
  const buffer<number> table(4, 2);
  const buffer<wide> wide_five(5);
  const buffer<int> counts(4);
  const buffer<double> reals(4);
  yoke::graph graph;
  const auto refuses = [](const std::string& message, const std::function<void()>& add) {
    CHECK_THROWS_WITH_AS(add(), doctest::Contains(message.c_str()), yoke::error);
  };
  refuses("copy: its buffers must have one shape, not 4 x 1 and 5 x 1", [&] { yoke::copy(graph, four, wide_five); });
  refuses("copy: the input and the output are the same", [&] { yoke::copy(graph, four, four); });
  refuses("transform: its buffers must have one shape", [&] { yoke::transform(graph, four, table, scramble{}); });
  refuses("transform: its buffers", [&] { yoke::transform(graph, four, five, four, std::minus<>{}); });
  refuses("transform: its buffers", [&] { yoke::transform(graph, four, four, five, std::minus<>{}); });
  refuses("transform_reduce: its buffers", [&] { yoke::transform_reduce(graph, four, five, wide{0}); });
  refuses("inclusive_scan: its buffers must have one column", [&] { yoke::inclusive_scan(graph, table, table); });
  refuses("exclusive_scan: its buffers must have one shape",
          [&] { yoke::exclusive_scan(graph, four, wide_five, wide{0}); });
  refuses("histogram: it needs at least one bin",
          [&] { yoke::histogram(graph, four, buffer<int>(0), remainder_less_two{}); });
  refuses("histogram: the input and the counts are the same", [&] { yoke::histogram(graph, counts, counts, 0, 4); });
  refuses("histogram: the lower bound must be less", [&] { yoke::histogram(graph, reals, counts, 1.0, 1.0); });
  refuses("histogram: the lower bound must be less", [&] { yoke::histogram(graph, reals, counts, 0.0, std::nan("")); });
  refuses("histogram: the distance", [&] { yoke::histogram(graph, reals, counts, 0.0, HUGE_VAL); });
  refuses("histogram: the distance", [&] { yoke::histogram(graph, wide_five, counts, -HUGE_VAL, 0); });
  refuses("copy_if: its buffers must have one column", [&] { yoke::copy_if(graph, four, table, less_than{1}); });
  refuses("sort: its buffers must have one column, and one is 4 x 2", [&] { yoke::sort(graph, table); });
  refuses("sort_by_key: its buffers must have one shape",
          [&] { yoke::sort_by_key(graph, four, wide_five, low_byte_first{}); });
  refuses("sort_by_key: the keys and the values are the same", [&] { yoke::sort_by_key(graph, four, four); });
}

}  // namespace conformance::algorithms
