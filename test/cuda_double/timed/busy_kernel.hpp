#pragma once

#include <driver_types.h>

namespace cuda_double {

inline constexpr unsigned most_busy_threads = 1024;
/// So that yoke's own small kernels take little time beside it.
inline constexpr unsigned busy_blocks = 4;

/// Launches blocks whose threads run one instruction each. It is quick to interpret, and its virtual time is in
/// proportion to `threads`.
void launch_busy_kernel(unsigned threads, cudaStream_t stream);

}  // namespace cuda_double
