#pragma once

#include <yoke/detail/backend/cuda/image_probe.hpp>
#include <yoke/detail/backend/cuda/kernel_chain.hpp>
#include <yoke/detail/memory/host_block.hpp>

#include <cuda_runtime.h>

#include <array>
#include <cstddef>

// By default nvcc only warns when GPU code calls a host function, and then emits a kernel that does nothing. These stay
// errors to the end of the file that includes yoke, because the faulty call may be in any function that a body calls.
#ifdef __NVCC__
#pragma nv_diag_error 20011, 20013, 20014, 20015
#endif

// Lets a kernel refer to its parameter without copying it to each thread's stack.
#if defined(__NVCC__) && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700)
#define YOKE_DETAIL_GRID_CONSTANT __grid_constant__
#else
#define YOKE_DETAIL_GRID_CONSTANT
#endif

namespace yoke::detail {

inline constexpr unsigned block_threads = 256;

/// The block's dynamic shared memory.
__device__ inline std::byte* shared_memory() {
  extern __shared__ __align__(allocation_alignment) std::byte yoke_shared_memory[];  // NOLINT(modernize-avoid-c-arrays)
  return yoke_shared_memory;
}

/// A kernel is a function object, so that its arguments travel as one parameter. Pointers come apart from those only
/// where the compiler should know that they do not alias, which it believes of a kernel's own parameters alone.
template <class Kernel, class... Unaliased>
__global__ void __launch_bounds__(block_threads)
    kernel_entry(const YOKE_DETAIL_GRID_CONSTANT Kernel kernel, Unaliased* __restrict__... pointers) {
  kernel(pointers...);
}

struct launch_shape {
  unsigned blocks = 1;
  unsigned threads = block_threads;
  std::size_t shared_bytes = 0;
};

struct launch_target {
  cudaStream_t stream = nullptr;
  kernel_chain* chain = nullptr;  ///< Unless it is null, the kernel becomes a node of that.
};

/// Every kernel of yoke's is launched here.
template <class Kernel, class... Unaliased>
cudaError_t launch_kernel(Kernel kernel, launch_shape size, launch_target onto, Unaliased*... pointers) {
  const auto* const entry = reinterpret_cast<const void*>(&kernel_entry<Kernel, Unaliased...>);
  std::array<void*, 1 + sizeof...(pointers)> parameters{&kernel, static_cast<void*>(&pointers)...};
  if (onto.chain == nullptr) {
    return cudaLaunchKernel(entry, dim3(size.blocks), dim3(size.threads), parameters.data(), size.shared_bytes,
                            onto.stream);
  }
  return onto.chain->add({const_cast<void*>(entry), dim3(size.blocks), dim3(size.threads),
                          static_cast<unsigned>(size.shared_bytes), parameters.data(), nullptr});
}

/// A kernel_loader. Loading ahead also keeps the driver from stalling other streams at the first launch.
template <class Kernel, class... Unaliased>
int load_kernel() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(&kernel_entry<Kernel, Unaliased...>));
}

struct empty_kernel {
  __device__ void operator()() const {}
};

/// Offers the empty kernel for as long as its code is loaded, which in a shared library may not be for good.
class empty_kernel_offer {
 public:
  empty_kernel_offer() noexcept { load_any_kernel = &load_kernel<empty_kernel>; }
  empty_kernel_offer(const empty_kernel_offer&) = delete;
  empty_kernel_offer& operator=(const empty_kernel_offer&) = delete;
  ~empty_kernel_offer() {
    kernel_loader mine = &load_kernel<empty_kernel>;
    load_any_kernel.compare_exchange_strong(mine, nullptr);
  }
};

inline const empty_kernel_offer offer_empty_kernel;

}  // namespace yoke::detail

#undef YOKE_DETAIL_GRID_CONSTANT
