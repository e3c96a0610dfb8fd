// The runtime's calls that put a function of the host's on a stream.
#include <thread>
#include <utility>

#include "world.hpp"

using namespace cuda_double;

namespace {

/// False if a fault has dropped the work.
bool await_turn(world& w, const operation& turn) {
  const runtime_lock lock;
  try {
    w.synchronize(turn);
  } catch (const refusal&) {
    return false;
  }
  w.caller().in_host_function = true;
  return true;
}

void resume_stream(world& w, const operation& gate) {
  const runtime_lock lock;
  w.work.open_gate(gate, w.now());
  --w.host_functions;
  w.changed.notify_all();
}

/// Each has a thread of its own, since it may take the application's locks, and must run though no call follows.
void launch_on_host(world& w, cudaStream_t handle, std::function<void()> function) {
  const stream& on = w.stream_at(handle);
  auto turn = w.enqueue(on, {.name = "the start of a host function"});
  auto gate = w.enqueue(on, {.name = "a host function", .gated = true});
  std::thread([&w, turn = std::move(turn), gate = std::move(gate), function = std::move(function)] {
    if (await_turn(w, *turn)) function();
    resume_stream(w, *gate);
  }).detach();
  ++w.host_functions;
}

}  // namespace

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  return call(__func__, call_kind::work, [&](world& w) { launch_on_host(w, stream, [=] { fn(userData); }); });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* userData, unsigned flags) {
  return call(__func__, call_kind::work, [&](world& w) {
    if (flags != 0) w.refuse(rule::bad_argument, cudaErrorInvalidValue, "flags must be 0");
    launch_on_host(w, stream, [=] { callback(stream, cudaSuccess, userData); });
  });
}
