#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "output.hpp"
#include "workloads/random.hpp"
#include "workloads/workload.hpp"

// A five-point stencil on a plate whose edge is held fixed. An epoch is two sweeps and the largest change.
namespace yoke::bench::heat {

struct relax {
  YOKE_HD void operator()(std::size_t row, std::size_t col, view<const float> in, view<float> out) const {
    const bool edge = row == 0 || col == 0 || row + 1 == in.rows() || col + 1 == in.columns();
    out(row, col) =
        edge ? in(row, col) : (in(row - 1, col) + in(row + 1, col) + in(row, col - 1) + in(row, col + 1)) / 4;
  }
};

struct difference {
  YOKE_HD float operator()(std::size_t row, std::size_t col, view<const float> a, view<const float> b) const {
    return std::fabs(a(row, col) - b(row, col));
  }
};

struct keep {
  void operator()(float value, view<float> kept) const { kept[0] = value; }
};

class job final : public workload {
 public:
  explicit job(const workload_input& input) : side_(input.size), plate_(side_, side_), halfway_(side_, side_) {}

  [[nodiscard]] std::string problem() const override {
    return std::to_string(side_) + " x " + std::to_string(side_) + " cells";
  }

  void add_tasks(graph& tasks) const override {
    const shape grid{side_, side_};
    tasks.for_each("forward", grid, read(plate_, halo(1)), overwrite(halfway_), relax{});
    tasks.for_each("back", grid, read(halfway_, halo(1)), overwrite(plate_), relax{});
    const auto change = tasks.reduce("change", grid, 0.0F, maximum{}, read(plate_), read(halfway_), difference{});
    tasks.host_task("keep", read(change), overwrite(change_), keep{});
  }

  void restart() const override { std::ranges::copy(first_plate(), plate_.write().begin()); }

  [[nodiscard]] std::vector<double> result() const override { return joined(plate_.read(), std::array{change_.get()}); }

  [[nodiscard]] std::vector<double> serial_result(std::size_t epochs) const override {
    std::vector<float> plate = first_plate();
    std::vector<float> halfway = plate;
    float change = 0;
    for (std::size_t epoch = 0; epoch < epochs; ++epoch) {
      sweep(plate, halfway);
      sweep(halfway, plate);
      change = 0;
      for (std::size_t i = 0; i < plate.size(); ++i) change = std::max(change, std::fabs(plate[i] - halfway[i]));
    }
    return joined(plate, std::array{change});
  }

  [[nodiscard]] std::string finding() const override {
    return "the last sweep changed a cell by at most " + fixed(change_.get(), 3) + " degrees";
  }

 private:
  /// Uneven everywhere, so that a stale halo shows wherever the borders fall.
  [[nodiscard]] std::vector<float> first_plate() const {
    std::vector<float> plate(side_ * side_);
    for (std::size_t i = 0; i < plate.size(); ++i) plate[i] = 100 * random_fraction(i);
    return plate;
  }

  void sweep(const std::vector<float>& in, std::vector<float>& out) const {
    for (std::size_t row = 1; row + 1 < side_; ++row) {
      for (std::size_t i = row * side_ + 1; i + 1 < (row + 1) * side_; ++i) {
        out[i] = (in[i - side_] + in[i + side_] + in[i - 1] + in[i + 1]) / 4;
      }
    }
  }

  std::size_t side_;
  buffer<float> plate_;
  buffer<float> halfway_;
  scalar<float> change_;
};

}  // namespace yoke::bench::heat
