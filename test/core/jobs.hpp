#pragma once

#include <yoke/yoke.hpp>

#include <chrono>
#include <thread>
#include <utility>

namespace jobs {

template <class Test>
bool comes_true(Test test) {
  for (int look = 0; look < 6000 && !test(); ++look) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return test();
}

template <class Body>
yoke::graph job(Body body) {
  yoke::graph graph;
  graph.task("job", std::move(body));
  return graph;
}

inline constexpr auto no_chunk_work = [](yoke::host_chunk /*chunk*/) {};

}  // namespace jobs
