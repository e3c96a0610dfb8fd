#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/launch/chunk_calls.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/train/host_kernels.hpp>
#include <yoke/detail/train/step_rules.hpp>
#include <yoke/train/optimisers.hpp>
#include <yoke/view.hpp>

#ifdef __CUDACC__
#include <yoke/detail/train/gpu_kernels.cuh>
#endif

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

namespace yoke::detail {

struct no_gpu_training_kernels {
  static constexpr bool exist = false;
};

// A template argument of the trainer's constructor, for the reason that detail/launch/compiler.hpp gives.
#ifdef __CUDACC__
using this_compilers_kernels = gpu_training_kernels;
#else
using this_compilers_kernels = no_gpu_training_kernels;
#endif

/// An optimiser and the combining of gradients, with their types erased. A function is empty where there is no code.
struct update_kernels {
  template <class Chunk>
  using step = std::function<void(Chunk, train::step_info, view<float>, view<const float>, view<float>)>;

  std::string name;
  std::size_t state_rows = 0;
  train::rate_scaling scaling = train::rate_scaling::linear;
  step<host_chunk> step_on_host;
  step<cuda_chunk> step_on_gpu;
  void (*combine_on_gpu)(cuda_chunk, view<const float>, view<const std::size_t>, view<float>, view<double>) = nullptr;
};

/// Stands for a binder where only its argument matters.
template <class T>
struct passed {
  using argument = T;
};

template <class Kernel, class Chunk, class... Arguments>
inline constexpr bool kernel_takes = takes_chunk<Kernel, Chunk, passed<Arguments>...>;

template <class Chunk, class Kernel, class... Arguments>
void call_kernel(const Kernel& kernel, Chunk chunk, Arguments... arguments) {
  overload_for<Chunk, passed<Arguments>...> (&kernel)(chunk, arguments...);
}

template <class GpuKernels, class Settings>
  requires requires(Settings settings) { rule_of(settings, {}); }
update_kernels erase_optimiser(const Settings& settings) {
  using rule = decltype(rule_of(settings, {}));
  rule::check(settings);
  update_kernels erased{rule::name, rule::state_rows, rule::scaling};
  erased.step_on_host = [settings](host_chunk, train::step_info step, auto... views) {
    const without_traps quietly;
    step_on_host(rule_of(settings, step), views...);
  };
  if constexpr (GpuKernels::exist) {
    erased.combine_on_gpu = GpuKernels::combine;
    erased.step_on_gpu = [settings](cuda_chunk chunk, train::step_info step, auto... views) {
      const without_traps quietly;
      GpuKernels::step(chunk, rule_of(settings, step), views...);
    };
  }
  return erased;
}

template <class Kernel, class Chunk>
inline constexpr bool steps_on =
    kernel_takes<Kernel, Chunk, train::step_info, view<float>, view<const float>, view<float>>;

template <class GpuKernels, class Kernel>
update_kernels erase_optimiser(const train::custom_step<Kernel>& own) {
  static_assert(steps_on<Kernel, host_chunk> || steps_on<Kernel, cuda_chunk>,
                "a custom step must be callable as const with a host_chunk or cuda_chunk, a step_info, and views of "
                "the parameters (float), the gradient (const float) and the state (float)");
  static_assert(steps_on<Kernel, host_chunk> || GpuKernels::exist,
                "a step for GPUs alone needs nvcc to compile the file that makes the trainer");
  update_kernels erased{own.name, own.state_rows, own.scaling};
  const auto call = [kernel = own.kernel](auto... arguments) { call_kernel(kernel, arguments...); };
  if constexpr (steps_on<Kernel, host_chunk>) erased.step_on_host = call;
  if constexpr (steps_on<Kernel, cuda_chunk> && GpuKernels::exist) {
    erased.combine_on_gpu = GpuKernels::combine;
    erased.step_on_gpu = call;
  }
  return erased;
}

}  // namespace yoke::detail
