// The trainer and its kernels, on real GPUs or on the stand-in for the CUDA runtime.
#include <yoke/cuda.hpp>

#include <cstddef>
#include <limits>
#include <vector>

#include "gpu/gpus.hpp"
#include "train/gpu_host.hpp"
#include "train/regression.hpp"

namespace training {

using yoke::test::gpu_at;
using yoke::train::trainer;

/// One thread, since only the trainer is under test.
__global__ void gradient_kernel(yoke::range part, yoke::view<const float> weights, yoke::view<float> gradient,
                                float_samples x, float_samples y) {
  add_gradients(part, weights, gradient, x, y);
}

struct least_squares_on_gpu {
  void operator()(yoke::cuda_chunk chunk, yoke::view<const float> weights, yoke::view<float> gradient, float_samples x,
                  float_samples y) const {
    gradient_kernel<<<1, 1, 0, chunk.stream()>>>({chunk.begin(), chunk.end()}, weights, gradient, x, y);
  }
};

/// The parameters become the gradient.
struct copy_on_gpu {
  void operator()(yoke::cuda_chunk chunk, yoke::train::step_info /*step*/, yoke::view<float> weights,
                  yoke::view<const float> gradient, yoke::view<float> /*state*/) const {
    static_cast<void>(cudaMemcpyAsync(weights.data(), gradient.data(), weights.rows() * sizeof(float),
                                      cudaMemcpyDeviceToDevice, chunk.stream()));
  }
};

struct outcome {
  std::vector<float> weights;
  yoke::train::progress last;
};

template <class Optimiser>
outcome train_on(const std::vector<yoke::device>& devices, const Optimiser& optimiser) {
  const regression problem(96, 1100);
  yoke::executor executor(devices);
  trainer fit(executor, problem.weights, problem.data(), yoke::kernels{least_squares{}, least_squares_on_gpu{}},
              optimiser, {.learning_rate = 1e-3, .batch = split_as({9, 5, 2})});
  fit.run(2);
  return {problem.values(), fit.progress()};
}

template <class Optimiser>
void check_against_cpu(const Optimiser& optimiser) {
  const outcome expected = train_on(std::vector(3, yoke::emulated_device()), optimiser);
  for (const bool with_cpu : {false, true}) {
    const gpu_host host = open_gpu_host(with_cpu ? peers::unlinked : peers::linked);
    // The second GPU has no room for the data set.
    const outcome found =
        train_on({gpu_at(0, {}), gpu_at(1, {.memory_bytes = 200'000}), with_cpu ? yoke::host_device(1) : gpu_at(2, {})},
                 optimiser);
    check_close(found.weights, expected.weights);
    CHECK(found.last.gradient_norm == within(1e-4, expected.last.gradient_norm));
    CHECK(found.last.noise_scale == within(1e-3, expected.last.noise_scale));
    // A gradient on each GPU, and two for the update unless the CPU leads.
    if (host.count_kernels) CHECK(host.count_kernels() >= (with_cpu ? 2 : 5) * found.last.steps);
  }
}

TEST_CASE("GPUs and a CPU train as emulated devices do") {
  check_against_cpu(yoke::train::sgd{.momentum = 0.5F});
  check_against_cpu(yoke::train::adam{.epsilon = 0.1F});
}

TEST_CASE("a kernel and a step for GPUs alone leave the CPU out") {
  const gpu_host host = open_gpu_host(peers::linked);
  const regression problem(40);
  yoke::executor executor({yoke::host_device(1), yoke::cuda_device(0)});
  trainer fit(executor, problem.weights, problem.data(), least_squares_on_gpu{},
              yoke::train::custom_step{copy_on_gpu{}});
  CHECK(fit.run(1).local_batches == std::vector<std::size_t>{0, 40});
  const std::vector<float> last_good = problem.values();
  check_close(last_good, problem.gradient(std::vector<double>(5)));

  problem.targets.write()[7] = std::numeric_limits<float>::infinity();
  check_refusal("step 2: the gradient from device 1", [&] { fit.run(2); });
  CHECK(problem.values() == last_good);

  yoke::executor without_gpu({yoke::host_device(1)});
  check_refusal("takes only a cuda_chunk", [&] {
    trainer(without_gpu, problem.weights, problem.data(), least_squares_on_gpu{}, yoke::train::sgd{});
  });
  check_refusal("no GPU with room", [&] {
    trainer(without_gpu, problem.weights, problem.data(), least_squares{}, yoke::train::custom_step{copy_on_gpu{}});
  });
}

}  // namespace training
