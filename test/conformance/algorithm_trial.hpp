#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "platform.hpp"
#include "random.hpp"

namespace conformance {

using number = std::uint32_t;
using numbers = std::vector<number>;

template <class T>
bool holds(const yoke::buffer<T>& computed, const std::vector<T>& expected) {
  return std::ranges::equal(computed.read(), expected);
}

/// One seed's size, devices and inputs.
class trial {
 public:
  explicit trial(std::uint64_t seed)
      : dice(seed), size(draw_size(seed)), rig_(draw_rig(seed)), executor_(rig_.devices) {}

  random dice;
  std::size_t size;

  yoke::executor& executor() { return executor_; }

  /// Twice: gives `input` new values, runs the graph, and hands `check` those values.
  void run(const yoke::graph& graph, const yoke::buffer<number>& input, const std::function<void(numbers)>& check) {
    for (int round = 0; round < 2; ++round) {
      const numbers values = draw(input.rows() * input.columns());
      std::ranges::copy(values, input.write().begin());
      executor_.run(graph);
      check(values);
    }
  }

  /// Uniform, of few kinds, skewed or all equal; and shuffled, rising or falling.
  numbers draw(std::size_t count) {
    const auto mask = dice.pick<number>({~0U, ~0U, ~0U, 1023, 3, 0});
    const bool skewed = dice.one_in(3);
    numbers values(count);
    for (number& value : values) value = (static_cast<number>(dice.next()) & mask) >> (skewed ? dice.below(32) : 0);
    if (dice.one_in(4)) std::ranges::sort(values);
    if (dice.one_in(2)) std::ranges::reverse(values);
    return values;
  }

 private:
  /// The first seeds are the smallest sizes. The largest need several host tasks.
  std::size_t draw_size(std::uint64_t seed) {
    return seed < 4 ? seed : dice.between(1, dice.pick<std::size_t>({100, 3000, 3000, 30000}));
  }

  rig draw_rig(std::uint64_t seed) {
    std::vector<device_wish> wishes(dice.between(1, 5));
    const bool tight = dice.one_in(2);
    for (device_wish& wish : wishes) {
      wish.slowdown = dice.pick({1.0, 1.0, 3.0});
      if (tight) wish.memory_bytes = dice.between(50, 80) << 10U;
    }
    const std::vector<platform> all = platforms();
    return all[dice.below(all.size())].open(wishes, seed);
  }

  rig rig_;
  yoke::executor executor_;
};

inline void in_every_trial(const std::function<void(trial&)>& test) {
  for (std::uint64_t seed = seeds().begin; seed < seeds().end; ++seed) {
    trial next(seed);
    INFO("seed ", seed, ", size ", next.size);
    test(next);
  }
}

}  // namespace conformance
