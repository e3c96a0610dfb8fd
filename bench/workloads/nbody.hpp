#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "output.hpp"
#include "workloads/random.hpp"
#include "workloads/workload.hpp"

// Softened gravity between all pairs of equal masses. Every device reads every position, in every epoch.
namespace yoke::bench::nbody {

struct vector3 {
  float x = 0;
  float y = 0;
  float z = 0;
};

inline constexpr float time_step = 0.01F;
inline constexpr float softening = 0.01F;

/// a + scale * b
YOKE_HD inline vector3 plus_scaled(vector3 a, float scale, vector3 b) {
  return {a.x + scale * b.x, a.y + scale * b.y, a.z + scale * b.z};
}

YOKE_HD inline float squared_length(vector3 v) { return v.x * v.x + v.y * v.y + v.z * v.z; }

YOKE_HD inline vector3 accelerated(vector3 velocity, vector3 position, const vector3* all, std::size_t count) {
  vector3 pull;
  for (std::size_t other = 0; other < count; ++other) {
    const vector3 offset = plus_scaled(all[other], -1, position);
    const float squared = squared_length(offset) + softening;
    pull = plus_scaled(pull, 1 / (squared * std::sqrt(squared)), offset);
  }
  return plus_scaled(velocity, time_step / static_cast<float>(count), pull);
}

struct accelerate {
  YOKE_HD void operator()(std::size_t i, view<const vector3> positions, view<vector3> velocities) const {
    velocities[i] = accelerated(velocities[i], positions[i], &positions(0, 0), positions.rows());
  }
};

struct drift {
  YOKE_HD void operator()(std::size_t i, view<const vector3> velocities, view<vector3> positions) const {
    positions[i] = plus_scaled(positions[i], time_step, velocities[i]);
  }
};

inline std::vector<float> components(std::span<const vector3> vectors) {
  std::vector<float> all;
  for (const vector3& v : vectors) all.insert(all.end(), {v.x, v.y, v.z});
  return all;
}

class job final : public workload {
 public:
  explicit job(const workload_input& input) : count_(input.size), positions_(count_), velocities_(count_) {}

  [[nodiscard]] std::string problem() const override { return std::to_string(count_) + " bodies"; }

  void add_tasks(graph& tasks) const override {
    tasks.for_each("accelerate", count_, read(positions_, whole), update(velocities_), accelerate{});
    tasks.for_each("drift", count_, read(velocities_), update(positions_), drift{});
  }

  void restart() const override {
    std::ranges::copy(first_positions(), positions_.write().begin());
    std::ranges::fill(velocities_.write(), vector3{});
  }

  [[nodiscard]] std::vector<double> result() const override {
    return joined(components(positions_.read()), components(velocities_.read()));
  }

  [[nodiscard]] std::vector<double> serial_result(std::size_t epochs) const override {
    std::vector<vector3> positions = first_positions();
    std::vector<vector3> velocities(count_);
    for (std::size_t epoch = 0; epoch < epochs; ++epoch) {
      for (std::size_t i = 0; i < count_; ++i)
        velocities[i] = accelerated(velocities[i], positions[i], positions.data(), count_);
      for (std::size_t i = 0; i < count_; ++i) positions[i] = plus_scaled(positions[i], time_step, velocities[i]);
    }
    return joined(components(positions), components(velocities));
  }

  [[nodiscard]] std::string finding() const override {
    double energy = 0;
    for (const vector3& velocity : velocities_.read()) energy += squared_length(velocity) / 2;
    return "kinetic energy " + fixed(energy / static_cast<double>(count_), 6);
  }

 private:
  [[nodiscard]] std::vector<vector3> first_positions() const {
    std::vector<vector3> positions(count_);
    for (std::size_t i = 0; i < count_; ++i) {
      positions[i] = {random_fraction(3 * i), random_fraction(3 * i + 1), random_fraction(3 * i + 2)};
    }
    return positions;
  }

  std::size_t count_;
  buffer<vector3> positions_;
  buffer<vector3> velocities_;
};

}  // namespace yoke::bench::nbody
