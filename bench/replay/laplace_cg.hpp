#pragma once

#include <cstddef>
#include <memory>
#include <vector>

// Conjugate gradients on the five-point Laplacian of a square grid, with two threads.
namespace yoke::bench::laplace_cg {

/// Rows have a zero at each end, and the grid a row of zeros above and below, so that no loop needs a test.
inline std::size_t padded(std::size_t side) { return side + 2; }

inline std::vector<double> right_side(std::size_t side) {
  std::vector<double> b(padded(side) * padded(side));
  for (std::size_t row = 1; row <= side; ++row) {
    for (std::size_t column = 1; column <= side; ++column)
      b[row * padded(side) + column] = static_cast<double>((row * 31 + column * 17) % 23) - 11;
  }
  return b;
}

class solver {
 public:
  solver() = default;
  solver(const solver&) = delete;
  solver& operator=(const solver&) = delete;
  virtual ~solver() = default;

  virtual void restart() = 0;
  /// Returns the square of the residual's norm.
  virtual double iterate(std::size_t iterations) = 0;
};

std::unique_ptr<solver> with_yoke(std::size_t side);
/// Only where CMake has found OpenMP.
std::unique_ptr<solver> with_openmp(std::size_t side);

}  // namespace yoke::bench::laplace_cg
