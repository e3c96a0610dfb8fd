#pragma once

/// Marks a body that may run on the host and, when nvcc compiles it, on a GPU.
#ifdef __CUDACC__
#define YOKE_HD __host__ __device__
#else
#define YOKE_HD
#endif

// State that shared libraries must agree on, even when they are built with hidden visibility.
#define YOKE_DETAIL_SHARED __attribute__((visibility("default")))
