#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "bodies.hpp"
#include "platform.hpp"

// Moving only what is needed: named rows, columns, and parts of a buffer.
namespace conformance {

struct named_product {
  YOKE_HD void operator()(std::size_t i, input offsets, input columns, input from, output to) const {
    to[i] = i;
    for (word k = offsets[i]; k < offsets[i + 1]; ++k) to[i] += (k % 5 + 1) * from[columns[k]];
  }
};

struct add_turned {
  YOKE_HD void operator()(std::size_t i, std::size_t j, input from, output to) const { to(i, j) += 3 * from(j, i); }
};

struct running_column {
  YOKE_HD void operator()(std::size_t column, output table) const {
    for (std::size_t row = 1; row < table.rows(); ++row) table(row, column) += table(row - 1, column);
  }
};

struct relax_colour {
  std::size_t colour;

  YOKE_HD void operator()(std::size_t i, std::size_t j, std::size_t k, output grid) const {
    if ((i + j + k) % 2 != colour || i == 0 || i + 1 == grid.rows() || j == 0 || k == 0) return;
    grid(i, j, k) += 3 * grid(i - 1, j, k) + 5 * grid(i + 1, j, k) + grid(i, j - 1, k) + grid(i, j, k - 1);
  }
};

struct note_extremes {
  YOKE_HD void operator()(std::size_t i, input values, yoke::accumulator<float> least,
                          yoke::accumulator<std::int8_t> most, yoke::accumulator<word> common,
                          yoke::accumulator<int> parity) const {
    least.add(i % 2, static_cast<float>(values[i] % 100000 + 1));
    most.add(i % 2, static_cast<std::int8_t>(-1 - static_cast<int>(values[i] % (1 + i % 2 * 99)) - 5));
    common.add(0, values[i] | 0xF0);
    parity.add(0, static_cast<int>(values[i] % 1000));
  }
};

/// A band, with a far entry in every `spacing` rows, and some rows empty.
struct far_matrix {
  words offsets{0};
  words columns;

  far_matrix(std::size_t n, std::size_t spacing) {
    for (std::size_t i = 0; i < n; ++i) {
      if (i % 7 != 3) columns.insert(columns.end(), {i, std::min(i + 1, n - 1)});
      if (i % spacing == 0) columns.push_back(mix(i + spacing) % n);
      offsets.push_back(columns.size());
    }
  }

  [[nodiscard]] words times(const words& from) const {
    return tabulate(from.size(), [&](std::size_t i) {
      word sum = i;
      for (word k = offsets[i]; k < offsets[i + 1]; ++k) sum += (k % 5 + 1) * from[columns[k]];
      return sum;
    });
  }
};

inline void add_product(yoke::graph& graph, const yoke::buffer<word>& offsets, const yoke::buffer<word>& columns,
                        const yoke::buffer<word>& from, const yoke::buffer<word>& to) {
  const auto own = yoke::segments(offsets);
  graph.for_each("product", to.rows(), yoke::read(offsets, yoke::halo(1)), yoke::read(columns, own),
                 yoke::read(from, yoke::indexed_by(columns, own)), yoke::overwrite(to), named_product{});
}

inline std::size_t bytes_in(const yoke::report& run) {
  std::size_t bytes = 0;
  for (const yoke::device_report& each : run.devices()) bytes += each.bytes_in;
  return bytes;
}

TEST_CASE("only the named rows travel, with replay too, and new indices are followed") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t n = 6000;
    far_matrix matrix(n, 100);
    const yoke::buffer offsets(matrix.offsets);
    const yoke::buffer columns(matrix.columns);
    const yoke::buffer x(noise(n));
    const yoke::buffer<word> y(n);
    yoke::graph graph;
    add_product(graph, offsets, columns, x, y);
    add_product(graph, offsets, columns, y, x);
    yoke::executor executor(devices, replay_evenly{});
    words expected = noise(n);
    for (const std::size_t shift : {0, 1234}) {
      for (std::size_t i = 0; i < n; i += 100) {
        word& far = matrix.columns[matrix.offsets[i + 1] - 1];
        far = columns.write()[matrix.offsets[i + 1] - 1] = (far + shift) % n;
      }
      CHECK(executor.run(graph, 6).replayed_epochs() > 0);
      CHECK(bytes_in(executor.run(graph)) <= 2 * 2 * (n / 100 + devices.size()) * sizeof(word) + 4096);
      for (int product = 0; product < 14; ++product) expected = matrix.times(expected);
      CHECK_WORDS(x.read(), expected);
    }
  });
}

TEST_CASE("offsets and indices that the graph writes are read in each epoch") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t n = 2000;
    const std::vector matrices{far_matrix(n, 3), far_matrix(n, 50)};
    const yoke::buffer<word> new_columns(matrices[0].columns.size());
    const yoke::buffer<word> columns(new_columns.rows());
    const yoke::buffer<word> new_offsets(n + 1);
    const yoke::buffer<word> offsets(n + 1);
    const yoke::buffer x(noise(n));
    const yoke::buffer<word> y(n);
    yoke::graph graph;
    graph.for_each("columns", columns.rows(), yoke::read(new_columns), yoke::overwrite(columns), scale{});
    graph.for_each("offsets", n + 1, yoke::read(new_offsets), yoke::overwrite(offsets), scale{});
    add_product(graph, offsets, columns, x, y);
    yoke::executor executor(devices, always_replay{});
    for (std::size_t epoch = 0; epoch < 6; ++epoch) {
      const far_matrix& matrix = matrices[epoch % 2];
      std::ranges::copy(matrix.columns, new_columns.write().begin());
      std::ranges::copy(matrix.offsets, new_offsets.write().begin());
      executor.run(graph);
      CHECK_WORDS(y.read(), matrix.times(noise(n)));
    }
  });
}

TEST_CASE("offsets that a replayed loop writes are read after each time round") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer offsets(words{0, 0});
    const yoke::buffer columns(tabulate(200, [](std::size_t i) { return 7 * i; }));
    const yoke::buffer<word> y(1);
    const yoke::buffer x(noise(1400));
    yoke::graph grow;
    grow.for_each("grow", 2, yoke::update(offsets), add_index{});
    yoke::graph step;
    step.repeat("growth", 10, grow);
    add_product(step, offsets, columns, x, y);
    yoke::graph graph;
    graph.repeat("steps", 8, step);
    yoke::executor(devices, replay_evenly{}).run(graph);
    word expected = 0;
    for (std::size_t k = 80; k < 160; ++k) expected += (k % 5 + 1) * x.read()[7 * k];
    CHECK(y.read()[0] == expected);
  });
}

TEST_CASE("a stray index, or offsets that fall, is an error that names the task and the row") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer offsets(words{0, 2, 2, 3});
    const yoke::buffer columns(words{0, 1, 2});
    const yoke::buffer<word> y(3);
    yoke::graph graph;
    add_product(graph, offsets, columns, yoke::buffer(words{1, 1, 1}), y);
    yoke::executor executor(devices);
    const auto error_with = [&](const yoke::buffer<word>& changed, std::size_t row, word value) {
      const word before = std::exchange(changed.write()[row], value);
      const std::string message = error_from([&] { executor.run(graph); });
      changed.write()[row] = before;
      CHECK_MENTIONS(message, "product");
      return message;
    };
    CHECK_MENTIONS(error_with(columns, 1, 3), "row 1 of the indices names row 3");
    CHECK_MENTIONS(error_with(offsets, 2, 1), "at row 2, the offsets of buffer 2 (3 rows) fall from 2 to 1");
    CHECK_MENTIONS(error_with(offsets, 3, 4), "at row 3, the offsets of buffer 2 (3 rows) reach 4");
    executor.run(graph);
    CHECK_WORDS(y.read(), {3, 1, 5});
    CHECK_MENTIONS(error_from([&] { add_product(graph, offsets, columns, y, yoke::buffer<word>(4)); }),
                   "5 rows of offsets");
  });
}

inline void turn_serially(words& plain, words& turned, std::size_t columns, bool runs_down) {
  const std::size_t rows = plain.size() / columns;
  for (std::size_t i = columns; i < plain.size() && runs_down; ++i) plain[i] += plain[i - columns];
  for (std::size_t i = 0; i < plain.size(); ++i) turned[i % columns * rows + i / columns] += 3 * plain[i];
  for (std::size_t i = 0; i < plain.size(); ++i) plain[i] += 3 * turned[i % columns * rows + i / columns];
}

TEST_CASE("columns are read and written on devices that cannot hold the matrix") {
  for (const platform& each : platforms()) {
    for (const std::size_t budget : {std::size_t{24} << 10U, std::size_t{1} << 20U}) {
      INFO(each.name, ", a budget of ", budget);
      constexpr std::size_t rows = 90;
      constexpr std::size_t columns = 70;
      const rig opened = each.open({{1, budget}, {2, budget}, {1, budget}}, seeds().begin);
      const yoke::buffer<word> a(rows, columns);
      const yoke::buffer<word> b(columns, rows);
      words plain = noise(rows * columns);
      words turned(plain.size());
      std::ranges::copy(plain, a.write().begin());
      yoke::executor executor(opened.devices, replay_evenly{});
      for (const bool writes : {true, false}) {
        yoke::graph graph;
        if (writes) graph.for_each("run down", columns, yoke::update(a, yoke::transposed), running_column{});
        graph.for_each("there", yoke::shape{columns, rows}, yoke::read(a, yoke::transposed), yoke::update(b),
                       add_turned{});
        graph.for_each("back", yoke::shape{rows, columns}, yoke::read(b, yoke::transposed), yoke::update(a),
                       add_turned{});
        executor.run(graph, 6);
        for (int epoch = 0; epoch < 6; ++epoch) turn_serially(plain, turned, columns, writes);
        CHECK_WORDS(a.read(), plain);
      }
    }
  }
}

TEST_CASE("a red-black sweep updates a 3-D grid in place, and is replayed") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t planes = 60;
    constexpr std::size_t lines = 4;
    constexpr std::size_t depth = 5;
    const yoke::buffer<word> grid(planes, lines, depth);
    words expected = noise(planes * lines * depth);
    std::ranges::copy(expected, grid.write().begin());
    yoke::graph graph;
    for (const std::size_t colour : {0, 1})
      graph.for_each("relax", {planes, lines, depth}, yoke::update(grid, yoke::interleaved(1)), relax_colour{colour});
    CHECK(yoke::executor(devices, replay_evenly{}).run(graph, 6).replayed_epochs() > 0);
    for (std::size_t sweep = 0; sweep < 12; ++sweep) {
      for (std::size_t at = lines * depth; at < (planes - 1) * lines * depth; ++at) {
        const std::size_t j = at / depth % lines;
        if ((at / (lines * depth) + j + at % depth) % 2 != sweep % 2 || j == 0 || at % depth == 0) continue;
        expected[at] += 3 * expected[at - lines * depth] + 5 * expected[at + lines * depth] + expected[at - depth] +
                        expected[at - 1];
      }
    }
    CHECK_WORDS(grid.read(), expected);
  });
}

TEST_CASE("accumulations join by minimum, maximum and bits, and a row without terms gets the identity") {
  on_every_rig([](const device_list& devices) {
    const words values = noise(3001);
    const yoke::buffer<float> least(3);
    const yoke::buffer<std::int8_t> most(3);
    const yoke::buffer common(words{0x1F3});
    const yoke::buffer<int> parity(1);
    yoke::graph graph;
    graph.for_each("extremes", values.size(), yoke::read(yoke::buffer(values)),
                   yoke::accumulate(least, yoke::whole, yoke::minimum{}),
                   yoke::accumulate(most, yoke::whole, yoke::maximum{}),
                   yoke::accumulate_into(common, yoke::whole, std::bit_and<>{}),
                   yoke::accumulate_into(parity, yoke::whole, std::bit_xor<>{}), note_extremes{});
    yoke::executor(devices, replay_evenly{}).run(graph, 7);
    word least_odd = 100000;
    word all_bits = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      least_odd = std::min(least_odd, i % 2 == 1 ? values[i] % 100000 + 1 : least_odd);
      all_bits ^= values[i] % 1000;
    }
    CHECK(least.read()[1] == static_cast<float>(least_odd));
    CHECK(least.read()[2] == std::numeric_limits<float>::infinity());
    CHECK(std::ranges::equal(most.read(), std::vector{-6, -6, -128}));
    CHECK(common.read()[0] == 0xF0);
    CHECK(parity.read()[0] == static_cast<int>(all_bits));
  });
}

TEST_CASE("reading or writing some rows from the host leaves the others where they are") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(3000);
    yoke::graph graph;
    graph.for_each("add", values.rows(), yoke::update(values), add_index{});
    yoke::executor executor(devices, yoke::policies::even{});
    executor.run(graph);
    CHECK_WORDS(values.read({10, 12}), {11, 12});
    values.write({2000, 2001})[0] = 7;
    CHECK(bytes_in(executor.run(graph)) <= sizeof(word));
    CHECK_WORDS(values.read(), tabulate(3000, [](std::size_t i) { return i == 2000 ? 2008 : 2 * (i + 1); }));
    CHECK_MENTIONS(error_from([&] { static_cast<void>(values.read({2999, 3001})); }),
                   "are not in a buffer of 3000 rows");
  });
}

}  // namespace conformance
