// Each case must fail to compile, with yoke's own message.
#include <yoke/graph.hpp>

#include <functional>

void declare(yoke::graph& graph) {
#if defined(CASE_narrowing)
  graph.reduce("sum", 10, 0, std::plus<>{}, [](std::size_t /*i*/) { return 0.5; });
#elif defined(CASE_auto_chunk)
  graph.for_chunks("any", 10, [](auto chunk) { static_cast<void>(chunk.size()); });
#elif defined(CASE_written_read)
  graph.for_each("write", 10, yoke::read(yoke::buffer<int>(10)),
                 [](std::size_t i, yoke::view<int> out) { out[i] = 1; });
#endif
}
