// The runtime's calls that copy and fill.
#include <cstring>
#include <utility>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr double memory_bytes_per_second = 400e9;

/// A copy or fill in one dimension has one row.
struct extent {
  std::size_t row_bytes = 0;
  std::size_t rows = 1;

  [[nodiscard]] std::size_t bytes() const { return row_bytes * rows; }
};

struct pitched_pointer {
  const void* start = nullptr;
  std::size_t pitch = 0;
};

/// One end of a copy.
struct side {
  address at = 0;
  std::size_t pitch = 0;
  const device_block* block = nullptr;  ///< Null on the host.
  bool pageable = false;
};

/// Whether the call is one of those without "Async" in their names.
enum class returns : std::uint8_t { at_once, as_synchronous };

side inspect(world& w, pitched_pointer pointer, extent size, const stream& on) {
  const address at = address_of(pointer.start);
  if (at == 0) w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "a null pointer");
  if (pointer.pitch < size.row_bytes) w.refuse(rule::bad_argument, cudaErrorInvalidPitchValue, "the rows overlap");
  const std::size_t bytes = (size.rows - 1) * pointer.pitch + size.row_bytes;
  side found{.at = at, .pitch = pointer.pitch};
  if (gpu_of(at)) {
    found.block = &w.block_at(at, bytes);
    if (found.block->from && on.gpu != w.caller().device) {
      w.refuse(rule::wrong_device, cudaErrorInvalidValue, "pool memory needs the stream's GPU to be current");
    }
    return found;
  }
  found.pageable = !w.pins_any_of(at, bytes);
  if (found.pageable) return found;
  const auto pinned = block_holding(w.pinned_blocks, at);
  if (pinned == w.pinned_blocks.end() || at + bytes > pinned->first + pinned->second.bytes) {
    if (is_managed(w, at)) w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "the copy overruns managed memory");
    w.refuse(rule::straddling_copy, cudaErrorInvalidValue, "the copy crosses the edge of a registration");
  }
  found.pageable = !pinned->second.portable && pinned->second.gpu != on.gpu;
  return found;
}

std::vector<touch> rows_of(const side& one, extent size, touch_kind kind) {
  std::vector<touch> rows;
  rows.reserve(size.rows);
  for (std::size_t row = 0; row < size.rows; ++row) rows.push_back({one.at + row * one.pitch, size.row_bytes, kind});
  return rows;
}

void copy_rows(const side& to, const side& from, extent size) {
  for (std::size_t row = 0; row < size.rows; ++row) {
    std::memcpy(backing_of(to.at + row * to.pitch), backing_of(from.at + row * from.pitch), size.row_bytes);
  }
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

operation describe_copy(world& w, const side& to, side from, extent size, const stream& on) {
  std::vector<touch> touches = rows_of(to, size, touch_kind::write);
  const std::vector<touch> read = rows_of(from, size, touch_kind::read);
  if (conflict(touches, read)) {
    w.refuse(rule::bad_argument, cudaErrorInvalidValue, "the source and the destination overlap");
  }
  const bool local = direction(to, from) == cudaMemcpyDeviceToDevice && to.block->gpu == from.block->gpu;
  const bool corrupts = goes_direct(w, to, from) && w.link(from.block->gpu, to.block->gpu) == peer_link::corrupting;
  const std::size_t spoilt_byte = w.work.dice().below(size.row_bytes);

  // Programs rely on an upload to have read pageable memory by the time that the call returns.
  std::shared_ptr<std::vector<std::byte>> staged;
  if (!w.spec.strict && from.pageable && to.block != nullptr) {
    staged = std::make_shared<std::vector<std::byte>>(size.bytes());
    const side staging{.at = address_of(staged->data()), .pitch = size.row_bytes};
    copy_rows(staging, std::exchange(from, staging), size);
  } else {
    touches.insert(touches.end(), read.begin(), read.end());
  }

  const gpu& owner = w.gpu_at(on.gpu);
  return {
      .name = "a copy of " + std::to_string(size.bytes()) + " bytes to " + (to.block != nullptr ? "a GPU" : "the host"),
      .effect =
          [to, from, size, corrupts, spoilt_byte, staged] {
            copy_rows(to, from, size);
            if (corrupts) backing_of(to.at)[spoilt_byte] ^= std::byte{0x10};
          },
      .touches = std::move(touches),
      .runs_on = to.block != nullptr ? owner.copies_in : owner.copies_out,
      .also_holds =
          to.block != nullptr && from.block != nullptr && !local ? w.gpu_at(from.block->gpu).copies_out : nullptr,
      .seconds = static_cast<double>(size.bytes()) /
                 (local ? memory_bytes_per_second : w.spec.link_bytes_per_second * owner.spec.link_speed)};
}

void copy(world& w, const side& to, const side& from, extent size, const stream& on, returns when) {
  const auto work = w.enqueue(on, describe_copy(w, to, from, size, on));
  count_copy(w, to, from, size.bytes());
  const cudaMemcpyKind kind = direction(to, from);
  if (w.spec.strict) {  // With pageable memory the call may block, or may not.
    const bool may_block = to.pageable || from.pageable;
    if (kind == cudaMemcpyHostToHost || (may_block && w.work.dice().one_in(2))) w.run_until(*work);
  } else if (kind == cudaMemcpyHostToHost || to.pageable ||
             (when == returns::as_synchronous && kind != cudaMemcpyDeviceToDevice)) {
    w.synchronize(*work);
  }
}

cudaError_t copy_call(const char* name, pitched_pointer target, pitched_pointer source, extent size,
                      cudaMemcpyKind kind, cudaStream_t handle, returns when) {
  return call(name, call_kind::work, [&](world& w) {
    const stream& on = w.stream_at(handle);
    if (size.bytes() == 0) return;
    const side to = inspect(w, target, size, on);
    const side from = inspect(w, source, size, on);
    const auto is_mapped = [](const side& end) { return end.block == nullptr && !end.pageable; };
    const bool either_kind =
        is_managed(w, to.at) || is_managed(w, from.at) || (!w.spec.strict && (is_mapped(to) || is_mapped(from)));
    if (kind != cudaMemcpyDefault && kind != direction(to, from) && !either_kind) {
      w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "the pointers are not of the kind that the copy states");
    }
    copy(w, to, from, size, on, when);
  });
}

void copy_between_gpus(world& w, void* target, int target_gpu, const void* source, int source_gpu, std::size_t bytes,
                       const stream& on) {
  if (bytes == 0) return;
  if (gpu_of(address_of(target)) != target_gpu || gpu_of(address_of(source)) != source_gpu) {
    w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "the pointers are not on the GPUs that the copy states");
  }
  const extent size{bytes};
  copy(w, inspect(w, {target, bytes}, size, on), inspect(w, {source, bytes}, size, on), size, on, returns::at_once);
}

cudaError_t fill_call(const char* name, pitched_pointer target, int value, extent size, cudaStream_t handle,
                      returns when) {
  return call(name, call_kind::work, [&](world& w) {
    const stream& on = w.stream_at(handle);
    if (size.bytes() == 0) return;
    const side to = inspect(w, target, size, on);
    if (to.block == nullptr && (to.pageable || w.spec.strict)) {
      w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "not device memory");
    }
    if (w.spec.strict && (to.block->gpu != on.gpu || on.gpu != w.caller().device)) {  // A fill is a kernel.
      w.refuse(rule::wrong_device, cudaErrorInvalidValue, "the memory, the stream and the current GPU must agree");
    }
    const std::vector<touch> rows = rows_of(to, size, touch_kind::write);
    const auto fill = [=] {
      for (const touch& row : rows) std::memset(backing_of(row.begin), value, row.bytes);
    };
    const auto work = w.enqueue(on, {.name = "a fill of " + std::to_string(size.bytes()) + " bytes",
                                     .effect = fill,
                                     .touches = rows,
                                     .runs_on = on.partition ? on.partition->compute : w.gpu_at(on.gpu).compute,
                                     .seconds = static_cast<double>(size.bytes()) / memory_bytes_per_second});
    if (when == returns::as_synchronous && to.block == nullptr) w.synchronize(*work);
  });
}

}  // namespace

cudaError_t cudaMemcpy(void* dst, const void* src, size_t count, cudaMemcpyKind kind) {
  return copy_call(__func__, {dst, count}, {src, count}, {count}, kind, nullptr, returns::as_synchronous);
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_call(__func__, {dst, count}, {src, count}, {count}, kind, stream, returns::at_once);
}

cudaError_t cudaMemcpy2D(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                         cudaMemcpyKind kind) {
  return copy_call(__func__, {dst, dpitch}, {src, spitch}, {width, height}, kind, nullptr, returns::as_synchronous);
}

cudaError_t cudaMemcpy2DAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_call(__func__, {dst, dpitch}, {src, spitch}, {width, height}, kind, stream, returns::at_once);
}

cudaError_t cudaMemcpyPeerAsync(void* dst, int dstDevice, const void* src, int srcDevice, size_t count,
                                cudaStream_t stream) {
  return call(__func__, call_kind::work,
              [&](world& w) { copy_between_gpus(w, dst, dstDevice, src, srcDevice, count, w.stream_at(stream)); });
}

// It is ordered with the work of both GPUs and the current one. Waiting on the host is the simplest way to that.
cudaError_t cudaMemcpyPeer(void* dst, int dstDevice, const void* src, int srcDevice, size_t count) {
  return call(__func__, call_kind::work, [&](world& w) {
    const int current = w.caller().device;
    for (const int ordinal : {current, dstDevice, srcDevice}) w.synchronize_gpu(ordinal);
    copy_between_gpus(w, dst, dstDevice, src, srcDevice, count, w.stream_at(nullptr));
    w.synchronize_gpu(current);
  });
}

cudaError_t cudaMemset(void* devPtr, int value, size_t count) {
  return fill_call(__func__, {devPtr, count}, value, {count}, nullptr, returns::as_synchronous);
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  return fill_call(__func__, {devPtr, count}, value, {count}, stream, returns::at_once);
}

cudaError_t cudaMemset2D(void* devPtr, size_t pitch, int value, size_t width, size_t height) {
  return fill_call(__func__, {devPtr, pitch}, value, {width, height}, nullptr, returns::as_synchronous);
}

cudaError_t cudaMemset2DAsync(void* devPtr, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream) {
  return fill_call(__func__, {devPtr, pitch}, value, {width, height}, stream, returns::at_once);
}
