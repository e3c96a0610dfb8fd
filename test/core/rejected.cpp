// Each case must fail to compile, with yoke's own message as the only error.
#include <yoke/graph.hpp>

#include <functional>

void declare([[maybe_unused]] yoke::graph& graph, [[maybe_unused]] const yoke::buffer<int>& data) {
#if defined(CASE_narrowing)
  graph.reduce("sum", 10, 0, std::plus<>{}, [](std::size_t /*i*/) { return 0.5; });
#elif defined(CASE_no_result)
  graph.reduce("sum", 10, 0, std::plus<>{}, [](std::size_t /*i*/) {});
#elif defined(CASE_unary_op)
  graph.reduce("sum", 10, 0, std::negate<>{}, [](std::size_t /*i*/) { return 1; });
#elif defined(CASE_auto_chunk)
  graph.for_chunks("any", 10, [](auto chunk) { static_cast<void>(chunk.size()); });
#elif defined(CASE_index_for_chunk)
  graph.for_chunks("any", 10, [](std::size_t /*i*/) {});
#elif defined(CASE_written_read)
  graph.for_each("write", 10, yoke::read(data), [](std::size_t i, yoke::view<int> out) { out[i] = 1; });
#elif defined(CASE_missing_view)
  graph.reduce("sum", 10, 0, std::plus<>{}, yoke::read(data), [](std::size_t /*i*/) { return 1; });
#elif defined(CASE_missing_index)
  graph.for_each("write", 10, yoke::update(data), [](yoke::view<int> out) { out[0] = 1; });
#elif defined(CASE_mutable_body)
  graph.host_task("count", [calls = 0]() mutable { ++calls; });
#elif defined(CASE_bare_buffer)
  graph.for_each("write", 10, data, [](std::size_t i, yoke::view<int> out) { out[i] = 1; });
#elif defined(CASE_body_first)
  graph.for_each("write", 10, [](std::size_t i, yoke::view<int> out) { out[i] = 1; }, yoke::update(data));
#elif defined(CASE_number_for_mapper)
  static_cast<void>(yoke::read(data, 1));
#endif
}
