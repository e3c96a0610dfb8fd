#pragma once

#include <cuda_runtime_api.h>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "address_space.hpp"
#include "machine.hpp"
#include "profiler.hpp"
#include "sanitizers.hpp"
#include "scheduler.hpp"

// The state behind a machine, and the frame that every runtime call runs in.
namespace cuda_double {

inline constexpr int most_threads_per_block = 1024;
inline constexpr int threads_per_multiprocessor = 1024;
inline constexpr int most_block_depth = 64;
inline constexpr int most_grid_height = 65535;
inline constexpr int most_blocks_per_multiprocessor = 16;
inline constexpr int shared_bytes_per_multiprocessor = 64 << 10;
inline constexpr int shared_bytes_per_block = 48 << 10;
inline constexpr std::size_t pitch_alignment = 512;

struct pool {
  int gpu = 0;
  std::size_t most_bytes = std::numeric_limits<std::size_t>::max();
  std::size_t used = 0;
  std::size_t reserved = 0;
  std::uint64_t release_threshold = 0;
  std::set<int> readers;  ///< Other GPUs that were granted access.
  bool broken = false;    ///< By a grant that is impossible.
};

struct green_context {
  int gpu = 0;
  std::vector<unsigned> multiprocessors;  ///< Their numbers.
  std::shared_ptr<engine> compute = std::make_shared<engine>();
};

struct heap_block {
  std::size_t bytes = 0;
  std::vector<std::byte> storage;
};

enum class stream_kind : std::uint8_t {
  non_blocking,
  blocking,  ///< It waits for its GPU's legacy stream, which waits for it.
  legacy,
};

struct stream {
  int gpu = 0;
  std::size_t queue = 0;
  std::shared_ptr<green_context> partition;
  stream_kind kind = stream_kind::non_blocking;
  int priority = 0;  ///< Only kept: it promises no order.
  std::size_t fruitless_queries = 0;
  bool is_captured = false;
};

struct gpu {
  gpu(gpu_spec described, int ordinal) : spec(std::move(described)), addresses(ordinal) {}

  [[nodiscard]] std::size_t free_bytes() const {
    return spec.memory_bytes - std::min(spec.memory_bytes, used_bytes + occupied_bytes);
  }

  gpu_spec spec;
  address_space addresses;
  std::size_t used_bytes = 0;
  std::size_t occupied_bytes = 0;
  std::set<int> peers;  ///< Whose memory it may reach.
  cudaMemPool_t default_pool = nullptr;
  unsigned flags = 0;
  std::map<cudaLimit, std::size_t> limits{
      {cudaLimitStackSize, 1024}, {cudaLimitPrintfFifoSize, mebibyte}, {cudaLimitMallocHeapSize, 8 * mebibyte}};
  std::map<const void*, address> variables;  ///< __device__ and __constant__ ones, by their declarations.
  std::map<const void*, std::size_t> dynamic_shared_limits;  ///< By kernel, where they have been set.
  std::map<address, heap_block> heap;                        ///< From malloc in device code.
  std::size_t heap_bytes = 0;
  std::optional<stream> legacy_stream;
  std::map<std::uint64_t, std::optional<stream>> own_streams;  ///< cudaStreamPerThread, by thread_state::id.
  std::vector<std::size_t> queues;           ///< Of all its streams. A destroyed stream's work goes on.
  std::vector<std::size_t> blocking_queues;  ///< Some of those.
  std::shared_ptr<engine> compute = std::make_shared<engine>();
  std::shared_ptr<engine> copies_in = std::make_shared<engine>();
  std::shared_ptr<engine> copies_out = std::make_shared<engine>();
};

struct event {
  int gpu = 0;
  unsigned flags = 0;
  std::shared_ptr<const operation> record;
  std::size_t fruitless_queries = 0;
};

/// Puts a kernel, with the parameters that it had when it was described, on a stream.
using kernel_launch = std::function<void(const stream&)>;

/// Only a chain of kernels.
struct kernel_graph {
  std::vector<kernel_launch> kernels;
  cudaGraphNode_t last = nullptr;
};

struct device_block {
  std::size_t bytes = 0;
  int gpu = 0;
  std::shared_ptr<pool> from;
  bool given_up = false;  ///< A call to free it failed: the caller may try again, but need not.
  bool is_variable = false;
};

struct pinned_block {
  std::size_t bytes = 0;
  int gpu = 0;
  bool portable = false;
  bool registered = false;  ///< The memory is the caller's.
  bool given_up = false;    ///< As for a device block.
  bool managed = false;
};

/// The block of an ordered map that holds `at`, or its end.
template <class Blocks>
auto block_holding(Blocks& blocks, address at) {
  auto found = blocks.upper_bound(at);
  if (found == blocks.begin()) return blocks.end();
  --found;
  return at - found->first < found->second.bytes ? found : blocks.end();
}

/// What the runtime keeps for each host thread. It has no destructor, since those of globals may still call CUDA.
struct thread_state {
  std::uint64_t world_id = 0;
  std::uint64_t id = 0;
  int device = 0;
  bool bound = false;  ///< The device's context is current.
  cudaError_t last_error = cudaSuccess;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  bool in_host_function = false;
  double call_seconds = 0;  ///< What the call in progress has cost the thread.
};

/// Thrown to end a call with an error.
struct refusal {
  cudaError_t code;
};

struct world {
  explicit world(machine_spec described);

  [[nodiscard]] thread_state& caller() const;
  [[nodiscard]] gpu& gpu_at(int ordinal);
  [[nodiscard]] gpu_statistics& stats_of(int ordinal) { return stats.gpus.at(static_cast<std::size_t>(ordinal)); }
  [[nodiscard]] peer_link link(int from, int to) const;
  void bind_context(int ordinal);

  /// Handles are never reused, so one that outlives its object is always noticed.
  template <class Handle>
  [[nodiscard]] Handle new_handle() {
    return static_cast<Handle>(pointer_to(last_handle += alignof(std::max_align_t)));
  }
  template <class Objects>
  [[nodiscard]] auto& lookup(Objects& objects, typename Objects::key_type handle) {
    const auto found = objects.find(handle);
    if (found == objects.end()) refuse(rule::foreign_handle, cudaErrorInvalidResourceHandle, "no such handle");
    return found->second;
  }
  [[nodiscard]] stream make_stream(int ordinal, stream_kind kind);
  /// A default stream is the current GPU's.
  [[nodiscard]] stream& stream_at(cudaStream_t handle);
  /// The allocation that holds all of the bytes.
  [[nodiscard]] const device_block& block_at(address begin, std::size_t bytes);
  [[nodiscard]] bool pins_any_of(address begin, std::size_t bytes) const;

  void record(const violation& found);
  void report(rule broken, const std::string& detail);
  [[noreturn]] void refuse(rule broken, cudaError_t code, const std::string& detail);
  /// Before the bytes are freed at once.
  void require_idle(address begin, std::size_t bytes);

  /// The calling thread's time, which is 0 but in the timed mode.
  [[nodiscard]] moment now() const;
  /// Charges the calling thread, and adds the waits that the legacy stream implies.
  std::shared_ptr<const operation> enqueue(const stream& on, operation next);
  /// Whether the host could know that it has.
  [[nodiscard]] bool has_ended(const operation& target) const;
  /// Runs work, in any allowed order, until `target` has ended. Other threads' calls may come in between.
  void run_until(const operation& target);
  /// The same, as a wait that the host may rely on.
  void synchronize(const operation& target);
  void synchronize_gpu(int ordinal);
  /// What CUDA does before it frees memory, and what yoke must not rely on.
  void synchronize_before_free(int ordinal, address begin, std::size_t bytes);
  /// Ends a query for work that has not ended with cudaErrorNotReady, or waits if it has been asked too often.
  void poll(const operation& target, std::size_t& fruitless_queries);
  void forbid_spinning(const operation& awaited, const char* detail);
  void trim(pool& target, std::size_t bytes_to_keep);
  void fail_for_good(cudaError_t code);

  machine_spec spec;
  std::uint64_t id;
  fault_trap trap;
  std::deque<gpu> gpus;
  scheduler work;
  statistics stats;
  profiler profiling;
  std::vector<violation> violations;
  const char* current_call = "";
  bool call_is_failing = false;

  address last_handle = 0;
  std::map<cudaStream_t, stream> streams;
  std::map<cudaEvent_t, event> events;
  std::map<cudaGraph_t, kernel_graph> graphs;
  std::map<cudaGraphExec_t, kernel_graph> executable_graphs;
  std::map<cudaMemPool_t, std::shared_ptr<pool>> pools;
  std::map<void*, std::shared_ptr<green_context>> green_contexts;
  std::map<void*, green_context> resource_descriptions;
  std::map<address, device_block> device_blocks;
  std::map<address, pinned_block> pinned_blocks;
  std::size_t pinned_bytes = 0;

  std::optional<std::size_t> call_to_fail;
  fault kind_of_fault = fault::plain;
  std::string failed_call;
  std::optional<std::size_t> kernels_until_fault;
  cudaError_t sticky_error = cudaSuccess;
  bool held = false;
  bool unloading = false;
  std::size_t host_functions = 0;       ///< That have been launched and have not returned.
  std::condition_variable_any changed;  ///< Work may run that could not, or none ever will.
};

std::mutex& runtime_mutex();

/// Guards `installed` and all that it points to.
class runtime_lock {
 public:
  runtime_lock();
  runtime_lock(const runtime_lock&) = delete;
  runtime_lock& operator=(const runtime_lock&) = delete;
  ~runtime_lock();

 private:
  unseen_by_thread_sanitizer unseen_;
  std::scoped_lock<std::mutex> lock_;
};

extern world* installed;
/// Set during the calls of a program that was compiled with `--default-stream per-thread`.
extern thread_local bool null_stream_is_per_thread;

/// For the current GPU.
kernel_launch describe_launch(world& w, const cudaKernelNodeParams& asked);

// For cudaDeviceReset, which leaves allocations from pools alone.
void free_device_memory_of(world& w, int ordinal);
void unpin_host_memory_of(world& w, int ordinal);

/// Managed memory is host memory that every GPU can use, and that a copy may call either kind.
bool is_managed(const world& w, address at);
void free_managed_memory(world& w, void* start);

enum class call_kind : std::uint8_t {
  query,     ///< Needs no context, and outlives a sticky fault.
  work,      ///< Creates the context of the current device.
  allocate,  ///< Like work; a plain fault is a lack of memory.
  release,   ///< Like work, but what it fails to release is no leak: its caller can do no more.
};

cudaError_t attempt_call(const char* name, call_kind kind, bool from_runtime, const std::function<void(world&)>& body);

/// Runs the body of a runtime call, with the faults and the last error that every call shares.
template <class Body>
cudaError_t call(const char* name, call_kind kind, const Body& body) {
  return attempt_call(name, kind, true, std::cref(body));
}

/// The same for the driver's entry points, which neither set the last error nor create a context.
template <class Body>
cudaError_t driver_call(const char* name, call_kind kind, const Body& body) {
  return attempt_call(name, kind, false, std::cref(body));
}

}  // namespace cuda_double
