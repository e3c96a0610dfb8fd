#include <algorithm>
#include <cstddef>
#include <memory>
#include <vector>

#include "replay/laplace_cg.hpp"

namespace yoke::bench::laplace_cg {
namespace {

/// A static loop for each of yoke's tasks, with its sums vectorised.
class openmp_solver final : public solver {
 public:
  explicit openmp_solver(std::size_t side) : side_(side), b_(right_side(side)), x_(b_.size()), q_(b_.size()) {}

  void restart() override {
    r_ = p_ = b_;
    std::ranges::fill(x_, 0.0);
    norm_ = dot(r_.data(), r_.data());
  }

  double iterate(std::size_t iterations) override {
    for (std::size_t i = 0; i < iterations; ++i) step(x_.data(), r_.data(), p_.data(), q_.data());
    return norm_;
  }

 private:
  template <class Body>
  void for_each_cell(Body body) const {
    const std::size_t side = side_;
#pragma omp parallel for schedule(static) num_threads(2) firstprivate(body)
    for (std::size_t row = 1; row <= side; ++row) {
#pragma omp simd
      for (std::size_t column = 1; column <= side; ++column) body(row * padded(side) + column);
    }
  }

  double dot(const double* a, const double* b) const {
    const std::size_t side = side_;
    double sum = 0;
#pragma omp parallel for schedule(static) num_threads(2) reduction(+ : sum)
    for (std::size_t row = 1; row <= side; ++row) {
#pragma omp simd reduction(+ : sum)
      for (std::size_t column = 1; column <= side; ++column)
        sum += a[row * padded(side) + column] * b[row * padded(side) + column];
    }
    return sum;
  }

  void step(double* x, double* r, double* p, double* q) {
    const std::size_t pitch = padded(side_);
    for_each_cell([=](std::size_t i) { q[i] = 4 * p[i] - p[i - 1] - p[i + 1] - p[i - pitch] - p[i + pitch]; });
    const double alpha = norm_ / dot(p, q);
    for_each_cell([=](std::size_t i) {
      x[i] += alpha * p[i];
      r[i] -= alpha * q[i];
    });
    const double norm = dot(r, r);
    const double beta = norm / norm_;
    for_each_cell([=](std::size_t i) { p[i] = r[i] + beta * p[i]; });
    norm_ = norm;
  }

  std::size_t side_;
  std::vector<double> b_, x_, q_, r_, p_;
  double norm_ = 0;
};

}  // namespace

std::unique_ptr<solver> with_openmp(std::size_t side) { return std::make_unique<openmp_solver>(side); }

}  // namespace yoke::bench::laplace_cg
