#pragma once

#include <yoke/yoke.hpp>

#include <cstddef>
#include <functional>

// Bodies for for_chunks() and task() that every kind of device accepts.
namespace conformance {

#ifdef __CUDACC__
template <class Function, class... Arguments>
__global__ void call_once(Function function, Arguments... arguments) {
  function(arguments...);
}

/// A failure stays as the thread's last error.
template <class Function, class... Arguments>
void launch_call(cudaStream_t stream, const Function& function, const Arguments&... arguments) {
  call_once<<<1, 1, 0, stream>>>(function, arguments...);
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
