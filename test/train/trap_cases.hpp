#pragma once

#include <cfenv>
#include <cstddef>
#include <vector>

#include "train/regression.hpp"

// Training in a program that traps floating-point exceptions.
namespace training {

/// Fails if a flag is left raised. A trap ends the process.
template <class Work>
void with_traps(Work work) {
  constexpr int faults = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;
  std::fenv_t before{};
  std::feholdexcept(&before);
  ::feenableexcept(faults);
  work();
  const int raised = std::fetestexcept(faults);
  const int trapped = ::fegetexcept();
  std::fesetenv(&before);
  CHECK((raised == 0 && trapped == faults));
}

TEST_SUITE_BEGIN("trainer");

TEST_CASE("under traps, a gradient too large to square is skipped and one too small is applied") {
  const regression problem(10);
  float slope = 1e30F;
  const least_squares kernel{
      [&](const yoke::host_chunk&, yoke::view<float> gradient, const float_samples&) { gradient[0] = slope; }};
  yoke::executor executor({yoke::emulated_device()});
  // The powers of this beta underflow at step 54.
  yoke::train::trainer fit(executor, problem.weights, problem.data(), kernel, yoke::train::adam{.beta1 = 0x1p-20F},
                           {.batch = even_at(10), .most_skips_in_a_row = 1});
  with_traps([&] {
    take_steps(fit, 1);
    slope = 1e-25F;
    take_steps(fit, 60);
  });
  CHECK((fit.progress().skipped_steps == 1 && fit.progress().steps == 60));
  CHECK(problem.values()[0] < 0);
}

TEST_CASE("under traps, the controller's averages decay to nothing") {
  yoke::train::batch_controller controller(2, {.base = 64, .most = 256});
  with_traps([&] {
    for (int step = 0; step < 20000; ++step) {
      const std::vector<std::size_t> parts = controller.local_batches();
      const std::vector seconds{1e-3 * static_cast<double>(parts[0]), 3e-3 * static_cast<double>(parts[1])};
      controller.observe_times(parts, seconds, 1);
    }
  });
  CHECK(controller.local_batches() == std::vector<std::size_t>{48, 16});
}

TEST_SUITE_END();

}  // namespace training
