#pragma once

// Sorting where `<` is no strict weak order.
#include <yoke/algorithm.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <tuple>
#include <vector>

#include "algorithm_trial.hpp"

namespace conformance::algorithms {

inline std::vector<std::uint64_t> positions_below(std::size_t count) {
  std::vector<std::uint64_t> positions(count);
  std::iota(positions.begin(), positions.end(), std::uint64_t{0});
  return positions;
}

/// Whether each of `before` is there once, beside its old position.
inline bool moved_together(const numbers& before, const yoke::buffer<number>& keys,
                           const yoke::buffer<std::uint64_t>& positions) {
  std::vector<std::uint64_t> from(positions.read().begin(), positions.read().end());
  const bool paired = std::ranges::equal(keys.read(), from, {}, {}, [&](std::uint64_t i) { return before.at(i); });
  std::ranges::sort(from);
  return paired && from == positions_below(before.size());
}

/// A third are NaNs, infinities, zeros and subnormals, of either sign.
inline std::vector<float> awkward_floats(const numbers& bits) {
  using limits = std::numeric_limits<float>;
  const std::array special{limits::quiet_NaN(), std::nanf("77"), limits::infinity(), 0.0F, limits::denorm_min()};
  std::vector<float> values;
  for (const number each : bits) {
    const std::uint64_t lot = mix(values.size() + each);
    const float size = lot % 3 == 0 ? special.at(lot / 3 % special.size()) : static_cast<float>(each);
    values.push_back(lot >> 63U != 0 ? -size : size);
  }
  return values;
}

/// Where each key comes from, in a stable sort of sign * key with the NaNs last.
inline std::vector<std::uint64_t> order_with_nans_last(const std::vector<float>& keys, float sign) {
  std::vector<std::uint64_t> order = positions_below(keys.size());
  std::ranges::sort(order, {}, [&](std::uint64_t i) {
    return std::tuple(std::isnan(keys[i]), std::isnan(keys[i]) ? 0 : sign * keys[i], i);
  });
  return order;
}

/// Each of `kind` breaks another rule of a strict weak order.
struct inconsistent_order {
  unsigned kind;

  YOKE_HD bool operator()(number a, number b) const {
    switch (kind) {
      case 0: return a <= b;
      case 1: return true;
      case 2: return a % 7 != 0 && b % 7 != 0 && a < b;  // As `<` with NaNs.
      case 3: return (a + 1) % 3 == b % 3;
      default: return mix(mix(a) + b) % 2 == 0;
    }
  }
};

TEST_CASE("the sorts put NaNs last in either direction, and keep equivalent keys in order") {
  in_every_trial([](trial& t) {
    const std::vector<float> values = awkward_floats(t.draw(t.size));
    const yoke::buffer falling(values);
    const yoke::buffer rising(values);
    const yoke::buffer positions(positions_below(t.size));
    yoke::graph graph;
    yoke::sort(graph, falling, std::greater<>{});
    yoke::sort_by_key(graph, rising, positions);
    t.executor().run(graph);

    const auto bits = [](float key) { return std::bit_cast<number>(key); };
    const auto key_at = [&](std::uint64_t i) { return values[i]; };
    const auto same_bits = [&](float a, float b) { return bits(a) == bits(b); };
    const auto equivalent = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    CHECK(holds(positions, order_with_nans_last(values, 1)));
    CHECK(std::ranges::equal(rising.read(), positions.read(), same_bits, {}, key_at));
    CHECK(std::ranges::equal(falling.read(), order_with_nans_last(values, -1), equivalent, {}, key_at));
  });
}

TEST_CASE("sort orders narrow and negative integers") {
  on_every_rig([](const device_list& devices) {
    const yoke::buffer keys(std::vector<int>{5, INT32_MIN, -1, INT32_MAX, 0, -7});
    const yoke::buffer bytes(std::vector<std::int8_t>{5, -128, -1, 127, 0, -7});
    yoke::graph graph;
    yoke::sort(graph, keys);
    yoke::sort(graph, bytes, std::greater<>{});
    yoke::executor(devices).run(graph);
    CHECK(holds(keys, {INT32_MIN, -7, -1, 0, 5, INT32_MAX}));
    CHECK(holds(bytes, {127, 5, 0, -1, -7, -128}));
  });
}

TEST_CASE("an inconsistent comparison loses no key and no value") {
  in_every_trial([](trial& t) {
    const inconsistent_order less{static_cast<unsigned>(t.dice.below(5))};
    CAPTURE(less.kind);
    const numbers values = t.draw(t.size);
    const yoke::buffer keys(values);
    const yoke::buffer positions(positions_below(t.size));
    yoke::graph graph;
    yoke::sort_by_key(graph, keys, positions, less);
    t.executor().run(graph);
    CHECK(moved_together(values, keys, positions));
    if (less.kind == 0) CHECK(std::ranges::is_sorted(keys.read()));
  });
}

}  // namespace conformance::algorithms
