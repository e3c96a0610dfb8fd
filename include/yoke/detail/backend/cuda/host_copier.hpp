#pragma once

#include <yoke/detail/backend/cuda/handles.hpp>
#include <yoke/detail/backend/cuda/pinning.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

namespace yoke::detail {

/// Copies between the host and a GPU on one stream: straight from pinned windows, else through two bounce buffers.
/// Pageable memory never reaches CUDA, where a copy may spin, or cross the edge of somebody's registration.
class host_copier {
 public:
  static constexpr std::size_t bounce_bytes = std::size_t{1} << 20;

  host_copier(pinner gpu, cudaStream_t stream) : gpu_(std::move(gpu)), stream_(stream) {}

  /// Pins what a copy will touch, and returns whether that is all of it.
  bool pin(host_block& host, const std::byte* first, std::size_t bytes) {
    bool all = true;
    for (std::size_t done = 0; done < bytes;) {
      const host_stretch next = host_pins::stretch_at(host, first + done, bytes - done, gpu_);
      all = all && next.pinned;
      done += next.bytes;
    }
    return all;
  }

  /// The copy ends in stream order. The CPU is not in that order, so it calls `await_source` before it reads `from`.
  void upload(host_block& host, std::byte* to, const std::byte* from, std::size_t bytes,
              const std::function<void()>& await_source) {
    for (std::size_t done = 0; done < bytes;) {
      const host_stretch next = host_pins::stretch_at(host, from + done, bytes - done, gpu_);
      if (!next.pinned || !copy_directly(to + done, from + done, next.bytes, cudaMemcpyHostToDevice)) {
        await_source();
        stage_upload(to + done, from + done, next.bytes);
      }
      done += next.bytes;
    }
  }

  /// The copy ends in stream order. It sleeps until any staged part has arrived.
  void download(host_block& host, std::byte* to, const std::byte* from, std::size_t bytes) {
    for (std::size_t done = 0; done < bytes;) {
      const host_stretch next = host_pins::stretch_at(host, to + done, bytes - done, gpu_);
      if (!next.pinned || !copy_directly(to + done, from + done, next.bytes, cudaMemcpyDeviceToHost)) {
        stage_download(to + done, from + done, next.bytes);
      }
      done += next.bytes;
    }
  }

  /// The CPU fills one buffer while the GPU empties the other.
  void stage_upload(std::byte* to, const std::byte* from, std::size_t bytes) {
    for (std::size_t done = 0; done < bytes; done += bounce_bytes) {
      const std::size_t piece = std::min(bytes - done, bounce_bytes);
      bounce& buffer = next_bounce();
      buffer.copied.wait();
      std::memcpy(buffer.data.get(), from + done, piece);
      gpu_.health.check(cudaMemcpyAsync(to + done, buffer.data.get(), piece, cudaMemcpyHostToDevice, stream_),
                        "an upload");
      buffer.copied.place(stream_);
    }
  }

  /// The GPU fills one buffer while the CPU empties the other.
  void stage_download(std::byte* to, const std::byte* from, std::size_t bytes) {
    const auto request = [&](std::size_t offset) -> bounce* {
      if (offset >= bytes) return nullptr;
      bounce& buffer = next_bounce();
      const std::size_t piece = std::min(bytes - offset, bounce_bytes);
      gpu_.health.check(cudaMemcpyAsync(buffer.data.get(), from + offset, piece, cudaMemcpyDeviceToHost, stream_),
                        "a download");
      buffer.copied.place(stream_);
      return &buffer;
    };
    bounce* arriving = request(0);
    for (std::size_t done = 0; arriving != nullptr; done += bounce_bytes) {
      bounce& arrived = *std::exchange(arriving, request(done + bounce_bytes));
      arrived.copied.wait();
      std::memcpy(to + done, arrived.data.get(), std::min(bytes - done, bounce_bytes));
    }
  }

 private:
  struct bounce {
    explicit bounce(gpu_health& health) : data(make_pinned(health, bounce_bytes)), copied(health) {}

    unique_pinned data;
    stream_mark copied;
  };

  bounce& next_bounce() {
    std::optional<bounce>& buffer = bounces_[turn_++ % bounces_.size()];
    return buffer ? *buffer : buffer.emplace(gpu_.health);
  }

  /// False when CUDA refuses the range, as it does where two of the user's own registrations meet.
  bool copy_directly(std::byte* to, const std::byte* from, std::size_t bytes, cudaMemcpyKind kind) {
    const cudaError_t status = cleared(cudaMemcpyAsync(to, from, bytes, kind, stream_));
    if (status == cudaErrorInvalidValue) return false;
    gpu_.health.check(status, kind == cudaMemcpyHostToDevice ? "an upload" : "a download");
    return true;
  }

  pinner gpu_;
  cudaStream_t stream_;
  std::array<std::optional<bounce>, 2> bounces_;
  std::size_t turn_ = 0;
};

}  // namespace yoke::detail
