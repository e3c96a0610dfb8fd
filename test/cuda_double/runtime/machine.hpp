#pragma once

#include <driver_types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "timing.hpp"

// As in cuda_profiler_api.h, which is a package of its own.
// NOLINTBEGIN(readability-identifier-naming, readability-redundant-declaration)
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();
// NOLINTEND(readability-identifier-naming, readability-redundant-declaration)

// What a test sees of the stand-in for libcudart. See docs/stand-in.md for the rules it enforces.
namespace cuda_double {

inline constexpr std::size_t most_gpus = 8;
inline constexpr std::size_t mebibyte = std::size_t{1} << 20;
/// Fills every fresh allocation.
inline constexpr std::byte poison{0xCD};

struct gpu_spec {
  double speed = 1;       ///< Divides the times that events report. Nothing really takes longer.
  double link_speed = 1;  ///< Multiplies the machine's link rate, for the copies that its streams make.
  std::size_t memory_bytes = 256 * mebibyte;
  int serial = 0;  ///< Decides the UUID. 0: the GPU's position, counted from 1.
  int multiprocessors = 16;
  bool watchdog = false;
  bool pools = true;
  bool registers_host_memory = true;
  bool has_kernel_image = true;
  bool opens = true;                              ///< False: creating its context gives an ECC error.
  cudaError_t host_register_error = cudaSuccess;  ///< What every cudaHostRegister gives on this GPU. It is not sticky.
  std::set<unsigned> refused_split_sizes;         ///< The group sizes for which cuDevSmResourceSplitByCount fails.
};

enum class peer_link : std::uint8_t { none, good, corrupting };

enum class rule : std::uint8_t {
  wrong_device,
  unrecorded_event,
  foreign_pointer,
  foreign_handle,
  illegal_access,
  straddling_copy,
  race,
  bad_barrier,
  trap,
  unsupported,
  bad_argument,
  spinning_wait,
  default_stream,
  leak,
};

inline constexpr auto rule_names = std::to_array<std::string_view>(
    {"wrong_device", "unrecorded_event", "foreign_pointer", "foreign_handle", "illegal_access", "straddling_copy",
     "race", "bad_barrier", "trap", "unsupported", "bad_argument", "spinning_wait", "default_stream", "leak"});
static_assert(rule_names.size() == static_cast<std::size_t>(rule::leak) + 1);

struct violation {
  rule broken;
  std::string detail;
};

struct machine_spec {
  std::vector<gpu_spec> gpus{gpu_spec{}};
  std::uint64_t seed = 0;  ///< Chooses among the orders that streams and events allow.
  peer_link links = peer_link::good;
  std::map<std::pair<int, int>, peer_link> odd_links;  ///< By source and destination.
  std::size_t pinnable_bytes = std::numeric_limits<std::size_t>::max();
  double seconds_per_instruction = 2e-10;  ///< What each instruction of each thread adds to a kernel, at speed 1.
  double link_bytes_per_second = 12e9;
  int driver_version = 13000;  ///< 0: no driver. Green contexts need 12050.
  /// Also enforces yoke's own rules, which CUDA does not have: default_stream, spinning_wait, leak, no wait for an
  /// unrecorded event, and no reliance on a free or a pageable copy to synchronize.
  bool strict = true;
  bool checks_kernel_races = true;  ///< Between the threads of one kernel. Such a race ends it.
  host_clock* clock = nullptr;      ///< Turns on the timed mode: give it `&virtual_time()`, of timed/virtual_time.hpp.
  std::function<void(const violation&)> on_violation;  ///< Hears of each at once. It must not call CUDA.
};

/// What happened from each cudaProfilerStart to the next cudaProfilerStop, or else in the machine's whole life.
struct profile {
  std::size_t epochs = 0;  ///< How many such spans there were.
  std::map<std::string_view, std::size_t> calls;
  moment elapsed;  ///< In the timed mode.

  [[nodiscard]] std::size_t total_calls() const;
};

/// A table of the means for one epoch.
std::ostream& operator<<(std::ostream& out, const profile& measured);

struct gpu_statistics {
  bool has_context = false;
  std::size_t peak_bytes = 0;
  /// Address space of all the pools created so far. Each takes its maxSize, or else twice the GPU's memory.
  std::size_t pool_address_bytes = 0;
  std::size_t kernels = 0;
  double longest_kernel_seconds = 0;
  std::map<unsigned, std::size_t> kernels_by_partition;  ///< Keyed by the green context's multiprocessors.
};

struct statistics {
  std::vector<gpu_statistics> gpus;
  std::size_t calls = 0;               ///< Those that can be made to fail.
  std::size_t driver_allocations = 0;  ///< Of device or pinned memory; a pool counts only when it grows.
  std::size_t peak_pinned_bytes = 0;
  std::size_t pinned_copy_bytes = 0;
  std::size_t pageable_copy_bytes = 0;
  std::size_t direct_peer_bytes = 0;
  std::size_t spins_on_events = 0;   ///< Waits for an event that has neither a timer nor cudaEventBlockingSync.
  std::size_t sleeping_threads = 0;  ///< In a wait for held work, now.
};

enum class fault : std::uint8_t {
  plain,   ///< Only the call fails: as out of memory if it allocates.
  sticky,  ///< Pending work is dropped, and every later call fails on every GPU.
};

/// While one lives, the CUDA runtime sees its GPUs; otherwise there is no driver.
class basic_machine {
 public:
  explicit basic_machine(machine_spec spec = {});
  basic_machine(const basic_machine&) = delete;
  basic_machine& operator=(const basic_machine&) = delete;
  ~basic_machine();

  [[nodiscard]] std::uint64_t seed() const;
  [[nodiscard]] statistics stats() const;
  [[nodiscard]] profile profiled() const;
  /// Runs what nobody has waited for, so that its faults are found too.
  void run_pending_work();
  [[nodiscard]] std::vector<violation> take_violations();
  /// If the machine is strict, records a violation for each resource that is alive, and forgets the resource.
  void check_for_leaks();

  /// Fails the call that comes after `skipped` more.
  void fail_call(std::size_t skipped, fault kind);
  /// The name of the call that fail_call() hit; empty while none has.
  [[nodiscard]] std::string failed_call() const;
  /// The kernel that runs after `skipped` more raises cudaErrorIllegalAddress.
  void fault_kernel(std::size_t skipped);
  /// Another process holds this much of the GPU's memory.
  void occupy(int gpu, std::size_t bytes);

  /// While held no work runs, so waits really block.
  void hold(bool held);
  /// Only changes what cudaStreamIsCapturing says of it.
  void mark_captured(cudaStream_t stream, bool is_captured);
  /// From now on every call gives cudaErrorCudartUnloading, as they do late in process exit.
  void unload();

 private:
  std::unique_ptr<struct world> world_;
};

/// Its destructor fails the running doctest case for every leak, and every violation not taken.
/// It is the one part that is in yoke_cuda_double and not in yoke_cuda_double_runtime.
class machine : public basic_machine {
 public:
  using basic_machine::basic_machine;
  ~machine();
};

/// Whether this thread is inside the stand-in, whose allocations a real driver would not make.
bool is_in_a_call();

}  // namespace cuda_double
