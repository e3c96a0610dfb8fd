// The runtime's calls about streams.
#include <algorithm>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr int least_priority = 0;
constexpr int greatest_priority = -5;

cudaError_t create_stream(const char* name, cudaStream_t* created, unsigned flags, int priority) {
  return call(name, call_kind::allocate, [&](world& w) {
    if (flags != cudaStreamDefault && flags != cudaStreamNonBlocking) {
      w.refuse(rule::bad_argument, cudaErrorInvalidValue, "no such flags");
    }
    if (flags == cudaStreamDefault && w.spec.strict) {
      w.refuse(rule::default_stream, cudaErrorInvalidValue, "a blocking stream waits for the application's work");
    }
    stream made = w.make_stream(w.caller().device,
                                flags == cudaStreamDefault ? stream_kind::blocking : stream_kind::non_blocking);
    made.priority = std::clamp(priority, greatest_priority, least_priority);
    *created = w.new_handle<cudaStream_t>();
    w.streams.emplace(*created, made);
  });
}

/// The legacy stream has not finished while a blocking stream is busy.
std::vector<std::shared_ptr<const operation>> unfinished_work(world& w, const stream& on) {
  std::vector<std::size_t> queues{on.queue};
  if (on.kind == stream_kind::legacy) {
    const auto& blocking = w.gpu_at(on.gpu).blocking_queues;
    queues.insert(queues.end(), blocking.begin(), blocking.end());
  }
  std::vector<std::shared_ptr<const operation>> last_ones;
  for (const std::size_t queue : queues) {
    if (auto last = w.work.last_unobserved(queue)) last_ones.push_back(std::move(last));
  }
  return last_ones;
}

}  // namespace

cudaError_t cudaStreamCreate(cudaStream_t* pStream) {
  return create_stream(__func__, pStream, cudaStreamDefault, least_priority);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
  return create_stream(__func__, pStream, flags, least_priority);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned flags, int priority) {
  return create_stream(__func__, pStream, flags, priority);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, call_kind::release, [&](world& w) {
    static_cast<void>(w.lookup(w.streams, stream));
    w.streams.erase(stream);
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  return call(__func__, call_kind::work, [&](world& /*w*/) {
    if (leastPriority != nullptr) *leastPriority = least_priority;
    if (greatestPriority != nullptr) *greatestPriority = greatest_priority;
  });
}

cudaError_t cudaStreamGetPriority(cudaStream_t hStream, int* priority) {
  return call(__func__, call_kind::work, [&](world& w) { *priority = w.stream_at(hStream).priority; });
}

cudaError_t cudaStreamGetFlags(cudaStream_t hStream, unsigned* flags) {
  return call(__func__, call_kind::work, [&](world& w) {
    *flags = w.stream_at(hStream).kind == stream_kind::non_blocking ? cudaStreamNonBlocking : cudaStreamDefault;
  });
}

extern "C" cudaError_t cudaStreamGetDevice(cudaStream_t hStream, int* device) {
  return call(__func__, call_kind::work, [&](world& w) { *device = w.stream_at(hStream).gpu; });
}

cudaError_t cudaStreamGetId(cudaStream_t hStream, unsigned long long* streamId) {
  return call(__func__, call_kind::work, [&](world& w) { *streamId = w.stream_at(hStream).queue + 1; });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* pCaptureStatus) {
  return call(__func__, call_kind::work, [&](world& w) {
    *pCaptureStatus = w.stream_at(stream).is_captured ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call(__func__, call_kind::query, [&](world& w) { std::swap(*mode, w.caller().capture_mode); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    for (const auto& last : unfinished_work(w, w.stream_at(stream))) {
      if (w.work.keeps_busy(last->queue)) w.forbid_spinning(*last, "a wait for a busy stream spins");
      w.synchronize(*last);
    }
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    for (const auto& last : unfinished_work(w, w.stream_at(stream))) {
      w.poll(*last, w.stream_at(stream).fruitless_queries);
    }
    w.stream_at(stream).fruitless_queries = 0;
  });
}
