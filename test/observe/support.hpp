#pragma once

#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <cstddef>
#include <cstdlib>
#include <string>

namespace observe_test {

using doctest::Approx;
using doctest::Contains;

inline doctest::String text(const std::string& words) { return words.c_str(); }

/// Sets an environment variable for a scope.
// NOLINTBEGIN(concurrency-mt-unsafe): no run is in progress
class variable {
 public:
  variable(const char* name, const std::string& value) : name_(name) { ::setenv(name, value.c_str(), 1); }
  variable(const variable&) = delete;
  variable& operator=(const variable&) = delete;
  ~variable() { ::unsetenv(name_); }

 private:
  const char* name_;
};
// NOLINTEND(concurrency-mt-unsafe)

/// Adds 1 to each element in each epoch.
struct counting {
  static constexpr std::size_t size = 1000;

  yoke::buffer<int> counts{size};
  yoke::graph graph;
  yoke::node task;

  explicit counting(const std::string& name = "count")
      : task(graph.for_each(name, size, yoke::update(counts), [](std::size_t i, yoke::view<int> n) { ++n[i]; })) {}
};

}  // namespace observe_test
