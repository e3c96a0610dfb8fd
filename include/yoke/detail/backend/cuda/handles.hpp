#pragma once

#include <yoke/detail/backend/cuda/health.hpp>

#include <cstddef>
#include <memory>
#include <type_traits>

// Owners of CUDA objects. Make and destroy them on one of yoke's threads, with their GPU current.
namespace yoke::detail {

/// A failure means that the context is gone, by a fault or at process exit, and has taken the object along.
template <auto Destroy>
struct destroy_with {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    cleared(Destroy(handle));
  }
};

using unique_stream = std::unique_ptr<CUstream_st, destroy_with<cudaStreamDestroy>>;
using unique_event = std::unique_ptr<CUevent_st, destroy_with<cudaEventDestroy>>;
using unique_pool = std::unique_ptr<std::remove_pointer_t<cudaMemPool_t>, destroy_with<cudaMemPoolDestroy>>;
using unique_pinned = std::unique_ptr<std::byte, destroy_with<cudaFreeHost>>;

inline unique_stream make_stream(gpu_health& health) {
  cudaStream_t stream = nullptr;
  health.check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return unique_stream(stream);
}

inline unique_event make_event(gpu_health& health, unsigned flags) {
  cudaEvent_t event = nullptr;
  health.check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return unique_event(event);
}

inline unique_pinned make_pinned(gpu_health& health, std::size_t bytes) {
  void* block = nullptr;
  health.check(cudaHostAlloc(&block, bytes, cudaHostAllocPortable), "allocating a staging buffer");
  return unique_pinned(static_cast<std::byte*>(block));
}

/// A place in a stream that a thread can sleep until. cudaStreamSynchronize would spin.
class stream_mark {
 public:
  explicit stream_mark(gpu_health& health)
      : health_(health), event_(make_event(health, cudaEventBlockingSync | cudaEventDisableTiming)) {}

  void place(cudaStream_t stream) {
    health_.retry([&] { return cudaEventRecord(event_.get(), stream); });
    ahead_ = true;
  }

  /// Returns at once when the mark has not been placed since the last wait.
  void wait() {
    if (!ahead_) return;
    health_.retry([&] { return cudaEventSynchronize(event_.get()); });
    ahead_ = false;
  }

  void drain(cudaStream_t stream) {
    place(stream);
    wait();
  }

 private:
  gpu_health& health_;
  unique_event event_;
  bool ahead_ = false;
};

}  // namespace yoke::detail
