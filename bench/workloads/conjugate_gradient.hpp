#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include "input/matrix_market.hpp"
#include "workloads/random.hpp"
#include "workloads/wide_sum.hpp"
#include "workloads/workload.hpp"

// Conjugate gradient on A x = b, one iteration an epoch. The method magnifies any difference in rounding, so the dot
// products are wide sums: the graph and the serial loop then take the very same steps.
namespace yoke::bench::conjugate_gradient {

/// A step of zero once the method has converged or broken down.
YOKE_HD inline double step_size(wide_sum above, wide_sum below) {
  return below.rounded() == 0 ? 0 : above.rounded() / below.rounded();
}

struct multiply {
  YOKE_HD void operator()(std::size_t row, view<const std::size_t> starts, view<const std::uint32_t> columns,
                          view<const double> values, view<const double> in, view<double> out) const {
    double sum = 0;
    for (std::size_t k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * in[columns[k]];
    out[row] = sum;
  }
};

struct product {
  YOKE_HD wide_sum operator()(std::size_t i, view<const double> a, view<const double> b) const {
    return {a[i] * b[i], 0};
  }
};

struct descend {
  YOKE_HD void operator()(std::size_t i, wide_sum norm, wide_sum curvature, view<const double> direction,
                          view<const double> image, view<double> solution, view<double> residual) const {
    const double alpha = step_size(norm, curvature);
    solution[i] += alpha * direction[i];
    residual[i] -= alpha * image[i];
  }
};

struct redirect {
  YOKE_HD void operator()(std::size_t i, wide_sum new_norm, wide_sum norm, view<const double> residual,
                          view<double> direction) const {
    direction[i] = residual[i] + step_size(new_norm, norm) * direction[i];
  }
};

struct keep {
  YOKE_HD void operator()(wide_sum value, view<wide_sum> kept) const { kept[0] = value; }
};

/// The five-point Laplacian on a square grid.
inline sparse_matrix poisson_matrix(std::size_t side) {
  sparse_matrix matrix;
  const auto add = [&](std::size_t column, double value) {
    matrix.columns.push_back(static_cast<std::uint32_t>(column));
    matrix.values.push_back(value);
  };
  for (std::size_t row = 0; row < side * side; ++row) {
    if (row >= side) add(row - side, -1);
    if (row % side > 0) add(row - 1, -1);
    add(row, 4);
    if (row % side + 1 < side) add(row + 1, -1);
    if (row + side < side * side) add(row + side, -1);
    matrix.row_starts.push_back(matrix.values.size());
  }
  return matrix;
}

/// The entries of the vector that devices need from each other, when they have those parts of the rows.
inline std::size_t remote_entries(const sparse_matrix& matrix, std::span<const double> shares) {
  std::size_t count = 0;
  double before = 0;
  for (const double share : shares) {
    const auto row_at = [&](double part) {
      return std::min(static_cast<std::size_t>(std::llround(part * static_cast<double>(matrix.rows()))), matrix.rows());
    };
    const range own{row_at(before), row_at(before + share)};
    before += share;
    std::vector<bool> is_needed(matrix.rows());
    for (std::size_t k = matrix.row_starts[own.begin]; k < matrix.row_starts[own.end]; ++k)
      is_needed[matrix.columns[k]] = matrix.columns[k] < own.begin || matrix.columns[k] >= own.end;
    count += static_cast<std::size_t>(std::ranges::count(is_needed, true));
  }
  return count;
}

inline std::vector<double> times(const sparse_matrix& matrix, std::span<const double> in) {
  std::vector<double> out(matrix.rows());
  for (std::size_t row = 0; row < matrix.rows(); ++row) {
    for (std::size_t k = matrix.row_starts[row]; k < matrix.row_starts[row + 1]; ++k) {
      out[row] += matrix.values[k] * in[matrix.columns[k]];
    }
  }
  return out;
}

inline wide_sum dot(std::span<const double> a, std::span<const double> b) {
  wide_sum sum;
  for (std::size_t i = 0; i < a.size(); ++i) sum = add_wide{}(sum, {a[i] * b[i], 0});
  return sum;
}

class job final : public workload {
 public:
  explicit job(const workload_input& input)
      : matrix_(std::make_shared<const sparse_matrix>(input.file.empty() ? poisson_matrix(input.size)
                                                                         : read_matrix_market(input.file))),
        rows_(matrix_->rows()) {}

  [[nodiscard]] std::string problem() const override {
    return std::to_string(rows_) + " rows, " + std::to_string(matrix_->values.size()) + " entries";
  }

  void add_tasks(graph& tasks) const override {
    const buffer starts(matrix_->row_starts);
    const buffer columns(matrix_->columns);
    const auto entries = segments(starts);
    const buffer<double> image(rows_);
    tasks.for_each("multiply", rows_, read(starts, halo(1)), read(columns, entries),
                   read(buffer(matrix_->values), entries), read(direction_, indexed_by(columns, entries)),
                   overwrite(image), multiply{});
    const auto curvature =
        tasks.reduce("curvature", rows_, wide_sum{}, add_wide{}, read(direction_), read(image), product{});
    tasks.for_each("descend", rows_, read(norm_), read(curvature), read(direction_), read(image), update(solution_),
                   update(residual_), descend{});
    const auto new_norm =
        tasks.reduce("norm", rows_, wide_sum{}, add_wide{}, read(residual_), read(residual_), product{});
    tasks.for_each("redirect", rows_, read(new_norm), read(norm_), read(residual_), update(direction_), redirect{});
    tasks.scalar_task("keep", read(new_norm), overwrite(norm_), keep{});
  }

  void restart() const override {
    const std::vector<double> b = right_side();
    std::ranges::fill(solution_.write(), 0.0);
    std::ranges::copy(b, residual_.write().begin());
    std::ranges::copy(b, direction_.write().begin());
    norm_.set(dot(b, b));
  }

  [[nodiscard]] std::vector<double> result() const override { return joined(solution_.read(), residual_.read()); }

  [[nodiscard]] std::vector<double> serial_result(std::size_t epochs) const override {
    std::vector<double> solution(rows_);
    std::vector<double> residual = right_side();
    std::vector<double> direction = residual;
    wide_sum norm = dot(residual, residual);
    for (std::size_t epoch = 0; epoch < epochs; ++epoch) {
      const std::vector<double> image = times(*matrix_, direction);
      const double alpha = step_size(norm, dot(direction, image));
      for (std::size_t i = 0; i < rows_; ++i) {
        solution[i] += alpha * direction[i];
        residual[i] -= alpha * image[i];
      }
      const wide_sum new_norm = dot(residual, residual);
      const double beta = step_size(new_norm, norm);
      for (std::size_t i = 0; i < rows_; ++i) direction[i] = residual[i] + beta * direction[i];
      norm = new_norm;
    }
    return joined(solution, residual);
  }

  [[nodiscard]] std::string finding() const override {
    const std::vector<double> b = right_side();
    std::vector<double> gap = times(*matrix_, solution_.read());
    for (std::size_t i = 0; i < rows_; ++i) gap[i] -= b[i];
    std::ostringstream text;
    text << "|Ax - b| / |b| is " << std::sqrt(dot(gap, gap).rounded() / dot(b, b).rounded());
    return text.str();
  }

  [[nodiscard]] std::optional<std::size_t> least_bytes(std::span<const double> shares) const override {
    return remote_entries(*matrix_, shares) * sizeof(double);
  }

 private:
  [[nodiscard]] std::vector<double> right_side() const {
    std::vector<double> b(rows_);
    for (std::size_t i = 0; i < rows_; ++i) b[i] = random_fraction(i) - 0.5;
    return b;
  }

  std::shared_ptr<const sparse_matrix> matrix_;
  std::size_t rows_;
  buffer<double> solution_{rows_};
  buffer<double> residual_{rows_};
  buffer<double> direction_{rows_};
  scalar<wide_sum> norm_;  // The residual's, squared.
};

}  // namespace yoke::bench::conjugate_gradient
