#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/cuda/command_event.hpp>
#include <yoke/detail/backend/cuda/gpu_copy.hpp>
#include <yoke/detail/backend/cuda/lane.hpp>
#include <yoke/detail/backend/cuda/nvtx.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/sync/body_scope.hpp>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace yoke::detail {

/// A command on its way through a stream.
struct pending_command : queue_link<pending_command> {
  explicit pending_command(command& given) : order(&given) {}

  command* order;
  std::shared_ptr<command_event> own = std::make_shared<command_event>();
  std::vector<std::shared_ptr<command_event>> after;
  event_pair events;
  std::vector<scratch_block> scratch;
  outcome result;
  bool on_stream = false;  ///< Its end event is recorded, behind its work and behind the waits for its predecessors.
  bool tainted = false;    ///< It was skipped, or follows a command that failed.

  void await_predecessors() const {
    for (const auto& earlier : after) earlier->await_close();
  }

  /// The first error is the cause.
  void fail(const std::exception_ptr& cause) {
    if (!result.error) result.error = cause;
  }
};

/// A non-blocking stream, and the CUDA calls that put each kind of command on it. One thread at a time uses it.
class command_stream {
 public:
  /// The device's GPU is current.
  command_stream(open_gpu& device, const completion_sink& sink, sm_partition* partition, std::size_t lane)
      : ordinal_(device.settings.gpu.ordinal),
        health_(device.memory->health()),
        sink_(sink),
        partition_(partition),
        lane_number_(lane),
        stream_(partition != nullptr ? partition->make_stream() : make_stream(health_)),
        copier_(device.memory->pins(), stream_.get()),
        lane_(device) {}
  command_stream(const command_stream&) = delete;
  command_stream& operator=(const command_stream&) = delete;
  ~command_stream() { lane_.stream_values().clear(); }

  [[nodiscard]] cudaStream_t handle() const { return stream_.get(); }
  [[nodiscard]] cuda_lane& lane() { return lane_; }

  /// Pins the host's side of a copy. False when some of it has to be staged.
  bool pin(const instruction& order) {
    if (order.host == nullptr) return true;
    return copier_.pin(*order.host, order.what == action::download ? order.to : order.from, order.bytes);
  }

  /// For an item whose kernels are yoke's own.
  void add_to(kernel_chain& chain, const instruction& item, std::span<const fused_merge> merges) {
    const body_scope inside(sink_, nullptr);
    item.job->on_cuda(*item.job, {item.indices, item.bindings, item.device, lane_number_, nullptr, ordinal_, &lane_,
                                  nullptr, &chain, merges});
  }

  /// Calls `await_source` before the CPU reads the source of an upload.
  void put(const instruction& order, const std::function<void()>& await_source,
           std::span<const fused_merge> merges = {}) {
    switch (order.what) {
      case action::run: launch_item(order, merges); break;
      case action::upload: copier_.upload(*order.host, order.to, order.from, order.bytes, await_source); break;
      case action::download: copier_.download(*order.host, order.to, order.from, order.bytes); break;
      case action::peer: health_.check(queue_peer_copy(order), "a copy from another GPU"); break;
      case action::move:
        health_.check(cudaMemcpyAsync(order.to, order.from, order.bytes, cudaMemcpyDefault, stream_.get()),
                      "a copy within the GPU");
        break;
      case action::zero:
        health_.check(cudaMemsetAsync(order.to, 0, order.bytes, stream_.get()), "zeroing memory");
        break;
      case action::pack:
      case action::unpack: health_.check(queue_pieces(order), "packing rows or columns"); break;
    }
  }

  /// The predecessors are published. If it throws, the stream has got none of the command's work, or the device is
  /// lost.
  void enqueue(pending_command& next) {
    next.events.create_missing(health_);
    const instruction& order = next.order->step();
    // Before the start event, or pinning and waiting would pass for a slow link.
    if (!pin(order) && order.what == action::upload) next.await_predecessors();
    for (const auto& earlier : next.after) health_.check(earlier->order_before(stream_.get()), "waiting for an event");
    health_.check(cudaEventRecord(next.events.start.get(), stream_.get()), "recording an event");
    try {
      if (order.what == action::run) health_.item_launched(order);
      put(order, [&] { next.await_predecessors(); });
    } catch (...) {
      next.fail(std::current_exception());  // What it did enqueue still has to end before the command does.
      next.result.data_lost = order.what != action::run;
    }
    next.scratch = lane_.hand_over_scratch();
    health_.retry([&] { return cudaEventRecord(next.events.end.get(), stream_.get()); });
    next.on_stream = true;
    next.own->publish(stream_.get(), next.events.end.get(), next.tainted || next.result.error != nullptr);
  }

 private:
  [[nodiscard]] cudaError_t queue_peer_copy(const instruction& order) const {
    if (order.buffer == nullptr || order.buffer->lent_extent() == nullptr)
      return cudaMemcpyAsync(order.to, order.from, order.bytes, cudaMemcpyDefault, stream_.get());
    cudaPointerAttributes source{};
    if (const cudaError_t status = cudaPointerGetAttributes(&source, order.from); status != cudaSuccess) return status;
    return queue_gpu_copy(order.to, ordinal_, order.from, source.device, order.bytes, stream_.get());
  }

  [[nodiscard]] cudaError_t queue_pieces(const instruction& order) const {
    const scattered_pieces& pieces = order.pieces;
    if (pieces.positions != nullptr) return static_cast<cudaError_t>(pieces.on_cuda(order, stream_.get()));
    const bool packs = order.what == action::pack;
    const std::size_t to_pitch = packs ? pieces.bytes : pieces.pitch;
    const std::size_t from_pitch = packs ? pieces.pitch : pieces.bytes;
    const std::size_t rows = order.bytes / pieces.bytes;
    constexpr std::size_t largest_pitch = INT32_MAX;  // Of a 2-D copy.
    if (pieces.pitch <= largest_pitch) {
      return cudaMemcpy2DAsync(order.to, to_pitch, order.from, from_pitch, pieces.bytes, rows, cudaMemcpyDefault,
                               stream_.get());
    }
    cudaError_t status = cudaSuccess;
    for (std::size_t row = 0; row < rows && status == cudaSuccess; ++row) {
      status = cudaMemcpyAsync(order.to + row * to_pitch, order.from + row * from_pitch, pieces.bytes,
                               cudaMemcpyDefault, stream_.get());
    }
    return status;
  }

  void launch_item(const instruction& item, std::span<const fused_merge> merges) {
    const task& job = *item.job;
    try {
      const nvtx_range named(job.name);
      const body_scope inside(sink_, partition_);
      job.on_cuda(job, {item.indices, item.bindings, item.device, lane_number_, stream_.get(), ordinal_, &lane_,
                        nullptr, nullptr, merges});
    } catch (...) {
      tidy_up_after(job);
      throw;
    }
    // A launch with <<<>>> reports its failure nowhere else. yoke's own launchers have checked theirs.
    if (!job.chunked) return;
    if (const cudaError_t left = tidy_up_after(job); left != cudaSuccess) {
      health_.check(left, "a CUDA call in task " + in_quotes(job.name));
    }
  }

  /// Takes the error that a body left on the thread, and undoes any change of the current device.
  cudaError_t tidy_up_after(const task& job) {
    const cudaError_t left = cudaGetLastError();
    if (job.chunked) health_.retry([&] { return cudaSetDevice(ordinal_); });
    return left;
  }

  int ordinal_;
  gpu_health& health_;
  const completion_sink& sink_;
  sm_partition* partition_;
  std::size_t lane_number_;
  unique_stream stream_;
  host_copier copier_;
  cuda_lane lane_;
};

}  // namespace yoke::detail
