// The runtime's calls that copy and fill.
#include <cstring>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr double latency_seconds = 2e-6;
constexpr double memory_bytes_per_second = 400e9;

/// One end of a copy.
struct side {
  address at = 0;
  const device_block* block = nullptr;  ///< Null on the host.
  bool pageable = false;
};

side inspect(world& w, const void* pointer, std::size_t bytes, const stream& on) {
  const address at = address_of(pointer);
  if (at == 0) w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "a null pointer");
  if (gpu_of(at)) {
    const device_block& block = w.block_at(at, bytes);
    if (block.from && on.gpu != w.caller().device) {
      w.refuse(rule::wrong_device, cudaErrorInvalidValue, "pool memory needs the stream's GPU to be current");
    }
    return {.at = at, .block = &block};
  }
  if (!w.pins_any_of(at, bytes)) return {.at = at, .pageable = true};
  const auto pinned = block_holding(w.pinned_blocks, at);
  if (pinned == w.pinned_blocks.end() || at + bytes > pinned->first + pinned->second.bytes) {
    w.refuse(rule::straddling_copy, cudaErrorInvalidValue, "the copy crosses the edge of a registration");
  }
  return {.at = at, .pageable = !pinned->second.portable && pinned->second.gpu != on.gpu};
}

cudaMemcpyKind direction(const side& to, const side& from) {
  if (from.block != nullptr) return to.block != nullptr ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost;
  return to.block != nullptr ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost;
}

bool reaches(world& w, int ordinal, const device_block& block) {
  return block.from ? block.from->readers.contains(ordinal) : w.gpu_at(ordinal).peers.contains(block.gpu);
}

/// Without access, a copy between GPUs goes through the host, where no link can spoil it.
bool goes_direct(world& w, const side& to, const side& from) {
  return direction(to, from) == cudaMemcpyDeviceToDevice && to.block->gpu != from.block->gpu &&
         (reaches(w, to.block->gpu, *from.block) || reaches(w, from.block->gpu, *to.block));
}

void count_copy(world& w, const side& to, const side& from, std::size_t bytes) {
  if (goes_direct(w, to, from)) w.stats.direct_peer_bytes += bytes;
  if (direction(to, from) == cudaMemcpyDeviceToDevice) return;
  (to.pageable || from.pageable ? w.stats.pageable_copy_bytes : w.stats.pinned_copy_bytes) += bytes;
}

void copy(world& w, const side& to, const side& from, std::size_t bytes, const stream& on) {
  if (to.at < from.at + bytes && from.at < to.at + bytes) {
    w.refuse(rule::bad_argument, cudaErrorInvalidValue, "the source and the destination overlap");
  }
  count_copy(w, to, from, bytes);
  const bool local = direction(to, from) == cudaMemcpyDeviceToDevice && to.block->gpu == from.block->gpu;
  const bool corrupts = goes_direct(w, to, from) && w.link(from.block->gpu, to.block->gpu) == peer_link::corrupting;
  const std::size_t spoilt_byte = w.work.dice().below(bytes);
  const auto effect = [=, target = backing_of(to.at), source = backing_of(from.at)] {
    std::memcpy(target, source, bytes);
    if (corrupts) target[spoilt_byte] ^= std::byte{0x10};
  };
  const gpu& owner = w.gpu_at(on.gpu);
  const auto work = w.enqueue(
      on, {.name = "a copy of " + std::to_string(bytes) + " bytes to " + (to.block != nullptr ? "a GPU" : "the host"),
           .effect = effect,
           .touches = {{from.at, bytes, touch_kind::read}, {to.at, bytes, touch_kind::write}},
           .runs_on = to.block != nullptr ? owner.copies_in : owner.copies_out,
           .seconds = latency_seconds +
                      static_cast<double>(bytes) / (local ? memory_bytes_per_second : w.spec.link_bytes_per_second)});
  // With pageable memory the call may block, or may not.
  const bool may_block = to.pageable || from.pageable;
  if (direction(to, from) == cudaMemcpyHostToHost || (may_block && w.work.dice().one_in(2))) w.run_until(*work);
}

}  // namespace

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& on = w.stream_at(stream);
    if (count == 0) return;
    const side to = inspect(w, dst, count, on);
    const side from = inspect(w, src, count, on);
    if (kind != cudaMemcpyDefault && kind != direction(to, from)) {
      w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "the pointers are not of the kind that the copy states");
    }
    copy(w, to, from, count, on);
  });
}

cudaError_t cudaMemcpyPeerAsync(void* dst, int dstDevice, const void* src, int srcDevice, size_t count,
                                cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& on = w.stream_at(stream);
    if (count == 0) return;
    if (gpu_of(address_of(dst)) != dstDevice || gpu_of(address_of(src)) != srcDevice) {
      w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "the pointers are not on the GPUs that the copy states");
    }
    copy(w, inspect(w, dst, count, on), inspect(w, src, count, on), count, on);
  });
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& on = w.stream_at(stream);
    if (count == 0) return;
    const address at = address_of(devPtr);
    if (w.block_at(at, count).gpu != on.gpu || on.gpu != w.caller().device) {  // A fill is a kernel.
      w.refuse(rule::wrong_device, cudaErrorInvalidValue, "the memory, the stream and the current GPU must agree");
    }
    w.enqueue(on, {.name = "a fill of " + std::to_string(count) + " bytes",
                   .effect = [=] { std::memset(backing_of(at), value, count); },
                   .touches = {{at, count, touch_kind::write}},
                   .seconds = latency_seconds + static_cast<double>(count) / memory_bytes_per_second});
  });
}
