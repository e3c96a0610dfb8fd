// The runtime's calls that launch kernels, which run here as their host twins.
#include <yoke/backend/cuda/kernel_twin.hpp>
#include <yoke/memory/binding.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <span>
#include <utility>

#include "world.hpp"

using namespace cuda_double;
using yoke::detail::binding;
using yoke::detail::kernel_twin;

namespace {

constexpr double watchdog_seconds = 2;

thread_local kernel_twin announced;

struct launch {
  kernel_twin twin;
  std::shared_ptr<void> parameter;
  unsigned blocks = 0;
  unsigned threads = 0;
  std::size_t shared_bytes = 0;

  [[nodiscard]] std::span<std::byte> parameter_bytes() const {
    return {static_cast<std::byte*>(parameter.get()), twin.parameter_bytes};
  }
};

/// A parameter is only bytes, but an address followed by a window that starts inside its buffer is no accident.
bool looks_like_binding(const binding& words) {
  constexpr std::size_t least_address = std::size_t{1} << 40;
  return address_of(words.data) >= least_address && address_of(words.data) < (std::size_t{1} << 47) &&
         words.rows < least_address && words.window.begin < std::min(words.window.end, words.rows) &&
         words.window.size() <= words.rows && words.columns > 0 && words.columns < least_address;
}

/// The least that the kernel can be using: a byte for each element of each binding, perhaps only to read.
std::vector<touch> bound_bytes(world& w, const launch& kernel) {
  std::vector<touch> touches;
  for (auto rest = kernel.parameter_bytes(); rest.size() >= sizeof(binding); rest = rest.subspan(alignof(binding))) {
    binding bound;
    std::memcpy(&bound, rest.data(), sizeof bound);
    if (!looks_like_binding(bound)) continue;
    touches.push_back({address_of(bound.data), bound.window.size() * bound.columns, touch_kind::read});
    static_cast<void>(w.block_at(touches.back().begin, touches.back().bytes));
  }
  return touches;
}

std::vector<unsigned> shuffled(unsigned count, seeded_random& dice) {
  std::vector<unsigned> order(count);
  std::iota(order.begin(), order.end(), 0U);
  for (std::size_t left = count; left > 1; --left) std::swap(order[left - 1], order[dice.below(left)]);
  return order;
}

void run_twin(world& w, const launch& kernel) {
  if (w.kernels_until_fault && (*w.kernels_until_fault)-- == 0) {
    w.fail_for_good(cudaErrorIllegalAddress);
    return;
  }
  alignas(256) static std::array<std::byte, shared_bytes_per_block> shared;
  const auto blocks = shuffled(kernel.blocks, w.work.dice());
  const auto threads = shuffled(kernel.threads, w.work.dice());
  const auto faulted_at = run_guarded([&] {
    for (const unsigned block : blocks) {
      std::fill_n(shared.begin(), kernel.shared_bytes, poison);
      kernel.twin.run_block(kernel.parameter.get(),
                            {block, kernel.blocks, kernel.threads, shared.data(), threads.data()});
    }
  });
  if (!faulted_at) return;
  w.violations.push_back({rule::illegal_access, gpu_of(*faulted_at) ? "a kernel touched another GPU's memory"
                                                                    : "a kernel touched memory that is not allocated"});
  w.fail_for_good(cudaErrorIllegalAddress);
}

void require_image(world& w) {
  if (!w.gpu_at(w.caller().device).spec.has_kernel_image) throw refusal{cudaErrorNoKernelImageForDevice};
}

void check_shape(world& w, dim3 grid, dim3 block, std::size_t shared_bytes) {
  const bool flat = grid.y == 1 && grid.z == 1 && block.y == 1 && block.z == 1;
  if (!flat || grid.x == 0 || !std::in_range<int>(grid.x) || block.x == 0 || block.x > most_threads_per_block) {
    w.refuse(rule::bad_argument, cudaErrorInvalidConfiguration, "the grid is empty, too large or not flat");
  }
  if (shared_bytes > shared_bytes_per_block) {
    w.refuse(rule::bad_argument, cudaErrorInvalidValue, "too much shared memory");
  }
}

double seconds_of(world& w, const launch& kernel, const stream& on) {
  const gpu_spec& spec = w.gpu_at(on.gpu).spec;
  const double part = on.partition ? static_cast<double>(on.partition->multiprocessors) / spec.multiprocessors : 1;
  return w.spec.seconds_per_thread * kernel.blocks * kernel.threads / (spec.speed * part);
}

void enqueue_kernel(world& w, const launch& kernel, const stream& on) {
  const double seconds = seconds_of(w, kernel, on);
  std::vector<touch> touches = bound_bytes(w, kernel);
  relocate(kernel.parameter_bytes(), on.gpu);

  gpu_statistics& stats = w.stats_of(on.gpu);
  ++stats.kernels;
  stats.longest_kernel_seconds = std::max(stats.longest_kernel_seconds, seconds);
  if (on.partition) ++stats.kernels_by_partition[on.partition->multiprocessors];

  const bool bitten = w.gpu_at(on.gpu).spec.watchdog && seconds > watchdog_seconds;
  w.enqueue(on,
            {.name = "a kernel",
             .effect = [&w, kernel, bitten] { bitten ? w.fail_for_good(cudaErrorLaunchTimeout) : run_twin(w, kernel); },
             .touches = std::move(touches),
             .runs_on = on.partition ? on.partition->compute : w.gpu_at(on.gpu).compute,
             .seconds = seconds});
}

}  // namespace

void cuda_double::listen_for_twins() {
  yoke::detail::announce_twin = [](const kernel_twin& twin) { announced = twin; };
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args, size_t sharedMem,
                             cudaStream_t stream) {
  const kernel_twin twin = std::exchange(announced, {});
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& on = w.stream_at(stream);
    if (on.gpu != w.caller().device) {
      w.refuse(rule::wrong_device, cudaErrorInvalidResourceHandle, "the stream's GPU is not current");
    }
    require_image(w);
    if (twin.entry != func) w.refuse(rule::no_twin, cudaErrorNotSupported, "the kernel has no host twin");
    check_shape(w, gridDim, blockDim, sharedMem);
    enqueue_kernel(w, {twin, twin.copy_parameter(args[0]), gridDim.x, blockDim.x, sharedMem}, on);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void** args) {
  return cudaLaunchKernel(func, config->gridDim, config->blockDim, args, config->dynamicSmemBytes, config->stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attr, const void* /*func*/) {
  return call(__func__, call_kind::allocate, [&](world& w) {  // Loading a kernel takes device memory.
    require_image(w);
    *attr = {};
    attr->maxThreadsPerBlock = most_threads_per_block;
    attr->maxDynamicSharedSizeBytes = shared_bytes_per_block;
  });
}
