#include <yoke/yoke.hpp>

#include <cstddef>

#include "conformance/bodies.hpp"
#include "parts.hpp"

namespace {

constexpr std::size_t n = 100000;

// Built before main(), and perhaps before the other part has registered the CUDA back end.
yoke::executor executor;
const yoke::buffer<std::uint64_t> values(n);

}  // namespace

bool linking::run_both(add_task& add_other) {
  yoke::graph graph;
  graph.for_each("without nvcc", n, yoke::update(values), conformance::add_index{});
  add_other(graph, values);
  executor.run(graph, 2);
  const auto expected = conformance::tabulate(n, [](std::size_t i) { return 4 * (i + 1); });
  const bool right = conformance::difference(values.read(), expected).empty();
  executor.run(graph);
  return right;
}
