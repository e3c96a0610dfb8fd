#pragma once

#include <cstddef>
#include <string>

#include "bodies.hpp"
#include "chunk_bodies.hpp"
#include "platform.hpp"

// Mappers, views and accumulators.
namespace conformance {

struct ring_difference {
  std::size_t reach = 0;

  YOKE_HD void operator()(std::size_t i, input from, output to) const {
    const std::size_t n = from.rows();
    to[i] = from[(i + reach) % n] - 2 * from[(i + n - reach % n) % n];
  }
};

struct sparse_product {
  YOKE_HD void operator()(std::size_t row, input starts, input columns, input x, output y) const {
    y[row] = 0;
    for (word entry = starts[row]; entry < starts[row + 1]; ++entry) y[row] += x[columns[entry]];
  }
};

/// Clears its rows of `faults` if its views hold what they should. Each element of `numbered` is its own position.
struct check_window {
  std::size_t reach = 0;

  YOKE_HD void operator()(yoke::range rows, input numbered, output faults) const {
    const std::size_t first = rows.begin < reach ? 0 : rows.begin - reach;
    const std::size_t last = rows.end + reach < numbered.rows() ? rows.end + reach : numbered.rows();
    bool right = numbered.first_row() == first && numbered.data() == numbered.begin() &&
                 faults.first_row() == rows.begin && faults.end() == faults.begin() + rows.size();
    word next = first * numbered.columns();
    for (const word value : numbered) right = right && value == next++;
    for (word& fault : faults) fault = right && next == last * numbered.columns() ? 0 : 1;
  }
};

struct take_second_column {
  YOKE_HD void operator()(std::size_t i, input from, output to) const { to[i] = from(i, 1); }
};

struct count_residues {
  YOKE_HD void operator()(std::size_t i, yoke::accumulator<int> counts, yoke::accumulator<double> halves) const {
    counts.add(i % counts.rows(), 1);
    halves.add(i % halves.rows(), 1, 0.5);
  }
};

struct count_into_data {
  YOKE_HD void operator()(yoke::range indices, yoke::accumulator<word> counts) const {
    for (std::size_t i = indices.begin; i < indices.end; ++i) counts.data()[i % counts.rows()] += 2;
    counts.add(0, indices.size());
  }
};

TEST_CASE("a halo brings the neighbours' rows of the same epoch") {
  on_every_rig([](const device_list& devices) {
    for (const yoke::shape size : {yoke::shape{1, 1}, yoke::shape{2, 300}, yoke::shape{1001, 13}}) {
      stencil grids(size);
      yoke::executor(devices).run(grids.graph, 4);
      CHECK_WORDS(grids.u.read(), grids.expected(4));
    }
  });
}

TEST_CASE("a periodic halo wraps, even when it is wider than the buffer") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    for (const std::size_t n : {1, 2, 7, 2000}) {
      constexpr std::size_t reach = 3;
      words expected = noise(n);
      const yoke::buffer from(expected);
      const yoke::buffer<word> to(n);
      yoke::graph graph;
      graph.for_each("ring", n, yoke::read(from, yoke::periodic(reach)), yoke::overwrite(to), ring_difference{reach});
      graph.for_each("copy", n, yoke::read(to), yoke::overwrite(from), scale{});
      executor.run(graph, 3);
      for (int epoch = 0; epoch < 3; ++epoch) {
        expected = tabulate(
            n, [&](std::size_t i) { return expected[(i + reach) % n] - 2 * expected[(i + reach * n - reach) % n]; });
      }
      CHECK_WORDS(from.read(), expected);
    }
  });
}

TEST_CASE("custom mappers follow a sparse matrix's rows, empty ones included") {
  constexpr std::size_t n = 900;
  words starts{0};
  for (std::size_t row = 0; row < n; ++row) starts.push_back(starts.back() + (row % 300 < 100 ? 0 : mix(row) % 9));
  const words columns = tabulate(starts.back(), [](std::size_t entry) { return mix(entry) % n; });
  const words x = noise(n);
  words expected(n);
  for (std::size_t row = 0; row < n; ++row) {
    for (word entry = starts[row]; entry < starts[row + 1]; ++entry) expected[row] += x[columns[entry]];
  }

  on_every_rig([&](const device_list& devices) {
    const auto and_next = [](yoke::range rows) { return yoke::range{rows.begin, rows.end + 1}; };
    const auto entries = [starts](yoke::range rows) { return yoke::range{starts[rows.begin], starts[rows.end]}; };
    const yoke::buffer<word> y(n);
    yoke::graph graph;
    graph.for_each("product", n, yoke::read(yoke::buffer(starts), and_next), yoke::read(yoke::buffer(columns), entries),
                   yoke::read(yoke::buffer(x), yoke::whole), yoke::overwrite(y), sparse_product{});
    yoke::executor(devices).run(graph, 2);
    CHECK_WORDS(y.read(), expected);
  });
}

TEST_CASE("a chunk's view covers exactly the declared rows, unpadded") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t rows = 400;
    words numbers = tabulate(rows * 3, [](std::size_t i) { return i; });
    const yoke::buffer faults(words(rows, 1));
    yoke::graph graph;
    graph.for_chunks("window", rows, yoke::read(yoke::borrow(numbers, 3), yoke::halo(2)), yoke::overwrite(faults),
                     chunked<check_window>{{2}});
    yoke::executor(devices).run(graph, 2);
    CHECK_WORDS(faults.read(), words(rows, 0));
  });
}

TEST_CASE("accumulate replaces the rows at each execution, and accumulate_into adds to them") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t n = 21000;
    for (const std::size_t bins : {3, 7000}) {  // Too many for a GPU block's shared memory, the second time.
      const yoke::buffer counts(std::vector<int>(bins, 99));
      const yoke::buffer<double> halves(bins, 2);
      halves.write()[1] = 1;
      yoke::graph graph;
      graph.for_each("count", n, yoke::accumulate(counts), yoke::accumulate_into(halves), count_residues{});
      yoke::executor(devices).run(graph, 4);
      const int each = static_cast<int>(n / bins);
      CHECK(std::ranges::count(counts.read(), each) == bins);
      CHECK(halves.read()[0] == 0);
      CHECK(halves.read()[1] == 1 + 2.0 * each);
      CHECK(halves.read().back() == 2.0 * each);
    }
  });
}

TEST_CASE("chunks add to partial sums of their own") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer replaced(words{5, 5});
    const yoke::buffer kept(words{5, 5});
    yoke::graph graph;
    graph.for_chunks("replace", 1000, yoke::accumulate(replaced), chunked<count_into_data>{});
    graph.for_chunks("keep", 1000, yoke::accumulate_into(kept), chunked<count_into_data>{});
    yoke::executor(devices).run(graph, 3);
    CHECK_WORDS(replaced.read(), {2000, 1000});
    CHECK_WORDS(kept.read(), {6005, 3005});
  });
}

TEST_CASE("gather gives the rows that the indices name in each epoch") {
  on_every_rig([](const device_list& devices) {
    constexpr std::size_t n = 300;
    const yoke::buffer<word> table(50, 2);
    const yoke::buffer<int> indices(n);
    const yoke::buffer<word> taken(n);
    yoke::graph graph;
    graph.for_each("take", n, yoke::gather(table, indices), yoke::overwrite(taken), take_second_column{});
    yoke::executor executor(devices);
    for (const std::size_t stride : {7, 11}) {
      words expected(n);
      for (std::size_t i = 0; i < n; ++i) {
        const std::size_t row = i * stride % 50;
        indices.write()[i] = static_cast<int>(row);
        expected[i] = table.write()[2 * row + 1] = 100 * stride + row;
      }
      executor.run(graph);
      CHECK_WORDS(taken.read(), expected);
    }
    for (const int outside : {50, -1}) {
      indices.write()[3] = outside;
      CHECK_MENTIONS(error_from([&] { executor.run(graph); }), "index 3 names row " + std::to_string(outside));
    }
  });
}

TEST_CASE("an access that cannot be right is an error naming its task") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<word> values(100);
    yoke::executor executor(devices);
    const auto error_with = [&](std::size_t n, const auto& access) {
      return error_from([&] {
        yoke::graph graph;
        graph.for_each("culprit", n, access, add_index{});
        executor.run(graph);
      });
    };
    const auto past_the_end = [](yoke::range rows) { return yoke::range{rows.begin + 1, rows.end + 1}; };
    for (const std::string& message :
         {error_with(101, yoke::update(values)), error_with(100, yoke::update(values, past_the_end)),
          error_with(100, yoke::update(values, yoke::halo(1))), error_with(100, yoke::update(values, yoke::whole))}) {
      CHECK_MENTIONS(message, "culprit");
      CHECK_MENTIONS(message, "buffer 1 (100 rows)");
    }
    CHECK(error_with(100, yoke::update(values)) == "");
  });
}

}  // namespace conformance
