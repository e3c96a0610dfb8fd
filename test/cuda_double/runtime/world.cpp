#include "world.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace cuda_double {
namespace {

std::uint64_t worlds_made = 0;
std::uint64_t threads_seen = 0;

/// The error that a test has asked this call to give, if any.
cudaError_t injected_error(world& w, call_kind kind) {
  if (w.call_to_fail != w.stats.calls++) return cudaSuccess;
  w.failed_call = w.current_call;
  if (w.kind_of_fault == fault::plain) {
    return kind == call_kind::allocate ? cudaErrorMemoryAllocation : cudaErrorInvalidValue;
  }
  w.fail_for_good(cudaErrorLaunchFailure);
  return cudaErrorLaunchFailure;
}

cudaError_t run_call(world& w, call_kind kind, bool from_runtime, const std::function<void(world&)>& body) {
  cudaError_t result = w.gpus.empty() ? cudaErrorNoDevice : injected_error(w, kind);
  if (kind != call_kind::query && w.sticky_error != cudaSuccess) result = w.sticky_error;
  if (result != cudaSuccess && (kind != call_kind::release || w.gpus.empty())) return result;
  w.call_is_failing = result != cudaSuccess;
  try {
    if (w.caller().in_host_function) w.refuse(rule::bad_argument, cudaErrorNotPermitted, "a call in a host function");
    if (from_runtime && kind != call_kind::query) w.bind_context(w.caller().device);
    body(w);
  } catch (const refusal& refused) {
    return refused.code;
  }
  return result;
}

thread_local bool is_locking = false;

}  // namespace

world* installed = nullptr;
thread_local bool null_stream_is_per_thread = false;

/// Never destroyed, since global objects call CUDA as they go.
std::mutex& runtime_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

runtime_lock::runtime_lock() : lock_(runtime_mutex()) { is_locking = true; }
runtime_lock::~runtime_lock() { is_locking = false; }

bool is_in_a_call() { return is_locking; }

cudaError_t attempt_call(const char* name, call_kind kind, bool from_runtime, const std::function<void(world&)>& body) {
  std::optional<runtime_lock> lock(std::in_place);
  if (installed == nullptr || installed->spec.driver_version == 0) return cudaErrorInsufficientDriver;
  world& w = *installed;
  if (w.unloading) return cudaErrorCudartUnloading;

  w.current_call = name;
  w.profiling.count(name);
  host_clock* const clock = w.spec.clock;
  if (clock != nullptr && !w.held) w.work.run_ready_by(clock->now().seconds);
  const cudaError_t result = run_call(w, kind, from_runtime, body);
  if (from_runtime && result != cudaSuccess && result != cudaErrorNotReady) w.caller().last_error = result;
  if (clock == nullptr && !w.held) w.work.drift();

  const moment returns_at = w.now();
  w.caller().call_seconds = 0;
  lock.reset();  // Threads pay for their calls side by side.
  if (clock != nullptr) clock->advance_to(returns_at);
  return result;
}

world::world(machine_spec described)
    : spec(std::move(described)),
      id(++worlds_made),
      work(spec.seed,
           [this](const operation& one, const operation& other) {
             report(rule::race, "nothing orders " + one.name + " and " + other.name + ", which use the same bytes");
           }),
      profiling(now()) {
  if (spec.gpus.size() > most_gpus) throw std::invalid_argument("a machine has at most 8 GPUs");
  for (const gpu_spec& each : spec.gpus) {
    const int ordinal = static_cast<int>(gpus.size());
    gpu& added = gpus.emplace_back(each, ordinal);
    if (each.serial == 0) added.spec.serial = ordinal + 1;
    added.default_pool = new_handle<cudaMemPool_t>();
    pools.emplace(added.default_pool, std::make_shared<pool>(pool{.gpu = ordinal}));
  }
  stats.gpus.resize(gpus.size());
}

thread_state& world::caller() const {
  thread_local thread_state state;
  if (state.world_id != id) state = {.world_id = id, .id = ++threads_seen};
  return state;
}

gpu& world::gpu_at(int ordinal) {
  if (ordinal < 0 || std::cmp_greater_equal(ordinal, gpus.size())) throw refusal{cudaErrorInvalidDevice};
  return gpus[static_cast<std::size_t>(ordinal)];
}

peer_link world::link(int from, int to) const {
  const auto odd = spec.odd_links.find({from, to});
  return odd != spec.odd_links.end() ? odd->second : spec.links;
}

void world::bind_context(int ordinal) {
  caller().device = ordinal;
  caller().bound = true;
  stats_of(ordinal).has_context = true;
}

stream world::make_stream(int ordinal, stream_kind kind) {
  gpu& owner = gpu_at(ordinal);
  const std::size_t queue = work.add_queue(ordinal);
  owner.queues.push_back(queue);
  if (kind == stream_kind::blocking) owner.blocking_queues.push_back(queue);
  return {.gpu = ordinal, .queue = queue, .kind = kind};
}

stream& world::stream_at(cudaStream_t handle) {
  if (handle == nullptr) handle = null_stream_is_per_thread ? cudaStreamPerThread : cudaStreamLegacy;
  if (handle != cudaStreamLegacy && handle != cudaStreamPerThread) return lookup(streams, handle);
  if (spec.strict) {
    refuse(rule::default_stream, cudaErrorInvalidResourceHandle, "the default stream belongs to the application");
  }
  const int ordinal = caller().device;
  gpu& current = gpu_at(ordinal);
  std::optional<stream>& found = handle == cudaStreamLegacy ? current.legacy_stream : current.own_streams[caller().id];
  if (!found) found = make_stream(ordinal, handle == cudaStreamLegacy ? stream_kind::legacy : stream_kind::blocking);
  return *found;
}

const device_block& world::block_at(address begin, std::size_t bytes) {
  const auto found = block_holding(device_blocks, begin);
  if (found == device_blocks.end() || bytes > found->first + found->second.bytes - begin) {
    refuse(rule::foreign_pointer, cudaErrorInvalidValue,
           std::to_string(bytes) + " bytes do not lie in one live device allocation");
  }
  return found->second;
}

bool world::pins_any_of(address begin, std::size_t bytes) const {
  const auto after = pinned_blocks.lower_bound(begin + bytes);
  return after != pinned_blocks.begin() && std::prev(after)->first + std::prev(after)->second.bytes > begin;
}

void world::record(const violation& found) {
  violations.push_back(found);
  if (spec.on_violation) spec.on_violation(found);
}

void world::report(rule broken, const std::string& detail) {
  record({broken, std::string(current_call) + ": " + detail});
}

void world::refuse(rule broken, cudaError_t code, const std::string& detail) {
  report(broken, detail);
  throw refusal{code};
}

void world::require_idle(address begin, std::size_t bytes) {
  if (const auto user = work.user_of(begin, bytes)) {
    report(rule::race, "the memory may still be in use by " + user->name);
    fail_for_good(cudaErrorIllegalAddress);  // The work must not run now.
  }
}

moment world::now() const { return spec.clock != nullptr ? spec.clock->now().after(caller().call_seconds) : moment{}; }

std::shared_ptr<const operation> world::enqueue(const stream& on, operation next) {
  const auto wait_for_queue = [&](std::size_t queue) {
    if (auto last = work.last_unobserved(queue)) work.enqueue(on.queue, {.name = "a wait", .awaited = std::move(last)});
  };
  const gpu& owner = gpu_at(on.gpu);
  if (on.kind == stream_kind::legacy) std::ranges::for_each(owner.blocking_queues, wait_for_queue);
  if (on.kind == stream_kind::blocking && owner.legacy_stream) wait_for_queue(owner.legacy_stream->queue);

  caller().call_seconds += next.runs_on ? cost::submission : cost::event_call;
  next.earliest_start = now().after(cost::submission_latency);
  return work.enqueue(on.queue, std::move(next));
}

void world::trim(pool& target, std::size_t bytes_to_keep) {
  const std::size_t kept = std::max(target.used, std::min(target.reserved, bytes_to_keep));
  gpu_at(target.gpu).used_bytes -= std::exchange(target.reserved, kept) - kept;
}

void world::fail_for_good(cudaError_t code) {
  if (sticky_error == cudaSuccess) sticky_error = code;
  work.abandon();
  changed.notify_all();
}

}  // namespace cuda_double
