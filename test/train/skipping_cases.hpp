#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "train/regression.hpp"

namespace training {

TEST_SUITE_BEGIN("trainer");

TEST_CASE("a skipped step costs its samples, and leaves no mark on the parameters or the optimiser") {
  for (const float poison : {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity(), 1e30F}) {
    yoke::executor executor({yoke::host_device(2), yoke::emulated_device()});
    check_skipping(executor, least_squares{}, poison);
  }
}

TEST_CASE("too many skips in a row are an error") {
  const regression problem(40);
  bool armed = false;
  const least_squares kernel{[&](const yoke::host_chunk&, yoke::view<float> gradient, const float_samples&) {
    if (armed) gradient[0] = std::numeric_limits<float>::quiet_NaN();
  }};
  yoke::executor executor({yoke::emulated_device()});
  yoke::train::trainer fit(executor, problem.weights, problem.data(), kernel, yoke::train::adam{},
                           {.batch = even_at(10), .most_skips_in_a_row = 2});
  std::vector<std::size_t> in_a_row;
  const auto spoil_all_but_the_third = [&](const yoke::train::progress& now) {
    in_a_row.push_back(now.skips_in_a_row);
    armed = in_a_row.size() != 2;
    return false;
  };
  armed = true;
  check_refusal(
      "step 2: the gradient from device 0 (emulated 1/1) is not finite, or too large to square, after 2 skipped",
      [&] { fit.run_until(spoil_all_but_the_third); });
  CHECK(in_a_row == std::vector<std::size_t>{1, 2, 0, 1, 2});
  CHECK(fit.progress().skipped_steps == 4);
  CHECK(fit.progress().passes == 1);
  CHECK(fit.progress().position == 10);
}

TEST_CASE("with adaptive batches, a model is learnt in spite of a bad sample") {
  const regression problem(1000);
  problem.inputs.write()[123] = std::numeric_limits<float>::quiet_NaN();
  yoke::executor executor({yoke::host_device(1), yoke::emulated_device()});
  yoke::train::trainer fit(executor, problem.weights, problem.data(), least_squares{}, yoke::train::sgd{.momentum = 0},
                           {.learning_rate = 0.3, .batch = {.base = 8, .most = 32}, .most_skips_in_a_row = 2});
  CHECK(fit.run(5).skipped_steps == 5);
  check_close(problem.values(), std::vector<double>(5, 1), 1e-3);
}

TEST_SUITE_END();

}  // namespace training
