#include "machine.hpp"

#include <memory>
#include <stdexcept>
#include <utility>

#include "world.hpp"

namespace cuda_double {

basic_machine::basic_machine(machine_spec spec) {
  const runtime_lock lock;
  if (installed != nullptr) throw std::logic_error("one machine at a time");
  world_ = std::make_unique<world>(std::move(spec));
  installed = world_.get();
}

basic_machine::~basic_machine() {
  const runtime_lock lock;
  world& w = *world_;
  w.fail_for_good(cudaErrorCudartUnloading);  // Host functions that have not begun never will.
  w.changed.wait(runtime_mutex(), [&] { return w.host_functions == 0; });
  installed = nullptr;
}

std::uint64_t basic_machine::seed() const { return world_->spec.seed; }

statistics basic_machine::stats() const {
  const runtime_lock lock;
  return world_->stats;
}

profile basic_machine::profiled() const {
  const runtime_lock lock;
  return world_->profiling.result(world_->now());
}

std::vector<violation> basic_machine::take_violations() {
  const runtime_lock lock;
  return std::exchange(world_->violations, {});
}

void basic_machine::run_pending_work() {
  const runtime_lock lock;
  world_->current_call = "between calls";
  while (world_->work.step()) {
  }
}

void basic_machine::check_for_leaks() {
  const runtime_lock lock;
  world& w = *world_;
  if (!w.spec.strict) return;
  w.current_call = "leak";
  const auto count = [&](std::size_t alive, const char* what) {
    if (alive > 0) w.report(rule::leak, std::to_string(alive) + " " + what);
  };
  count(std::exchange(w.streams, {}).size(), "streams");
  count(std::exchange(w.events, {}).size(), "events");
  count(std::exchange(w.graphs, {}).size() + std::exchange(w.executable_graphs, {}).size(), "graphs");
  count(std::exchange(w.green_contexts, {}).size(), "green contexts");
  const auto given_up = [](const auto& entry) { return entry.second.given_up; };
  std::erase_if(w.device_blocks, [](const auto& entry) { return entry.second.given_up || entry.second.is_variable; });
  std::erase_if(w.pinned_blocks, given_up);
  count(std::exchange(w.device_blocks, {}).size(), "device allocations");
  count(std::exchange(w.pinned_blocks, {}).size(), "pinned blocks");
  const auto created = [&](const auto& entry) { return entry.first != w.gpu_at(entry.second->gpu).default_pool; };
  count(std::erase_if(w.pools, created), "pools");
}

void basic_machine::fail_call(std::size_t skipped, fault kind) {
  const runtime_lock lock;
  world_->call_to_fail = world_->stats.calls + skipped;
  world_->kind_of_fault = kind;
  world_->failed_call.clear();
}

std::string basic_machine::failed_call() const {
  const runtime_lock lock;
  return world_->failed_call;
}

void basic_machine::fault_kernel(std::size_t skipped) {
  const runtime_lock lock;
  world_->kernels_until_fault = skipped;
}

void basic_machine::occupy(int gpu, std::size_t bytes) {
  const runtime_lock lock;
  world_->gpus.at(static_cast<std::size_t>(gpu)).occupied_bytes = bytes;
}

void basic_machine::hold(bool held) {
  const runtime_lock lock;
  world_->held = held;
  world_->changed.notify_all();
}

void basic_machine::mark_captured(cudaStream_t stream, bool is_captured) {
  const runtime_lock lock;
  world_->streams.at(stream).is_captured = is_captured;
}

void basic_machine::unload() {
  const runtime_lock lock;
  world_->unloading = true;
}

}  // namespace cuda_double
