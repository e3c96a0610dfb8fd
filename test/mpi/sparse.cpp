// Named rows, columns and other accumulations across the ranks.

#include <yoke/algorithm/transpose.hpp>

#include "ranks.hpp"

TEST_SUITE_BEGIN("data");

TEST_CASE("rows that indices name, and minima, cross the ranks") {
  constexpr std::size_t n = 9000;
  const yoke::buffer<std::uint64_t> x(n);
  const yoke::buffer<std::uint64_t> y(n);
  const yoke::buffer<int> indices(n);
  const yoke::buffer<int> least(2);
  const auto source_of = [](std::size_t i) { return i % 100 == 0 ? i * 7919 % n : i; };
  yoke::graph graph;
  graph.for_each("add", n, yoke::update(x), ranks::add_index{});
  graph.for_each("name", n, yoke::overwrite(indices),
                 [=](std::size_t i, yoke::view<int> to) { to[i] = static_cast<int>(source_of(i)); });
  graph.for_each("take", n, yoke::read(indices), yoke::read(x, yoke::indexed_by(indices)), yoke::overwrite(y),
                 yoke::accumulate(least, yoke::whole, yoke::minimum{}),
                 [](std::size_t i, yoke::view<const int> named, yoke::view<const std::uint64_t> from,
                    yoke::view<std::uint64_t> to, yoke::accumulator<int> lowest) {
                   to[i] = from[static_cast<std::size_t>(named[i])];
                   lowest.add(i % 2, i % 2 == 0 ? named[i] + 5 : -named[i]);
                 });
  yoke::mpi::executor executor = ranks::even();
  executor.run(graph, 3);
  const auto taken = executor.gather(y);
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < n; ++i) wrong += taken[i] != 3 * source_of(i) ? 1 : 0;
  CHECK(wrong == 0);
  CHECK(ranks::copy_of(least.read()) == std::vector{5, -8999});
}

TEST_CASE("a transpose across the ranks") {
  constexpr std::size_t rows = 90;
  constexpr std::size_t columns = 70;
  const yoke::buffer<std::uint64_t> a(rows, columns);
  const yoke::buffer<std::uint64_t> b(columns, rows);
  yoke::graph graph;
  graph.for_each("add", yoke::shape{rows, columns}, yoke::update(a),
                 [](std::size_t i, std::size_t j, yoke::view<std::uint64_t> to) { to(i, j) += i * columns + j; });
  yoke::transpose(graph, a, b);
  yoke::mpi::executor executor = ranks::unequal();
  executor.run(graph, 3);
  const auto turned = executor.gather(b);
  std::size_t wrong = 0;
  for (std::size_t i = 0; i < turned.size(); ++i) wrong += turned[i] != 3 * (i % rows * columns + i / rows) ? 1 : 0;
  CHECK(wrong == 0);
}

TEST_SUITE_END();
