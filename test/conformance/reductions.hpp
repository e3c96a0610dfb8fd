#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <vector>

#include "bodies.hpp"
#include "platform.hpp"

namespace conformance {

/// Terms of both signs and many sizes, so any change of order shows. It ends in a product that an FMA would swallow.
struct rough_term {
  YOKE_HD float operator()(std::size_t row, std::size_t column) const {
    const word bits = mix(1000 * row + column);
    return static_cast<float>(static_cast<std::int32_t>(bits)) * static_cast<float>(bits >> (40U + bits % 20));
  }
};

struct ranked {
  word value = 0;
  std::size_t index = 0;
};

struct rank_element {
  YOKE_HD ranked operator()(std::size_t i, input values) const { return {values[i], i}; }
};

struct higher {
  YOKE_HD ranked operator()(const ranked& a, const ranked& b) const { return a.value < b.value ? b : a; }
};

struct real_element {
  YOKE_HD double operator()(std::size_t i, yoke::view<const double> values) const { return values[i]; }
};

inline std::uint32_t bits_of_rough_sum(const device_list& devices, yoke::shape size) {
  yoke::graph graph;
  const auto sum = graph.reduce("sum", size, 0.25F, std::plus<>{}, rough_term{});
  yoke::executor(devices).run(graph, 2);
  return std::bit_cast<std::uint32_t>(sum.get());
}

TEST_CASE("a reduction has the same bits for any split and any devices") {
  for (const yoke::shape size :
       {yoke::shape{3, 1}, yoke::shape{70001, 1}, yoke::shape{37, 1000}, yoke::shape{4100, 5}}) {
    CAPTURE(size.rows);
    const std::uint32_t on_one_thread = bits_of_rough_sum({yoke::host_device(1)}, size);
    on_every_rig([&](const device_list& devices) { CHECK(bits_of_rough_sum(devices, size) == on_one_thread); });
  }
}

TEST_CASE("a reduction takes init once, and each index once") {
  on_every_rig([](const device_list& devices) {
    yoke::executor executor(devices);
    for (const std::size_t n : {0, 1, 2, 255, 257, 10007}) {
      CAPTURE(n);
      const words values = noise(n);
      yoke::graph graph;
      const auto sum = graph.reduce("sum", n, word{7}, std::plus<>{}, yoke::read(yoke::buffer(values)), element{});
      executor.run(graph, 2);
      CHECK(sum.get() == std::accumulate(values.begin(), values.end(), word{7}));
    }
  });
}

TEST_CASE("a reduction takes maximum, minimum, or the user's own type and operation") {
  on_every_rig([](const device_list& devices) {
    const words values = noise(5000);
    const auto all = yoke::read(yoke::buffer(values));
    yoke::graph graph;
    const auto most = graph.reduce("most", values.size(), word{0}, yoke::maximum{}, all, element{});
    const auto least = graph.reduce("least", values.size(), ~word{0}, yoke::minimum{}, all, element{});
    const auto best = graph.reduce("best", values.size(), ranked{}, higher{}, all, rank_element{});
    yoke::executor(devices).run(graph);
    CHECK(most.get() == std::ranges::max(values));
    CHECK(least.get() == std::ranges::min(values));
    CHECK(values.at(best.get().index) == most.get());
  });
}

TEST_CASE("a maximum or minimum is NaN if any value is, and tells the zeros apart") {
  using limits = std::numeric_limits<double>;
  on_every_rig([](const device_list& devices) {
    const yoke::buffer<double> values(5000);
    yoke::graph graph;
    const auto all = yoke::read(values);
    const auto most = graph.reduce("most", values.rows(), -limits::infinity(), yoke::maximum{}, all, real_element{});
    const auto least = graph.reduce("least", values.rows(), limits::infinity(), yoke::minimum{}, all, real_element{});
    yoke::executor executor(devices);
    const auto check = [&](double usual, double odd_one, double lower, double upper) {
      for (const std::size_t place : {0, 2501, 4999}) {
        INFO(odd_one, " at ", place, " among ", usual);
        std::ranges::fill(values.write(), usual);
        values.write()[place] = odd_one;
        executor.run(graph);
        CHECK(std::bit_cast<word>(least.get()) == std::bit_cast<word>(lower));
        CHECK(std::bit_cast<word>(most.get()) == std::bit_cast<word>(upper));
      }
    };
    check(1, -limits::quiet_NaN(), limits::quiet_NaN(), limits::quiet_NaN());
    check(0.0, -0.0, -0.0, 0.0);
    check(-2, -limits::infinity(), -limits::infinity(), -2);
  });
}

template <class T>
void check_extremes_of_pairs() {
  using limits = std::numeric_limits<T>;
  std::vector<T> rising{0, limits::denorm_min(), 1, 1 + limits::epsilon(), limits::max(), limits::infinity()};
  for (const T each : std::vector(rising)) rising.insert(rising.begin(), -each);
  const auto same = [](T a, T b) { return a == b && std::signbit(a) == std::signbit(b); };
  for (std::size_t i = 0; i < rising.size(); ++i) {
    for (std::size_t j = 0; j < rising.size(); ++j) {
      CHECK(same(yoke::maximum{}(rising[i], rising[j]), rising[std::max(i, j)]));
      CHECK(same(yoke::minimum{}(rising[i], rising[j]), rising[std::min(i, j)]));
    }
    for (const T nan : {limits::quiet_NaN(), -limits::quiet_NaN()}) {
      for (const T result : {yoke::maximum{}(rising[i], nan), yoke::maximum{}(nan, rising[i]),
                             yoke::minimum{}(rising[i], nan), yoke::minimum{}(nan, rising[i])})
        CHECK((std::isnan(result) && !std::signbit(result)));
    }
  }
}

TEST_CASE("maximum and minimum follow their rule for every pair") {
  check_extremes_of_pairs<float>();
  check_extremes_of_pairs<double>();
#ifndef __CUDACC__  // nvcc warns of a long double in any function that a GPU could call.
  check_extremes_of_pairs<long double>();
#endif
}

}  // namespace conformance
