// The runtime's calls that launch kernels.
#include <algorithm>
#include <climits>
#include <cstring>
#include <numeric>
#include <utility>

#include "../ptx/launch.hpp"
#include "gpu_view.hpp"
#include "kernel_lookup.hpp"

using namespace cuda_double;

namespace {

constexpr double watchdog_seconds = 2;

std::pair<rule, cudaError_t> consequences_of(ptx::cause why) {
  using enum ptx::cause;
  switch (why) {
    case unsupported: return {rule::unsupported, cudaErrorIllegalInstruction};
    case illegal_address: return {rule::illegal_access, cudaErrorIllegalAddress};
    case misaligned_address: return {rule::illegal_access, cudaErrorMisalignedAddress};
    case race: return {rule::race, cudaErrorLaunchFailure};
    case bad_synchronization: return {rule::bad_barrier, cudaErrorLaunchFailure};
    case assertion: return {rule::trap, cudaErrorAssert};
    default: return {rule::trap, cudaErrorLaunchFailure};
  }
}

std::vector<touch> touches_in(ptx::footprint& used) {
  std::vector<touch> touches;
  for (const auto& [how, kind] :
       {std::pair{ptx::access_kind::read, touch_kind::read}, std::pair{ptx::access_kind::write, touch_kind::write},
        std::pair{ptx::access_kind::atomic, touch_kind::atomic},
        std::pair{ptx::access_kind::atomic_read, touch_kind::atomic_read}}) {
    for (const ptx::interval& bytes : used[how].merged())
      touches.push_back({bytes.begin, bytes.end - bytes.begin, kind});
  }
  return touches;
}

usage run_kernel(world& w, int ordinal, const ptx::launch& kernel) {
  if (w.kernels_until_fault && (*w.kernels_until_fault)-- == 0) {
    w.fail_for_good(cudaErrorIllegalAddress);
    return {};
  }
  const gpu_spec& spec = w.gpu_at(ordinal).spec;
  const double speed = spec.speed * static_cast<double>(kernel.multiprocessors.size()) / spec.multiprocessors;
  try {
    gpu_view view(w, ordinal);
    ptx::outcome ran = ptx::run(kernel, view);
    const double seconds = static_cast<double>(ran.thread_instructions) * w.spec.seconds_per_instruction / speed;
    double& longest = w.stats_of(ordinal).longest_kernel_seconds;
    longest = std::max(longest, seconds);
    if (spec.watchdog && seconds > watchdog_seconds) w.fail_for_good(cudaErrorLaunchTimeout);
    return {seconds, touches_in(ran.touched)};
  } catch (const ptx::failure& fault) {
    const auto [broken, code] = consequences_of(fault.why());
    w.record({broken, "GPU " + std::to_string(ordinal) + ": " + fault.what()});
    w.fail_for_good(code);
    return {};
  }
}

void check_shape(world& w, const loaded_kernel& kernel, const ptx::launch& asked) {
  const auto& [blocks_x, blocks_y, blocks_z] = asked.grid.sizes;
  if (asked.grid.count() == 0 || !std::in_range<int>(blocks_x) || std::max(blocks_y, blocks_z) > most_grid_height) {
    w.refuse(rule::bad_argument, cudaErrorInvalidConfiguration, "the grid is empty or too large");
  }
  if (asked.block.count() == 0 || asked.block.count() > kernel.most_threads ||
      asked.block.sizes[2] > most_block_depth) {
    w.refuse(rule::bad_argument, cudaErrorInvalidConfiguration, "the block is empty or too large");
  }
  if (asked.shared_bytes > kernel.most_dynamic_shared_bytes) {
    w.refuse(rule::bad_argument, cudaErrorInvalidValue, "too much shared memory");
  }
}

std::vector<std::byte> copy_parameters(const ptx::routine& entry, void** arguments) {
  std::vector<std::byte> bytes(entry.parameter_bytes);
  for (const ptx::slot& each : entry.parameters) std::memcpy(&bytes[each.offset], *arguments++, each.bytes);
  return bytes;
}

std::vector<unsigned> multiprocessors_of(world& w, const stream& on) {
  if (on.partition) return on.partition->multiprocessors;
  std::vector<unsigned> all(static_cast<std::size_t>(w.gpu_at(on.gpu).spec.multiprocessors));
  std::iota(all.begin(), all.end(), 0U);
  return all;
}

}  // namespace

kernel_launch cuda_double::describe_launch(world& w, const cudaKernelNodeParams& asked) {
  const loaded_kernel kernel = load_kernel(w, asked.func);
  ptx::launch made{.code = kernel.code,
                   .kernel = kernel.entry,
                   .grid = {{asked.gridDim.x, asked.gridDim.y, asked.gridDim.z}},
                   .block = {{asked.blockDim.x, asked.blockDim.y, asked.blockDim.z}},
                   .shared_bytes = asked.sharedMemBytes,
                   .parameters = copy_parameters(*kernel.entry, asked.kernelParams),
                   .checks_races = w.spec.checks_kernel_races};
  check_shape(w, kernel, made);
  made.most_resident_blocks = kernel.blocks_per_multiprocessor(made.block.count(), made.shared_bytes);
  return [&w, ordinal = w.caller().device, made](const stream& on) {
    if (on.gpu != ordinal)
      w.refuse(rule::wrong_device, cudaErrorInvalidResourceHandle, "the stream's GPU is not current");
    ptx::launch own = made;
    own.multiprocessors = multiprocessors_of(w, on);
    own.most_resident_blocks *= own.multiprocessors.size();
    own.seed = static_cast<std::uint32_t>(w.work.dice().next());
    gpu_statistics& stats = w.stats_of(on.gpu);
    ++stats.kernels;
    if (on.partition) ++stats.kernels_by_partition[static_cast<unsigned>(own.multiprocessors.size())];
    w.enqueue(on, {.name = "the kernel " + made.kernel->name,
                   .kernel = [&w, ordinal, own = std::move(own)] { return run_kernel(w, ordinal, own); },
                   .runs_on = on.partition ? on.partition->compute : w.gpu_at(on.gpu).compute});
  };
}

cudaError_t cudaLaunchKernel(const void* func, dim3 gridDim, dim3 blockDim, void** args, size_t sharedMem,
                             cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& on = w.stream_at(stream);
    const auto shared_bytes = static_cast<unsigned>(std::min<std::size_t>(sharedMem, UINT_MAX));
    describe_launch(w, {const_cast<void*>(func), gridDim, blockDim, shared_bytes, args, nullptr})(on);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* func, void** args) {
  return cudaLaunchKernel(func, config->gridDim, config->blockDim, args, config->dynamicSmemBytes, config->stream);
}
