#include <yoke/yoke.hpp>

#include "conformance/bodies.hpp"
#include "parts.hpp"

void linking::add_task_with_nvcc(yoke::graph& graph, const yoke::buffer<std::uint64_t>& values) {
  graph.for_each("with nvcc", values.rows(), yoke::update(values), conformance::add_index{});
}
