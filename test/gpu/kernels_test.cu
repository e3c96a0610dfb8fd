#include "gpus.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <ranges>

namespace yoke::test {
namespace {

struct count_visits {
  YOKE_HD void operator()(std::size_t row, std::size_t column, view<std::uint64_t> visits) const {
    visits(row, column) += 1 + row * visits.columns() + column;
  }
};

/// Ends in a multiplication, which a compiler would like to fuse with the addition that follows.
struct inexact_product {
  YOKE_HD float operator()(std::size_t i) const {
    return static_cast<float>(i % 1013) * 0.1F * (i % 3 == 0 ? -1.7F : 0.9F);
  }
  YOKE_HD float operator()(std::size_t row, std::size_t column) const { return (*this)(row * 31 + column); }
};

/// Too large for 256 lanes.
struct wide {
  float parts[50];  // NOLINT(modernize-avoid-c-arrays): std::array is not for GPUs
};

struct make_wide {
  YOKE_HD wide operator()(std::size_t i) const {
    wide made{};
    for (std::size_t k = 0; k < 50; ++k) made.parts[k] = inexact_product{}(i + k);
    return made;
  }
};

struct add_wide {
  YOKE_HD wide operator()(wide a, const wide& b) const {
    for (std::size_t k = 0; k < 50; ++k) a.parts[k] += b.parts[k];
    return a;
  }
};

struct add_to_bins {
  YOKE_HD std::size_t operator()(std::size_t i, accumulator<std::int8_t> bytes, accumulator<std::uint16_t> shorts,
                                 accumulator<int> ints, accumulator<std::int64_t> longs, accumulator<float> floats,
                                 accumulator<double> doubles) const {
    const std::size_t bin = i % bytes.rows();
    bytes.add(bin, -3);
    shorts.add(bin, 40001);
    ints.add(bin, -5);
    longs.add(bin, -(std::int64_t{1} << 33));
    floats.add(bin, 0.5F);
    doubles.add(bin, 0.25);
    return 1;
  }
};

struct add_round_the_ring {
  YOKE_HD void operator()(std::size_t i, accumulator<int> ring) const {
    ring.add((i + ring.rows() - 1) % ring.rows(), 1);
    ring.add((i + 1) % ring.rows(), static_cast<int>(i));
  }
};

struct blur {
  YOKE_HD void operator()(std::size_t i, view<const unsigned> in, view<unsigned> out) const {
    out[i] = 3 * in[(i + in.rows() - 1) % in.rows()] + 5 * in[i] + 7 * in[(i + 1) % in.rows()];
  }
};

/// Reads through one view what it has written through another, so neither may be taken for unaliased.
struct double_twice {
  YOKE_HD void operator()(std::size_t i, view<const unsigned> in, view<unsigned> out) const {
    out[i] = in[i] + 1;
    out[i] = 2 * in[i];
  }
};

template <class T>
bool all_equal(const buffer<T>& values, T expected) {
  return std::ranges::all_of(values.read(), [&](T value) { return value == expected; });
}

template <class Size>
void check_sum_has_the_cpus_bits(Size size) {
  graph tasks;
  const auto sum = tasks.reduce("sum", size, 0.5F, std::plus<>{}, inexact_product{});
  executor({host_device(1)}).run(tasks);
  const auto expected = std::bit_cast<std::uint32_t>(sum.get());
  for (const int devices : {1, 3}) {
    executor(gpus(devices)).run(tasks, 2);
    CHECK(std::bit_cast<std::uint32_t>(sum.get()) == expected);
  }
}

}  // namespace

TEST_CASE("for_each visits each element of a shape once") {
  executor runner(gpus(3));
  for (const shape size :
       {shape{1, 1}, shape{2, 255}, shape{1000, 3}, shape{257, 257}, shape{3, 700'001}, shape{900'001, 1}}) {
    CAPTURE(size.rows);
    const buffer<std::uint64_t> visits(size.rows, size.columns);
    graph tasks;
    tasks.for_each("visit", size, update(visits), count_visits{});
    runner.run(tasks);
    CHECK(std::ranges::equal(visits.read(), std::views::iota(std::size_t{1}, size.rows * size.columns + 1)));
  }
}

TEST_CASE("a lambda's captures and a scalar reach the kernel") {
  const buffer<double> values(10'000);
  const scalar<double> scale(0.5);
  const char offset = 7;
  graph tasks;
  tasks.for_each("fill", values.rows(), read(scale), overwrite(values),
                 [offset] YOKE_HD(std::size_t i, double by, view<double> out) { out[i] = by * offset; });
  executor(gpus(2)).run(tasks);
  CHECK(all_equal(values, 3.5));
}

TEST_CASE("reduce gives the CPU's bits") {
  // Leaves of one index, of fewer than the lanes, of as many, and of more with a ragged last one.
  for (const std::size_t n : {1U, 4095U, 4097U, 70'001U, 524'288U, 2'500'003U}) {
    CAPTURE(n);
    check_sum_has_the_cpus_bits(n);
  }
  for (const shape size : {shape{5, 3}, shape{9001, 7}, shape{300, 257}, shape{2, 100'003}}) {
    CAPTURE(size.rows);
    check_sum_has_the_cpus_bits(size);
  }
}

TEST_CASE("leaves that are joined on the GPUs give the CPU's bits") {
  for (const std::size_t n : {2047U, 2049U, 4095U, 33'333U}) {
    CAPTURE(n);
    graph tasks;
    const auto sum = tasks.reduce("sum", n, 0.5F, std::plus<>{}, inexact_product{});
    executor({host_device(1)}).run(tasks);
    const float expected = sum.get();
    CHECK(executor(gpus(2), replay_evenly{}).run(tasks, 5).replayed_epochs() == 2);
    CHECK(sum.get() == expected);
  }
}

TEST_CASE("two views of the same rows see each other's writes") {
  const buffer<unsigned> values(400'000);
  graph tasks;
  tasks.for_each("twice", values.rows(), read(values), update(values), double_twice{});
  executor(gpus(1), policies::even{}).run(tasks);
  CHECK(all_equal(values, 2U));
}

TEST_CASE("reduce gives the CPU's bits for a large type") {
  graph tasks;
  const auto sum = tasks.reduce("sum", 600'011, wide{}, add_wide{}, make_wide{});
  executor({host_device(1)}).run(tasks);
  const wide expected = sum.get();
  executor(gpus(2)).run(tasks);
  const wide found = sum.get();
  CHECK(std::ranges::equal(found.parts, expected.parts));

  graph few;
  const auto replayed = few.reduce("sum", 300, wide{}, add_wide{}, make_wide{});
  executor runner(gpus(2), replay_evenly{});
  runner.run(few);
  const wide on_host = replayed.get();
  CHECK(runner.run(few, 4).replayed_epochs() == 2);
  const wide on_gpus = replayed.get();
  CHECK(std::ranges::equal(on_gpus.parts, on_host.parts));
}

TEST_CASE("every type accumulates, whether all, some or none of the sums fit in shared memory") {
  constexpr int each = 11;
  const auto check_sums = [](executor& runner, std::size_t bins, std::size_t epochs) {
    CAPTURE(bins);
    const buffer<std::int8_t> bytes(bins);
    const buffer<std::uint16_t> shorts(bins);
    const buffer<int> ints(bins);
    const buffer<std::int64_t> longs(bins);
    const buffer<float> floats(bins);
    const buffer<double> doubles(bins);
    graph tasks;
    const auto calls =
        tasks.reduce("bin", each * bins, std::size_t{0}, std::plus<>{}, accumulate(bytes), accumulate(shorts),
                     accumulate(ints), accumulate(longs), accumulate(floats), accumulate(doubles), add_to_bins{});
    runner.run(tasks, epochs);
    CHECK(calls.get() == each * bins);
    CHECK(all_equal(bytes, std::int8_t{-3 * each}));
    CHECK(all_equal(shorts, static_cast<std::uint16_t>(40001 * each)));
    CHECK(all_equal(ints, -5 * each));
    CHECK(all_equal(longs, -(std::int64_t{each} << 33)));
    CHECK(all_equal(floats, 0.5F * each));
    CHECK(all_equal(doubles, 0.25 * each));
  };
  executor shared(gpus(2));
  for (const std::size_t bins : {1U, 7U, 5001U, 50'001U}) check_sums(shared, bins, 2);
  executor replayed(gpus(1), always_replay{});  // The kernel's last block then merges the sums.
  for (const std::size_t bins : {7U, 3001U}) check_sums(replayed, bins, 6);
}

TEST_CASE("private sums keep their place in a window that wraps") {
  const std::size_t n = 3000;
  const buffer<int> ring(n);
  graph tasks;
  tasks.for_each("spread", n, accumulate(ring, periodic(1)), add_round_the_ring{});
  executor(gpus(3)).run(tasks);
  std::vector<int> expected(n);
  for (std::size_t i = 0; i < n; ++i) expected[(i + 1) % n] = static_cast<int>(i) + 1;
  CHECK(std::ranges::equal(ring.read(), expected));
}

TEST_CASE("a stencil equals the CPU's, resident or streamed, pinned or staged") {
  constexpr std::size_t n = 3 << 18;
  const auto result_on = [](const std::vector<device>& devices) {
    const buffer<unsigned> u(n);
    const buffer<unsigned> v(n);
    std::ranges::copy(distinct_values(n), u.write().begin());
    graph tasks;
    tasks.for_each("forward", n, read(u, periodic(1)), overwrite(v), blur{});
    tasks.for_each("back", n, read(v, periodic(1)), overwrite(u), blur{});
    executor(devices).run(tasks, 4);
    return std::vector<unsigned>(u.read().begin(), u.read().end());
  };
  const std::vector<unsigned> expected = result_on({host_device(1)});
  CHECK(result_on(gpus(3)) == expected);
  CHECK(result_on(gpus(2, {.memory_bytes = 1 << 20})) == expected);
  CHECK(result_on(gpus(2, {.memory_bytes = 1 << 20, .pinned_bytes = 0})) == expected);
  CHECK(result_on({gpus(1).front(), host_device(1), emulated_device()}) == expected);
}

}  // namespace yoke::test
