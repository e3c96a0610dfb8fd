#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include "replay/laplace_cg.hpp"

namespace yoke::bench::laplace_cg {
namespace {

using std::size_t;
using input = view<const double>;
using output = view<double>;

class yoke_solver final : public solver {
 public:
  explicit yoke_solver(size_t side) : side_(side), b_(right_side(side)) {
    const shape cells{side, side};
    const auto own = [](range rows) { return range{rows.begin + 1, rows.end + 1}; };
    const auto around = [](range rows) { return range{rows.begin, rows.end + 2}; };
    const auto product = [](size_t i, size_t j, input a, input b) { return a(i + 1, j + 1) * b(i + 1, j + 1); };
    const buffer<double> q = grid();
    const scalar<double> alpha;
    const scalar<double> beta;

    tasks_.for_each("apply", cells, read(p_, around), update(q, own), [](size_t i, size_t j, input p, output to) {
      to(i + 1, j + 1) = 4 * p(i + 1, j + 1) - p(i + 1, j) - p(i + 1, j + 2) - p(i, j + 1) - p(i + 2, j + 1);
    });
    const auto curvature = tasks_.reduce("p.q", cells, 0.0, std::plus<>{}, read(p_, own), read(q, own), product);
    tasks_.scalar_task("alpha", read(norm_), read(curvature), overwrite(alpha),
                       [](double norm, double below, output to) { to[0] = norm / below; });
    tasks_.for_each("descend", cells, read(alpha), read(p_, own), read(q, own), update(x_, own), update(r_, own),
                    [](size_t i, size_t j, double step, input p, input image, output x, output r) {
                      x(i + 1, j + 1) += step * p(i + 1, j + 1);
                      r(i + 1, j + 1) -= step * image(i + 1, j + 1);
                    });
    const auto norm = tasks_.reduce("r.r", cells, 0.0, std::plus<>{}, read(r_, own), read(r_, own), product);
    tasks_.scalar_task("beta", read(norm), update(norm_), overwrite(beta), [](double next, output last, output to) {
      to[0] = next / last[0];
      last[0] = next;
    });
    tasks_.for_each("turn", cells, read(beta), read(r_, own), update(p_, own),
                    [](size_t i, size_t j, double part, input r, output p) {
                      p(i + 1, j + 1) = r(i + 1, j + 1) + part * p(i + 1, j + 1);
                    });
  }

  void restart() override {
    std::ranges::copy(b_, r_.write().begin());
    std::ranges::copy(b_, p_.write().begin());
    std::ranges::fill(x_.write(), 0.0);
    norm_.set(std::inner_product(b_.begin(), b_.end(), b_.begin(), 0.0));
  }

  double iterate(size_t iterations) override {
    runner_.run(tasks_, iterations);
    return norm_.get();
  }

 private:
  [[nodiscard]] buffer<double> grid() const { return buffer<double>(padded(side_), padded(side_)); }

  size_t side_;
  std::vector<double> b_;
  buffer<double> x_ = grid();
  buffer<double> r_ = grid();
  buffer<double> p_ = grid();
  scalar<double> norm_;
  graph tasks_;
  executor runner_{{host_device(2)}};
};

}  // namespace

std::unique_ptr<solver> with_yoke(size_t side) { return std::make_unique<yoke_solver>(side); }

}  // namespace yoke::bench::laplace_cg
