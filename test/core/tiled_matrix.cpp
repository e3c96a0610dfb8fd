#include <yoke/tiled_matrix.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <vector>

TEST_SUITE_BEGIN("tiled_matrix");

namespace {

using matrix = yoke::tiled_matrix<int>;

static_assert(std::is_copy_constructible_v<matrix> && !std::is_copy_assignable_v<matrix> &&
              !std::is_move_assignable_v<matrix>);

std::vector<int> counting(std::size_t size) {
  std::vector<int> values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::vector<int> contents(const matrix& tiles) {
  std::vector<int> values(tiles.rows() * tiles.columns(), -1);
  tiles.copy_to(values);
  return values;
}

}  // namespace

TEST_CASE("each tile holds its own block, and those at the edges are smaller") {
  const matrix tiles({3, 7}, {2, 3});
  CHECK(tiles.grid().rows == 2);
  CHECK(tiles.grid().columns == 3);
  CHECK(contents(tiles) == std::vector<int>(21, 0));
  tiles.copy_from(counting(21));
  CHECK(std::ranges::equal(tiles.tile(0, 1).read(), std::vector{3, 4, 5, 10, 11, 12}));
  CHECK(std::ranges::equal(tiles.tile(0, 2).read(), std::vector{6, 13}));
  CHECK(std::ranges::equal(tiles.tile(1, 0).read(), std::vector{14, 15, 16}));
  CHECK(tiles.tile(0, 2).columns() == 1);
  CHECK(tiles.tile(1, 0).rows() == 1);
}

TEST_CASE("a matrix of any shape comes back as it went in") {
  for (const yoke::shape size : {yoke::shape{6, 4}, {7, 5}, {1, 9}, {0, 3}, {3, 0}}) {
    for (const yoke::shape tile : {yoke::shape{1, 1}, {3, 2}, {2, 100}, {SIZE_MAX, SIZE_MAX}}) {
      const matrix tiles(size, tile);
      tiles.copy_from(counting(size.rows * size.columns));
      CHECK(contents(tiles) == counting(size.rows * size.columns));
    }
  }
}

TEST_CASE("copies of a tiled matrix share its tiles") {
  const matrix first({1, 2}, {1, 1});
  matrix(first).tile(0, 1).write()[0] = 5;
  CHECK(contents(first) == std::vector{0, 5});
}

TEST_CASE("a tiled matrix says what is wrong") {
  CHECK_THROWS_WITH_AS(matrix({4, 4}, {2, 0}), "a tiled_matrix cannot have tiles of 2 x 0", yoke::error);
  CHECK_THROWS_WITH_AS(matrix({SIZE_MAX, 4}, {2, 2}), doctest::Contains("overflows"), yoke::error);
  constexpr std::size_t vast = std::size_t{1} << 30U;
  CHECK_THROWS_WITH_AS(matrix({vast, vast}, {1, 1}), doctest::Contains("cannot allocate a grid of"), yoke::error);

  const matrix tiles({4, 5}, {2, 2});
  CHECK_THROWS_WITH_AS(static_cast<void>(tiles.tile(2, 0)), "there is no tile (2, 0) in a grid of 2 x 3", yoke::error);
  CHECK_THROWS_AS(static_cast<void>(tiles.tile(0, 3)), yoke::error);
  std::vector<int> wrong(21, 1);
  CHECK_THROWS_WITH_AS(tiles.copy_from(wrong), "a tiled_matrix of 4 x 5 has 20 elements, but the span has 21",
                       yoke::error);
  CHECK_THROWS_AS(tiles.copy_to(wrong), yoke::error);
  CHECK(contents(tiles) == std::vector<int>(20, 0));
}

TEST_CASE("tiles order their tasks, across separate memories") {
  const matrix sums({5, 7}, {2, 3});
  const auto run_along_rows = [](yoke::view<int> tile) {
    for (int* row = tile.begin(); row != tile.end(); row += tile.columns()) {
      std::partial_sum(row, row + tile.columns(), row);
    }
  };
  const auto first = [=](yoke::host_chunk /*chunk*/, yoke::view<int> tile) { run_along_rows(tile); };
  const auto next = [=](yoke::host_chunk /*chunk*/, yoke::view<const int> left, yoke::view<int> tile) {
    for (std::size_t row = 0; row < tile.rows(); ++row) tile(row, 0) += left(row, left.columns() - 1);
    run_along_rows(tile);
  };
  yoke::graph graph;
  for (std::size_t i = 0; i < sums.grid().rows; ++i) {
    graph.task("first", yoke::update(sums.tile(i, 0)), first).only_on({0});
    for (std::size_t j = 1; j < sums.grid().columns; ++j) {
      graph.task("next", yoke::read(sums.tile(i, j - 1)), yoke::update(sums.tile(i, j)), next).only_on({j % 2});
    }
  }

  yoke::executor executor({yoke::emulated_device(), yoke::emulated_device()});
  for (const int value : {1, 3}) {  // The second must replace what the devices hold.
    sums.copy_from(std::vector<int>(35, value));
    executor.run(graph);
    std::vector<int> expected = counting(35);
    for (int& each : expected) each = (each % 7 + 1) * value;
    CHECK(contents(sums) == expected);
  }
}

TEST_SUITE_END();
