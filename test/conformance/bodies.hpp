#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "random.hpp"

// What many tests share. Each body and element type costs a kernel, so there are few of both.
namespace conformance {

using word = std::uint64_t;
using words = std::vector<word>;
using input = yoke::view<const word>;
using output = yoke::view<word>;

struct add_index {
  YOKE_HD void operator()(std::size_t i, output values) const { values[i] += i + 1; }
};

struct add_values {
  YOKE_HD void operator()(std::size_t i, word first, word second, output values) const { values[i] += first + second; }
};

struct scale {
  word factor = 1;

  YOKE_HD void operator()(std::size_t i, input from, output to) const { to[i] = from[i] * factor; }
};

struct element {
  YOKE_HD word operator()(std::size_t i, input values) const { return values[i]; }
};

/// Lopsided, so that a row from the wrong side or the wrong epoch shows.
struct blur {
  YOKE_HD void operator()(std::size_t row, std::size_t column, input from, output to) const {
    const word above = row > 0 ? from(row - 1, column) : 0;
    const word below = row + 1 < from.rows() ? from(row + 1, column) : 0;
    to(row, column) = 3 * above + 5 * from(row, column) + 7 * below;
  }
};

inline words tabulate(std::size_t count, const std::function<word(std::size_t)>& at) {
  words values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = at(i);
  return values;
}

inline words noise(std::size_t count) {
  return tabulate(count, [](std::size_t i) { return mix(i + 1); });
}

inline words blurred(words values, std::size_t columns, std::size_t times) {
  for (std::size_t pass = 0; pass < times; ++pass) {
    values = tabulate(values.size(), [&](std::size_t i) {
      const word above = i >= columns ? values[i - columns] : 0;
      const word below = i + columns < values.size() ? values[i + columns] : 0;
      return 3 * above + 5 * values[i] + 7 * below;
    });
  }
  return values;
}

/// Blurs `u` twice an epoch, by way of a second grid.
struct stencil {
  explicit stencil(yoke::shape size) : u(size.rows, size.columns), v(size.rows, size.columns) {
    std::ranges::copy(noise(size.rows * size.columns), u.write().begin());
    graph.for_each("forward", size, yoke::read(u, yoke::halo(1)), yoke::overwrite(v), blur{});
    graph.for_each("back", size, yoke::read(v, yoke::halo(1)), yoke::overwrite(u), blur{});
  }

  [[nodiscard]] words expected(std::size_t epochs) const {
    return blurred(noise(u.rows() * u.columns()), u.columns(), 2 * epochs);
  }

  yoke::buffer<word> u;
  yoke::buffer<word> v;
  yoke::graph graph;
};

/// Empty when the two are equal, so that a failed check says where they are not.
inline std::string difference(std::span<const word> actual, const words& expected) {
  if (actual.size() != expected.size()) return "the sizes differ";
  const auto [wrong, right] = std::ranges::mismatch(actual, expected);
  if (wrong == actual.end()) return {};
  return "element " + std::to_string(wrong - actual.begin()) + " of " + std::to_string(actual.size()) + " is " +
         std::to_string(*wrong) + ", not " + std::to_string(*right);
}

/// The message of the yoke::error that `action` throws; empty if it throws none.
inline std::string error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const yoke::error& thrown) {
    return thrown.what();
  }
  return {};
}

}  // namespace conformance

#define CHECK_WORDS(actual, ...) CHECK(conformance::difference(actual, __VA_ARGS__) == "")
#define CHECK_MENTIONS(text, part) CHECK_MESSAGE((text).find(part) != std::string::npos, text)
