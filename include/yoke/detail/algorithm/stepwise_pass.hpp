#pragma once

#include <yoke/detail/algorithm/passes.hpp>

#include <cstddef>

namespace yoke::detail {

/// A pass that calls `step(i, views...)` for each i of `steps(rows)`. A GPU has a thread for each.
template <class Each>
struct stepwise_pass {
  Each each;

  template <class... Views>
  void operator()(host_chunk chunk, Views... views) const {
    const range all = each.steps(range{chunk.begin(), chunk.end()});
    for (std::size_t i = all.begin; i < all.end; ++i) each.step(i, views...);
  }
};

#ifdef __CUDACC__
template <class Each, class... Binders>
struct steps_kernel {
  Each each;
  range steps;
  kernel_arguments<Binders...> arguments;

  __device__ void operator()() const {
    const std::size_t i = steps.begin + std::size_t{blockIdx.x} * block_threads + threadIdx.x;
    if (i < steps.end) arguments.unpack([&](const auto&... views) { each.step(i, views...); });
  }
};

template <class Each, class... Binders>
struct gpu_pass<stepwise_pass<Each>, Binders...> {
  static void call(const task& job, const launch& item) {
    const Each& each = body_of<stepwise_pass<Each>>(job).each;
    shared_layout shared(0);
    const steps_kernel<Each, Binders...> kernel{each, each.steps(item.indices), {item.bindings, shared}};
    if (kernel.steps.empty()) return;
    check_launch(
        launch_kernel(kernel, {static_cast<unsigned>(divide_up(kernel.steps.size(), block_threads))}, {item.stream}),
        job, item);
  }
};
#endif

}  // namespace yoke::detail
