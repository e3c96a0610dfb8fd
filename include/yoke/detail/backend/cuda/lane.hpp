#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/backend/cuda/memory.hpp>
#include <yoke/detail/backend/cuda/timeline.hpp>
#include <yoke/detail/backend/cuda/value_table.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What the streams of one CUDA device share.
struct open_gpu {
  gpu_settings settings;
  std::shared_ptr<cuda_memory> memory;
  timeline clock = {};
  value_table values = {};
};

/// Temporary device memory that an item keeps until it has ended.
struct scratch_block {
  unique_block data;
  std::size_t bytes = 0;
  bool in_use = false;
};

/// What a launcher may ask of the stream that it runs on. One thread at a time uses it.
class cuda_lane {
 public:
  explicit cuda_lane(open_gpu& device) : device_(device) {}

  static cuda_lane& of(const cuda_chunk& chunk) { return *chunk.resources_; }

  [[nodiscard]] unsigned sm_count() const { return device_.settings.gpu.sm_count; }
  [[nodiscard]] gpu_health& health() const { return device_.memory->health(); }
  [[nodiscard]] value_table& device_values() const { return device_.values; }
  [[nodiscard]] value_table& stream_values() { return values_; }

  /// Where a kernel with fused merges counts the blocks that have ended. Each leaves it zero.
  [[nodiscard]] unsigned* block_counter() const { return reinterpret_cast<unsigned*>(block_counter_.get()); }

  /// It has none yet. Throws yoke::error when the device has no room.
  void create_block_counter(cudaStream_t stream) {
    unique_block made = borrow_block(*device_.memory, sizeof(unsigned));
    if (!made) throw error(device_.settings.gpu.name + " has no room for a counter");
    health().check(cudaMemsetAsync(made.get(), 0, sizeof(unsigned), stream), "zeroing memory");
    block_counter_ = std::move(made);
  }

  /// For work on this lane's stream. Throws yoke::error when the device has no room.
  [[nodiscard]] std::byte* allocate_scratch(std::size_t bytes) {
    for (scratch_block& block : scratch_) {
      if (!block.in_use && block.bytes >= bytes) {
        block.in_use = true;
        return block.data.get();
      }
    }
    const std::size_t step = std::max(std::bit_floor(bytes) / tuning::cuda::scratch_sizes, allocation_alignment);
    const std::size_t rounded = std::max(round_up(bytes, step), bytes);
    unique_block fresh = borrow_block(*device_.memory, rounded);
    if (!fresh) {
      throw error(device_.settings.gpu.name + " has no room for " + std::to_string(bytes) +
                  " bytes of scratch; give buffers less of it with cuda_options::memory_bytes");
    }
    return scratch_.emplace_back(scratch_block{std::move(fresh), rounded, true}).data.get();
  }

  /// Work that uses the block may still be queued, so only later work on the same stream can have it.
  void release_scratch(const std::byte* data) noexcept {
    for (scratch_block& block : scratch_) {
      if (block.data.get() == data) block.in_use = false;
    }
  }

  /// For the next item on this stream, whose work comes after any that uses it.
  void reuse_scratch() noexcept {
    for (scratch_block& block : scratch_) block.in_use = false;
  }

  /// All that the item just launched has allocated.
  [[nodiscard]] std::vector<scratch_block> hand_over_scratch() { return std::exchange(scratch_, {}); }

 private:
  open_gpu& device_;
  value_table values_;
  std::vector<scratch_block> scratch_;
  unique_block block_counter_;
};

}  // namespace yoke::detail
