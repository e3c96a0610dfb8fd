// nvcc must reject each of these, where by default it would only warn and emit a kernel that does nothing.
// expect_rejection.cmake compiles one case at a time.
#define YOKE_SEPARATE_RUNTIME  // Nothing is linked, and it halves the time.
#include <yoke/yoke.hpp>

#include <functional>

struct host_only_body {
  int operator()(std::size_t i) const { return static_cast<int>(i); }
};

struct host_only_constexpr_body {
  constexpr int operator()(std::size_t i) const { return static_cast<int>(i); }
};

struct host_only_op {
  int operator()(int a, int b) const { return a + b; }
};

int host_only_function(std::size_t i);

struct calls_the_host {
  YOKE_HD int operator()(std::size_t i) const { return host_only_function(i); }
};

struct sound_body {
  YOKE_HD int operator()(std::size_t i) const { return static_cast<int>(i); }
};

void add_task(yoke::graph& graph) {
#if defined(CASE_body)
  graph.for_each("", 1, host_only_body{});
#elif defined(CASE_lambda)
  graph.for_each("", yoke::shape{1, 1}, [](std::size_t, std::size_t) {});
#elif defined(CASE_constexpr_body)
  graph.reduce("", 1, 0, std::plus<>{}, host_only_constexpr_body{});
#elif defined(CASE_op)
  graph.reduce("", 1, 0, host_only_op{}, sound_body{});
#elif defined(CASE_callee)
  graph.for_each("", 1, calls_the_host{});
#endif
}
