#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "workloads/escape_time.hpp"
#include "workloads/workload.hpp"

// Rows that differ greatly in cost, and no input to copy.
namespace yoke::bench::mandelbrot {

class job final : public workload {
 public:
  explicit job(const workload_input& input) : side_(input.size), picture_(side_, side_) {}

  [[nodiscard]] std::string problem() const override {
    return std::to_string(side_) + " x " + std::to_string(side_) + " pixels";
  }

  void add_tasks(graph& tasks) const override {
    tasks.for_each("shade", shape{side_, side_}, overwrite(picture_), shade{});
  }

  void restart() const override { std::ranges::fill(picture_.write(), 0U); }

  [[nodiscard]] std::vector<double> result() const override { return joined(picture_.read()); }

  [[nodiscard]] std::vector<double> serial_result(std::size_t /*epochs*/) const override {
    std::vector<std::uint32_t> picture(side_ * side_);
    shade_rows(0, side_, picture.data(), side_);
    return joined(picture);
  }

  [[nodiscard]] std::string finding() const override {
    return std::to_string(std::ranges::count(picture_.read(), most_steps)) + " pixels did not escape";
  }

 private:
  std::size_t side_;
  buffer<std::uint32_t> picture_;
};

}  // namespace yoke::bench::mandelbrot
