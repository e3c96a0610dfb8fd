#pragma once

#include <yoke/detail/backend/cuda/block_cache.hpp>
#include <yoke/detail/backend/cuda/driver_heap.hpp>
#include <yoke/detail/backend/cuda/gpu_copy.hpp>
#include <yoke/detail/backend/cuda/gpu_thread.hpp>
#include <yoke/detail/backend/cuda/host_copier.hpp>
#include <yoke/detail/backend/cuda/settings.hpp>
#include <yoke/detail/memory/gpu_memory.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

namespace yoke::detail {

/// The part of a CUDA device that buffers keep alive after the executor has gone.
class cuda_memory final : public gpu_memory {
 public:
  /// What lives on the device's gpu_thread.
  struct tools {
    tools(const gpu_info& gpu, const pinner& pins)
        : heap(gpu, pins.health), stream(make_stream(pins.health)), end(pins.health), copier(pins, stream.get()) {}

    driver_heap heap;
    unique_stream stream;
    stream_mark end;
    host_copier copier;
  };

  /// Creates the GPU's context. Throws yoke::error when the GPU is unusable.
  static std::shared_ptr<cuda_memory> open(const gpu_settings& settings) {
    auto health = std::make_unique<gpu_health>(settings.gpu.name);
    auto thread = gpu_thread::make_shared();
    std::size_t free_bytes = 0;
    thread->call([&] {
      std::size_t total_bytes = 0;
      // A card too sick to get a context has not touched the others, so this is no fault of the process.
      if (const cudaError_t status = cleared(enter_gpu(settings.gpu.ordinal)); status != cudaSuccess) {
        throw error(settings.gpu.name + ": opening the GPU failed: " + describe(status));
      }
      health->check(cudaMemGetInfo(&free_bytes, &total_bytes), "asking for the free memory");
    });
    // The rest is for the cache's slack, scratch, libraries, and kernels that load late.
    const std::size_t wanted = settings.options.memory_bytes.value_or(free_bytes / 100 * tuning::cuda::budget_percent);
    const auto budget =
        static_cast<std::size_t>(static_cast<double>(std::min(wanted, free_bytes)) * settings.memory_share);
    std::shared_ptr<cuda_memory> opened(new cuda_memory(settings, budget, std::move(health), std::move(thread)),
                                        delete_unless_inherited{});
    const std::scoped_lock lock(registry().mutex);
    registry().latest[settings.gpu.ordinal] = opened;
    return opened;
  }

  /// The one that was last opened on a GPU. Null if that is closed or lost.
  static std::shared_ptr<cuda_memory> latest_on(int ordinal) {
    std::unique_lock lock(registry().mutex);
    const auto known = registry().latest.find(ordinal);
    std::shared_ptr<cuda_memory> found = known != registry().latest.end() ? known->second.lock() : nullptr;
    lock.unlock();
    return found && !found->lost() ? found : nullptr;
  }

  /// The GPU is current on `thread`.
  cuda_memory(const gpu_settings& settings, std::size_t budget_bytes, std::unique_ptr<gpu_health> health,
              std::shared_ptr<gpu_thread> thread)
      : gpu_memory(budget_bytes),
        ordinal_(settings.gpu.ordinal),
        health_(std::move(health)),
        pins_{*health_, std::move(thread),
              settings.gpu.can_pin ? settings.options.pinned_bytes.value_or(default_pinned_budget()) : 0},
        cache_(budget_bytes) {
    pins_.thread->call([&] { tools_ = std::make_unique<tools>(settings.gpu, pins_); });
  }

  ~cuda_memory() override {
    pins_.thread->call([&] {
      free_idle_blocks();
      tools_.reset();
    });
  }

  [[nodiscard]] int ordinal() const override { return ordinal_; }
  [[nodiscard]] gpu_health& health() const { return *health_; }
  [[nodiscard]] const pinner& pins() const { return pins_; }
  [[nodiscard]] bool lost() const override { return health_->lost() || made_in_.is_inherited(); }
  [[nodiscard]] bool needs_kernels() const override { return true; }

  /// Runs `work` with the GPU current, and throws what it throws.
  template <class Work>
  void call(const Work& work) {
    pins_.thread->call([&] { work(*tools_); });
  }

  /// Like call(), and sleeps until what `work` put on the tools' stream has ended, even if it throws.
  void call_and_wait(const std::function<void(tools&)>& work) {
    call([&](tools& with) {
      try {
        work(with);
      } catch (...) {
        with.end.drain(with.stream.get());
        throw;
      }
      with.end.drain(with.stream.get());
    });
  }

  void download(host_block& host, std::byte* to, const std::byte* from, std::size_t bytes) override {
    call_and_wait([&](tools& with) { with.copier.download(host, to, from, bytes); });
    if (lost()) throw error(health_->fault());
  }

  void upload(host_block& host, std::byte* to, const std::byte* from, std::size_t bytes) override {
    call_and_wait([&host, to, from, bytes](tools& with) { with.copier.upload(host, to, from, bytes, [] {}); });
    if (lost()) throw error(health_->fault());
  }

  [[nodiscard]] bool copy_from(const gpu_memory& source, std::byte* to, const std::byte* from,
                               std::size_t bytes) override {
    if (!is_linked_to(source)) return false;
    call_and_wait([this, &source, to, from, bytes](tools& with) {
      health_->check(queue_gpu_copy(to, ordinal_, from, source.ordinal(), bytes, with.stream.get()),
                     "a copy into borrowed memory");
    });
    if (lost()) throw error(health_->fault());
    return true;
  }

  /// The link has been tested.
  void note_link_to(const gpu_memory& peer) {
    const std::scoped_lock lock(mutex_);
    linked_gpus_.insert(peer.ordinal());
  }

  /// A block outside the budget, or null. Any stream may use it at once.
  [[nodiscard]] std::byte* take_block(std::size_t bytes) {
    if (bytes > PTRDIFF_MAX) return nullptr;
    // Whole words for narrow atomics, and no more, so that a memory checker sees an overrun.
    const std::size_t capacity = round_up(std::max<std::size_t>(bytes, 1), sizeof(unsigned));
    const std::scoped_lock lock(mutex_);
    std::byte* block = cache_.reuse(capacity);
    if (block != nullptr) return block;
    call([&](tools& with) {
      cache_.make_room(capacity, [&](std::byte* idle) { with.heap.free(idle); });
      block = with.heap.allocate(capacity);
      if (block != nullptr) return;
      free_idle_blocks();
      block = with.heap.allocate(capacity);
    });
    try {
      if (block != nullptr) cache_.adopt(block, capacity);
    } catch (...) {
      pins_.thread->call([&] { tools_->heap.free(block); });
      throw;
    }
    return block;
  }

  /// Nothing in flight uses the block.
  void return_block(std::byte* block) noexcept {
    const std::scoped_lock lock(mutex_);
    cache_.release(block);
    if (!caching_) pins_.thread->call([&] { free_idle_blocks(); });
  }

  void trim() noexcept override {
    const std::scoped_lock lock(mutex_);
    pins_.thread->call([&] { free_idle_blocks(); });
  }

  /// The executor has gone, so nothing will be allocated again. The next one sizes its budget by what is free.
  void stop_caching() noexcept {
    const std::scoped_lock lock(mutex_);
    caching_ = false;
    pins_.thread->call([&] { free_idle_blocks(); });
  }

 private:
  struct open_memories {
    std::mutex mutex;
    std::map<int, std::weak_ptr<cuda_memory>> latest;  // By ordinal.
  };

  /// Never destroyed, since a global executor or buffer may outlive any other static.
  YOKE_DETAIL_SHARED static open_memories& registry() {
    static auto* const all = new open_memories;
    return *all;
  }

  [[nodiscard]] bool is_linked_to(const gpu_memory& other) {
    const std::scoped_lock lock(mutex_);
    return other.ordinal() == ordinal_ || linked_gpus_.contains(other.ordinal());
  }

  std::byte* do_allocate(std::size_t bytes) override { return take_block(bytes); }
  void do_release(std::byte* block, std::size_t /*bytes*/) noexcept override { return_block(block); }

  void free_idle_blocks() {
    cache_.shed_all([&](std::byte* idle) { tools_->heap.free(idle); });
    tools_->heap.trim();
  }

  process_stamp made_in_;
  int ordinal_;
  std::unique_ptr<gpu_health> health_;
  pinner pins_;
  std::unique_ptr<tools> tools_;
  std::mutex mutex_;  // Guards the rest. The gpu_thread never takes it, but works for whoever holds it.
  block_cache cache_;
  bool caching_ = true;
  std::set<int> linked_gpus_;
};

/// Returns a block to its device.
struct block_returner {
  cuda_memory* memory = nullptr;

  void operator()(std::byte* block) const noexcept { memory->return_block(block); }
};

using unique_block = std::unique_ptr<std::byte, block_returner>;

/// Null when the device has no room.
inline unique_block borrow_block(cuda_memory& from, std::size_t bytes) { return {from.take_block(bytes), {&from}}; }

}  // namespace yoke::detail
