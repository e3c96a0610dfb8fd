#pragma once

/// Marks a body that may run on the host and, when nvcc compiles it, on a GPU.
#ifdef __CUDACC__
#define YOKE_HD __host__ __device__
#else
#define YOKE_HD
#endif

// State that shared libraries must agree on, even when they are built with hidden visibility.
#define YOKE_DETAIL_SHARED __attribute__((visibility("default")))

// Marks the definitions in impl/. Each header ends by including its own, unless the program compiles them all once,
// through <yoke/runtime.hpp>.
#ifdef YOKE_SEPARATE_RUNTIME
#define YOKE_DETAIL_IMPL
#else
#define YOKE_DETAIL_IMPL inline
#endif
