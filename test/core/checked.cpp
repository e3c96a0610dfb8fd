// Built with YOKE_CHECKED.
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <functional>
#include <vector>

using doctest::Contains;
using input = yoke::view<const int>;
using output = yoke::view<int>;

namespace {

void run(const yoke::graph& graph, const yoke::device& device = yoke::host_device()) {
  yoke::executor({device}).run(graph, 4);
}

}  // namespace

TEST_CASE("a body that touches a row it did not declare gets an error naming task, buffer and row") {
  const yoke::buffer<int> from(100, 2);
  const yoke::buffer<int> to(100);
  for (const yoke::device& device : {yoke::host_device(), yoke::emulated_device()}) {
    yoke::graph loop;
    loop.for_each("shift", 100, yoke::overwrite(to), yoke::read(from, yoke::halo(1)),
                  [](std::size_t i, output out, input in) { out[i] = in(i == 40 ? 42 : i, 1); });
    CHECK_THROWS_WITH_AS(run(loop, device), Contains("\"shift\": index 40 touches row 42 of buffer 2"), yoke::error);

    yoke::graph reduction;
    reduction.reduce("sum", 100, 0, std::plus<>{}, yoke::read(to),
                     [](std::size_t i, input in) { return in[i == 7 ? 8 : i]; });
    CHECK_THROWS_WITH_AS(run(reduction, device), Contains("\"sum\": index 7 touches row 8 of buffer 1"), yoke::error);

    yoke::graph unsplit;
    unsplit.task("tile", yoke::update(to, yoke::rows(10, 20)),
                 [](yoke::host_chunk /*chunk*/, output out) { out[9] = 1; });
    CHECK_THROWS_WITH_AS(run(unsplit, device), Contains("\"tile\": it touches row 9 of buffer 1"), yoke::error);

    yoke::graph sums;
    sums.for_chunks("count", 1, yoke::accumulate(to),
                    [](yoke::host_chunk /*chunk*/, yoke::accumulator<int> bins) { bins.add(100, 1); });
    CHECK_THROWS_WITH_AS(run(sums, device), Contains("row 100 of buffer 1"), yoke::error);
  }
}

TEST_CASE("so does one that leaves its columns, and a position before the first is shown as negative") {
  const yoke::buffer<int> grid(100, 4);
  const auto reading = [&](const std::function<int(input)>& element) {
    yoke::graph graph;
    graph.host_task("peek", yoke::read(grid), element);
    run(graph);
  };
  CHECK_THROWS_WITH_AS(reading([](input in) { return in(5, 4); }),
                       Contains("column 4 of buffer 1 (100 rows), which has 4"), yoke::error);
  CHECK_THROWS_WITH_AS(reading([](input in) { return in(5, in.first_row() - 1); }), Contains("column -1 of"),
                       yoke::error);
  CHECK_THROWS_WITH_AS(reading([](input in) { return in(in.first_row() - 2, 0); }), Contains("row -2 of"), yoke::error);
  CHECK_THROWS_WITH_AS(reading([](input in) { return in[in.first_row() - 4]; }), Contains("row -1 of"), yoke::error);

  yoke::graph sums;
  sums.for_each("count", 1, yoke::accumulate(grid),
                [](std::size_t /*i*/, yoke::accumulator<int> bins) { bins.add(0, 7, 1); });
  CHECK_THROWS_WITH_AS(run(sums), Contains("\"count\": index 0 touches column 7"), yoke::error);
}

TEST_CASE("a body that keeps to its rows passes, round the seam of a periodic buffer too") {
  const yoke::buffer ones{std::vector<int>(5000, 1)};
  const yoke::buffer<int> to(5000);
  yoke::graph graph;
  graph.for_each("ring", 5000, yoke::read(ones, yoke::periodic(1)), yoke::overwrite(to),
                 [](std::size_t i, input in, output out) { out[i] = in[(i + 4999) % 5000] + in[(i + 1) % 5000]; });
  const auto sum =
      graph.reduce("sum", 5000, 0, std::plus<>{}, yoke::read(to), [](std::size_t i, input in) { return in[i]; });
  yoke::executor({yoke::host_device(), yoke::emulated_device()}, yoke::policies::even{}).run(graph);
  CHECK(sum.get() == 10'000);
}
