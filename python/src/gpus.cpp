// The CUDA back end, where the toolkit was found. It needs no nvcc, since the kernels are the user's.
#include <nanobind/stl/optional.h>

#include <yoke/cuda_options.hpp>
#include <yoke/device.hpp>
#include <yoke/error.hpp>

#ifdef YOKE_WITH_CUDA
#include <yoke/cuda.hpp>
#endif

#include <cstddef>
#include <optional>

#include "module.hpp"

namespace yoke::python {
namespace {

device open_gpu([[maybe_unused]] int ordinal, [[maybe_unused]] std::optional<std::size_t> memory_bytes) {
#ifdef YOKE_WITH_CUDA
  return cuda_device(ordinal, {.memory_bytes = memory_bytes});
#else
  throw error("yoke was installed without the CUDA Toolkit; put nvcc on PATH and install it again to use GPUs");
#endif
}

}  // namespace

void bind_gpus(nb::module_& module) {
  module.def("cuda_device", open_gpu, nb::arg("ordinal"), nb::arg("memory_bytes").none(), without_gil());
}

}  // namespace yoke::python
