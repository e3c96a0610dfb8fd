// The names that `--default-stream per-thread` gives the calls which take a stream, or imply one.
#include "world.hpp"

namespace {

template <class Call>
cudaError_t per_thread(Call call) {
  cuda_double::null_stream_is_per_thread = true;
  const cudaError_t result = call();
  cuda_double::null_stream_is_per_thread = false;
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): the lists bring their own; CUDA's names
#define PER_THREAD(name, suffix, parameters, arguments) \
  extern "C" cudaError_t name##_##suffix parameters {   \
    return per_thread([&] { return name arguments; });  \
  }

PER_THREAD(cudaMemcpy, ptds, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind), (to, from, bytes, kind))
PER_THREAD(cudaMemcpyAsync, ptsz, (void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t on),
           (to, from, bytes, kind, on))
PER_THREAD(cudaMemcpy2D, ptds,
           (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows,
            cudaMemcpyKind kind),
           (to, to_pitch, from, from_pitch, width, rows, kind))
PER_THREAD(cudaMemcpy2DAsync, ptsz,
           (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t rows,
            cudaMemcpyKind kind, cudaStream_t on),
           (to, to_pitch, from, from_pitch, width, rows, kind, on))
PER_THREAD(cudaMemset, ptds, (void* to, int value, size_t bytes), (to, value, bytes))
PER_THREAD(cudaMemsetAsync, ptsz, (void* to, int value, size_t bytes, cudaStream_t on), (to, value, bytes, on))
PER_THREAD(cudaMemset2D, ptds, (void* to, size_t pitch, int value, size_t width, size_t rows),
           (to, pitch, value, width, rows))
PER_THREAD(cudaMemset2DAsync, ptsz, (void* to, size_t pitch, int value, size_t width, size_t rows, cudaStream_t on),
           (to, pitch, value, width, rows, on))
PER_THREAD(cudaMallocAsync, ptsz, (void** block, size_t bytes, cudaStream_t on), (block, bytes, on))
PER_THREAD(cudaMallocFromPoolAsync, ptsz, (void** block, size_t bytes, cudaMemPool_t pool, cudaStream_t on),
           (block, bytes, pool, on))
PER_THREAD(cudaFreeAsync, ptsz, (void* block, cudaStream_t on), (block, on))
PER_THREAD(cudaStreamQuery, ptsz, (cudaStream_t on), (on))
PER_THREAD(cudaStreamSynchronize, ptsz, (cudaStream_t on), (on))
PER_THREAD(cudaStreamGetFlags, ptsz, (cudaStream_t on, unsigned* flags), (on, flags))
PER_THREAD(cudaStreamGetPriority, ptsz, (cudaStream_t on, int* priority), (on, priority))
PER_THREAD(cudaStreamGetId, ptsz, (cudaStream_t on, unsigned long long* id), (on, id))
PER_THREAD(cudaStreamIsCapturing, ptsz, (cudaStream_t on, cudaStreamCaptureStatus* status), (on, status))
PER_THREAD(cudaStreamWaitEvent, ptsz, (cudaStream_t on, cudaEvent_t event, unsigned flags), (on, event, flags))
PER_THREAD(cudaStreamAddCallback, ptsz, (cudaStream_t on, cudaStreamCallback_t callback, void* data, unsigned flags),
           (on, callback, data, flags))
PER_THREAD(cudaEventRecord, ptsz, (cudaEvent_t event, cudaStream_t on), (event, on))
PER_THREAD(cudaEventRecordWithFlags, ptsz, (cudaEvent_t event, cudaStream_t on, unsigned flags), (event, on, flags))
PER_THREAD(cudaLaunchHostFunc, ptsz, (cudaStream_t on, cudaHostFn_t function, void* data), (on, function, data))
PER_THREAD(cudaLaunchKernel, ptsz,
           (const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes, cudaStream_t on),
           (kernel, grid, block, arguments, shared_bytes, on))
PER_THREAD(cudaLaunchKernelExC, ptsz, (const cudaLaunchConfig_t* launch, const void* kernel, void** arguments),
           (launch, kernel, arguments))

#if CUDART_VERSION >= 12080
PER_THREAD(cudaStreamGetDevice, ptsz, (cudaStream_t on, int* device), (on, device))
#endif
#if CUDART_VERSION >= 12050
PER_THREAD(cudaGetDriverEntryPointByVersion, ptsz,
           (const char* symbol, void** function, unsigned version, unsigned long long flags,
            cudaDriverEntryPointQueryResult* status),
           (symbol, function, version, flags, status))
#endif
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

#undef PER_THREAD
