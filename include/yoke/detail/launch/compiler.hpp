#pragma once

#include <yoke/detail/graph/task.hpp>

#ifdef __CUDACC__
#include <yoke/detail/launch/cuda/launchers.cuh>
#endif

// graph::for_each and graph::reduce take the compiler as a template argument. One body used from a .cpp and a .cu file
// therefore gives two symbols, and the linker cannot swap the version with a kernel for the one without.
namespace yoke::detail {

struct host_compiler {
  template <class Index>
  static piece_kernel kernel_for_pieces() {
    return nullptr;
  }

  template <class... Binders>
  static void attach_merges(task& /*job*/) {}

  template <bool Grid, class Body, class... Binders>
  static void attach_for_each(task& /*job*/) {}

  template <bool Grid, class T, class Op, class Body, class... Binders>
  static void attach_reduce(task& /*job*/, task& /*join*/) {}

  template <class Body, class... Binders>
  static void attach_scalar_task(task& /*job*/) {}
};

#ifdef __CUDACC__
using this_compiler = cuda_compiler;
#else
using this_compiler = host_compiler;
#endif

}  // namespace yoke::detail
