#pragma once

#include <yoke/yoke.hpp>

#ifdef __CUDACC__
#include <yoke/backend/cuda/launch_kernel.cuh>
#endif

#include <cstddef>
#include <functional>

// Bodies for for_chunks() and task() that every kind of device accepts.
namespace conformance {

#ifdef __CUDACC__
template <class Function, class First>
struct with_first {
  Function function;
  First first;

  template <class... Rest>
  YOKE_HD void operator()(const Rest&... rest) const {
    function(first, rest...);
  }
};

template <class Function>
struct single_thread_kernel {
  Function function;

  template <class Block>
  YOKE_HD void operator()(const Block& block) const {
    block.last_phase([&](unsigned /*thread*/) { function(); });
  }
};

/// Through yoke's own launcher, so that the kernel has a host twin. A failure stays as the thread's last error.
template <class Function>
void launch_call(cudaStream_t stream, const Function& function) {
  yoke::detail::launch_kernel(single_thread_kernel<Function>{function}, {1, 1, 0}, stream);
}

template <class Function, class First, class... Rest>
void launch_call(cudaStream_t stream, const Function& function, const First& first, const Rest&... rest) {
  launch_call(stream, with_first<Function, First>{function, first}, rest...);
}
#endif

/// Calls `serial(range, arguments...)` once for each chunk: on the calling thread, or on one thread of a GPU.
template <class Serial>
struct chunked {
  Serial serial;

  template <class... Arguments>
  void operator()(yoke::host_chunk chunk, Arguments... arguments) const {
    serial(yoke::range{chunk.begin(), chunk.end()}, arguments...);
  }

#ifdef __CUDACC__
  template <class... Arguments>
  void operator()(yoke::cuda_chunk chunk, Arguments... arguments) const {
    launch_call(chunk.stream(), serial, yoke::range{chunk.begin(), chunk.end()}, arguments...);
  }
#endif
};

struct chunk_facts {
  yoke::range indices;
  std::size_t size = 0;
  std::size_t device = 0;
  std::size_t lane = 0;
};

/// Tells the test about each chunk, on the host, and ignores the task's data.
struct observer {
  std::function<void(const chunk_facts&)> see;

  template <class... Arguments>
  void operator()(yoke::host_chunk chunk, const Arguments&... /*unused*/) const {
    see({{chunk.begin(), chunk.end()}, chunk.size(), chunk.device(), chunk.lane()});
  }
  template <class... Arguments>
  void operator()(yoke::cuda_chunk chunk, const Arguments&... /*unused*/) const {
    see({{chunk.begin(), chunk.end()}, chunk.size(), chunk.device(), chunk.lane()});
  }
};

}  // namespace conformance
