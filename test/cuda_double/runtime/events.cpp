// The runtime's calls about events.
#include <cmath>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr double timer_resolution_seconds = 0.5e-6;

/// CUDA takes an event that was never recorded as complete, so a wait for it silently orders nothing. Null then.
std::shared_ptr<const operation> record_of(world& w, const event& marker) {
  if (!marker.record && w.spec.strict) {
    w.refuse(rule::unrecorded_event, cudaErrorInvalidResourceHandle, "the event was never recorded");
  }
  return marker.record;
}

}  // namespace

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    *event = w.new_handle<cudaEvent_t>();
    w.events.emplace(*event, cuda_double::event{.gpu = w.caller().device, .flags = flags});
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(__func__, call_kind::release, [&](world& w) {
    static_cast<void>(w.lookup(w.events, event));
    w.events.erase(event);
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    auto& marker = w.lookup(w.events, event);
    const auto& on = w.stream_at(stream);
    if (marker.gpu != on.gpu) {
      w.refuse(rule::wrong_device, cudaErrorInvalidResourceHandle, "the event and the stream are on different GPUs");
    }
    marker.record = w.enqueue(on, {.name = "an event"});
    marker.fruitless_queries = 0;
  });
}

// Its flags matter only during graph capture.
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call(__func__, call_kind::work, [&](world& w) {
    if (flags != 0) w.refuse(rule::bad_argument, cudaErrorInvalidValue, "flags are for graph capture");
    w.enqueue(w.stream_at(stream), {.name = "a wait", .awaited = record_of(w, w.lookup(w.events, event))});
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& marker = w.lookup(w.events, event);
    const auto record = record_of(w, marker);
    if (!record) return;
    // Only a replay may spin, for a brief window, and its events have no timers.
    if (marker.flags == cudaEventDisableTiming) {
      ++w.stats.spins_on_events;
    } else if ((marker.flags & cudaEventBlockingSync) == 0) {
      w.forbid_spinning(*record, "a timed event without cudaEventBlockingSync spins");
    }
    w.synchronize(*record);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call(__func__, call_kind::work, [&](world& w) {
    auto& marker = w.lookup(w.events, event);
    if (const auto record = record_of(w, marker)) w.poll(*record, marker.fruitless_queries);
  });
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& first = w.lookup(w.events, start);
    const auto& last = w.lookup(w.events, end);
    if (first.gpu != last.gpu) {
      w.refuse(rule::wrong_device, cudaErrorInvalidResourceHandle, "the events are on different GPUs");
    }
    if (((first.flags | last.flags) & cudaEventDisableTiming) != 0) {
      w.refuse(rule::bad_argument, cudaErrorInvalidResourceHandle, "an event has timing disabled");
    }
    if (!first.record || !last.record) {
      w.refuse(rule::unrecorded_event, cudaErrorInvalidResourceHandle, "an event was never recorded");
    }
    if (!w.has_ended(*first.record) || !w.has_ended(*last.record)) throw refusal{cudaErrorNotReady};
    const double ticks = std::round((last.record->end.seconds - first.record->end.seconds) / timer_resolution_seconds);
    *ms = static_cast<float>(ticks * timer_resolution_seconds * 1e3);
  });
}
