// Tiled Cholesky on unequal devices: each task names the tiles that it touches, and yoke does the rest.
#include <yoke/tiled_matrix.hpp>
#include <yoke/yoke.hpp>

#include <cmath>
#include <cstddef>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "cholesky.hpp"

namespace {

constexpr std::size_t n = 1000;
constexpr std::size_t tile_side = 160;

/// The covariance of a Gaussian process with noise, at scattered points: dense and positive definite.
std::vector<double> covariance() {
  std::vector<double> points(n);
  for (std::size_t i = 0; i < n; ++i) points[i] = 20 * std::sin(static_cast<double>(i));
  std::vector<double> a(n * n);
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < n; ++j) a[i * n + j] = 1 / (1 + std::pow(points[i] - points[j], 2));
    a[i * n + i] += 0.1;
  }
  return a;
}

/// Whether L L' = A, by plain loops that share nothing with the kernels.
bool is_factor_of(const yoke::tiled_matrix<double>& tiles, const std::vector<double>& a) {
  std::vector<double> l(n * n);
  tiles.copy_to(l);
  bool right = true;
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const double product = std::inner_product(&l[j * n], &l[j * n + j] + 1, &l[i * n], 0.0);
      right = right && std::abs(product - a[i * n + j]) < 1e-12;
    }
  }
  return right;
}

/// The GPUs and a CPU thread. Without a GPU, two emulated devices stand in.
std::vector<yoke::device> devices() {
  std::vector<yoke::device> all = yoke::cuda_devices();
  if (all.empty()) all = {yoke::emulated_device(), yoke::emulated_device({.slowdown = 3})};
  all.push_back(yoke::host_device(1));
  return all;
}

}  // namespace

int main() {
  const yoke::tiled_matrix<double> tiles({n, n}, {tile_side, tile_side});
  const cholesky algorithm(tiles);
  yoke::executor executor(devices());

  // What one factorisation teaches about the devices serves the next.
  std::vector<double> a = covariance();
  for (int round = 0; round < 5; ++round) {
    tiles.copy_from(a);
    std::cout << algorithm.factorise(executor) << '\n';
    if (!is_factor_of(tiles, a)) {
      std::cerr << "L L' differs from A\n";
      return 1;
    }
  }
  std::cout << "L L' equals A to within 1e-12.\n";

  a[(3 * tile_side + 7) * (n + 1)] = -1;
  tiles.copy_from(a);
  try {
    algorithm.factorise(executor);
  } catch (const std::domain_error& refusal) {
    std::cout << "With -1 on its diagonal, " << refusal.what() << ".\n";
    return std::string_view(refusal.what()).ends_with("tile 3") ? 0 : 1;
  }
  std::cerr << "a matrix that is not positive definite went unnoticed\n";
  return 1;
}
