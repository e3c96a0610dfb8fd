#pragma once

#include <yoke/yoke.hpp>

namespace small_graphs {

inline constexpr auto no_work = [](auto... /*arguments*/) {};

inline yoke::executor one_thread() { return yoke::executor({yoke::host_device(1)}); }

/// Appends a digit to a number.
inline yoke::graph appending(const yoke::buffer<int>& number, int digit) {
  yoke::graph graph;
  graph.host_task("append", yoke::update(number), [digit](yoke::view<int> value) { value[0] = 10 * value[0] + digit; });
  return graph;
}

}  // namespace small_graphs
