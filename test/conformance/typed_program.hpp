#pragma once

#include <yoke/config.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "platform.hpp"
#include "random.hpp"
#include "random_program.hpp"

// A seeded random program over one element type, and what it means in plain loops. Finite floats stay small whole
// numbers, so that every order of adding gives the same result; integers wrap.
namespace conformance {

template <class T>
YOKE_HD T blend(T old, T left, T right) {
  const auto sum = static_cast<T>(old + left - right);
  if constexpr (std::is_floating_point_v<T>) {
    if (sum > -1000 && sum < 1000) return static_cast<T>(static_cast<int>(sum) % 50);
  }
  return sum;
}

template <class T>
bool is_same_number(T a, T b) {
  return a == b || (std::isnan(a) && std::isnan(b));
}

template <class T>
std::string first_difference(std::span<const T> actual, const std::vector<T>& expected) {
  const auto [wrong, right] = std::ranges::mismatch(actual, expected, is_same_number<T>);
  if (wrong == actual.end()) return {};
  return "element " + std::to_string(wrong - actual.begin()) + " is " + std::to_string(*wrong) + ", not " +
         std::to_string(*right);
}

struct typed_step {
  /// The first blends neighbours of the source into the target, and adds the source to the bins. The others reduce.
  // NOLINTNEXTLINE(performance-enum-size): no padding, which the stand-in for CUDA could take for an address
  enum class form : std::uint64_t { spread, sum, maximum, minimum };

  form kind = form::spread;
  std::size_t source = 0;
  std::size_t target = 0;
  bool keeps_target = false;
  bool keeps_bins = false;
};

struct stop_point {
  std::size_t epoch = 0;
  std::size_t step = 0;
  std::size_t index = 0;
  bool in_body = false;  ///< Or in a task beside it.
};

struct typed_run {
  std::size_t epochs = 1;
  std::optional<stop_point> stop;
};

template <class T>
struct typed_program {
  std::size_t rows = 0;
  std::size_t bins = 0;
  std::vector<std::vector<T>> grids;
  std::vector<typed_step> steps;
  std::vector<typed_run> runs;
  std::vector<device_wish> devices;

  explicit typed_program(std::uint64_t seed) {
    random dice(seed);
    rows = dice.one_in(6) ? dice.between(1, 12) : dice.between(13, 3000);
    bins = dice.between(1, 60);
    for (std::size_t left = dice.between(2, 3); left > 0; --left) grids.push_back(draw_grid(dice));
    for (std::size_t left = dice.between(1, 5); left > 0; --left) {
      const auto kind = dice.one_in(3) ? static_cast<typed_step::form>(dice.between(1, 3)) : typed_step::form::spread;
      const std::size_t source = dice.below(grids.size());
      const std::size_t target = (source + dice.between(1, grids.size() - 1)) % grids.size();
      steps.push_back({kind, source, target, dice.one_in(2), dice.one_in(2)});
    }
    for (std::size_t left = dice.between(2, 4); left > 0; --left) {
      typed_run& run = runs.emplace_back(typed_run{dice.between(1, 6)});
      if (!dice.one_in(4))
        run.stop = {dice.below(run.epochs), dice.below(steps.size()), dice.below(rows), dice.one_in(2)};
    }
    for (std::size_t left = dice.between(1, 4); left > 0; --left) {
      device_wish& wish = devices.emplace_back(device_wish{dice.pick({1.0, 1.0, 3.0})});
      if (dice.one_in(3)) wish.memory_bytes = 4096 + 4 * rows;  // Too little for its share.
    }
  }

 private:
  /// Few extreme values, or soon every result would be a NaN.
  std::vector<T> draw_grid(random& dice) const {
    using limits = std::numeric_limits<T>;
    std::vector<T> grid(rows);
    for (T& each : grid) each = static_cast<T>(limits::is_integer ? dice.next() : dice.below(50));
    for (std::size_t left = dice.below(3); left > 0; --left) {
      if constexpr (limits::is_integer) {
        grid[dice.below(rows)] = dice.pick({limits::min(), limits::max()});
      } else {
        grid[dice.below(rows)] = dice.pick({limits::quiet_NaN(), limits::infinity(), -limits::infinity()});
      }
    }
    return grid;
  }
};

template <class T>
class typed_serial_run {
 public:
  std::vector<std::vector<T>> grids;
  std::vector<T> bins;
  std::vector<T> totals;  ///< Of the reductions.

  explicit typed_serial_run(const typed_program<T>& plan) : grids(plan.grids), bins(plan.bins), plan_(&plan) {
    for (const typed_step& each : plan.steps) {
      if (each.kind != typed_step::form::spread) totals.push_back(1);
    }
  }

  /// One epoch of the indices for which `runs(step, index)`. False if one of them needs the result of another.
  bool run(const std::function<bool(std::size_t, std::size_t)>& runs) {
    const std::size_t rows = plan_->rows;
    std::vector<std::vector<bool>> stale(grids.size(), std::vector<bool>(rows));
    bool is_sound = true;
    auto total = totals.begin();
    for (std::size_t step = 0; step < plan_->steps.size(); ++step) {
      const typed_step& task = plan_->steps[step];
      const std::vector<T>& source = grids[task.source];
      std::vector<std::size_t> indices;
      for (std::size_t i = 0; i < rows; ++i) {
        if (runs(step, i)) indices.push_back(i);
        is_sound = is_sound && !(runs(step, i) && stale[task.source][i]);
        if (!runs(step, i) && task.kind == typed_step::form::spread) stale[task.target][i] = true;
      }
      if (task.kind != typed_step::form::spread) {
        if (indices.size() == rows) *total = reduce(task.kind, source);
        ++total;
        continue;
      }
      is_sound = spread(step, indices, stale) && is_sound;
    }
    return is_sound;
  }

 private:
  bool spread(std::size_t step, const std::vector<std::size_t>& indices, const std::vector<std::vector<bool>>& stale) {
    const typed_step& task = plan_->steps[step];
    const std::vector<T>& source = grids[task.source];
    bool is_sound = true;
    if (!task.keeps_bins && !indices.empty()) std::ranges::fill(bins, T{});
    for (const std::size_t i : indices) {
      const std::size_t left = i == 0 ? 0 : i - 1;
      const std::size_t right = within(i + 1, plan_->rows);
      is_sound = is_sound && !stale[task.source][left] && !stale[task.source][right] && !stale[task.target][i];
      T& cell = grids[task.target][i];
      cell = blend(task.keeps_target ? cell : T{}, source[left], source[right]);
      T& bin = bins[mix(i + step) % bins.size()];
      bin = static_cast<T>(bin + source[i]);
    }
    return is_sound;
  }

  static T reduce(typed_step::form kind, const std::vector<T>& values) {
    T result = 1;
    for (const T each : values) {
      if (std::isnan(each)) return each;
      if (kind == typed_step::form::sum) result = static_cast<T>(result + each);
      if (kind == typed_step::form::maximum) result = std::max(result, each);
      if (kind == typed_step::form::minimum) result = std::min(result, each);
    }
    return result;
  }

  const typed_program<T>* plan_;
};

}  // namespace conformance
