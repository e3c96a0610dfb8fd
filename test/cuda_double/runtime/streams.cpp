// The runtime's calls about streams and events.
#include <cmath>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr std::size_t most_fruitless_queries = 64;
constexpr double timer_resolution_seconds = 0.5e-6;

/// Hardware treats an event that was never recorded as complete, so the wait would silently order nothing.
std::shared_ptr<const operation> record_of(world& w, const event& marker) {
  if (!marker.record) w.refuse(rule::unrecorded_event, cudaErrorInvalidResourceHandle, "the event was never recorded");
  return marker.record;
}

/// After a fault, a wait that spins may be the only one left.
void forbid_spinning(world& w, const operation& awaited, const char* detail) {
  if (!w.work.observed(awaited) && w.failed_call.empty()) w.report(rule::spinning_wait, detail);
}

}  // namespace

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    if (flags != cudaStreamNonBlocking) {
      w.refuse(rule::default_stream, cudaErrorInvalidValue, "a blocking stream waits for the application's work");
    }
    *pStream = w.new_handle<cudaStream_t>();
    w.streams.emplace(*pStream, stream{.gpu = w.caller().device, .queue = w.work.add_queue(w.caller().device)});
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, call_kind::release, [&](world& w) {
    static_cast<void>(w.stream_at(stream));
    w.streams.erase(stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    const std::size_t queue = w.stream_at(stream).queue;
    const auto last = w.work.last_unobserved(queue);
    if (!last) return;
    if (w.work.keeps_busy(queue)) forbid_spinning(w, *last, "a wait for a busy stream spins");
    w.synchronize(*last);
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return call(__func__, call_kind::work, [&](world& w) {
    if (flags != 0) w.refuse(rule::bad_argument, cudaErrorInvalidValue, "flags are for graph capture");
    w.enqueue(w.stream_at(stream), {.name = "a wait", .awaited = record_of(w, w.lookup(w.events, event))});
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call(__func__, call_kind::query, [&](world& w) { std::swap(*mode, w.caller().capture_mode); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    *event = w.new_handle<cudaEvent_t>();
    w.events.emplace(*event, cuda_double::event{.gpu = w.caller().device, .flags = flags});
  });
}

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

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, call_kind::work, [&](world& w) {
    const auto& marker = w.lookup(w.events, event);
    const auto record = record_of(w, marker);
    if ((marker.flags & cudaEventBlockingSync) == 0) {
      forbid_spinning(w, *record, "an event without cudaEventBlockingSync spins");
    }
    w.synchronize(*record);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call(__func__, call_kind::work, [&](world& w) {
    auto& marker = w.lookup(w.events, event);
    const auto record = record_of(w, marker);
    if (!record->done) {
      if (++marker.fruitless_queries <= most_fruitless_queries) throw refusal{cudaErrorNotReady};
      forbid_spinning(w, *record, "the event is being polled");
      w.run_until(*record);
    }
    w.work.observe(*record);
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
    const auto from = record_of(w, first);
    const auto to = record_of(w, last);
    if (!from->done || !to->done) throw refusal{cudaErrorNotReady};
    const double ticks = std::round((to->end - from->end) / timer_resolution_seconds);
    *ms = static_cast<float>(ticks * timer_resolution_seconds * 1e3);
  });
}
