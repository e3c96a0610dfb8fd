#pragma once

// The C interface that a Spark worker loads. No exception crosses it. An executor is for one thread at a time.
#include <stddef.h>  // NOLINT(modernize-deprecated-headers)

#include "arrow_c_data.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum kmeans_status {  // NOLINT(performance-enum-size): C's
  kmeans_ok = 0,
  kmeans_bad_data = 1,  ///< The executor is as good as before.
  kmeans_failed = 2,    ///< Anything else. A GPU may be lost to the process.
};

struct kmeans_devices {
  size_t cores;  ///< Each GPU takes one, and the CPU device has the rest, or at least one.
  int every_gpu;
  const int* gpus;  ///< CUDA's numbers, when every_gpu is 0.
  size_t gpu_count;
  const double* slowdowns;  ///< One for each emulated device.
  size_t emulated_count;
};

/// The caller's arrays for one pass of Lloyd's algorithm.
struct kmeans_pass {
  size_t clusters;
  size_t dimensions;
  const double* centres;  ///< clusters x dimensions
  double* sums;           ///< Likewise, of the points nearest to each centre.
  int64_t* counts;
  double inertia;  ///< The sum of the squared distances to those centres.
};

/// One device's part in the last batch that had rows and succeeded.
struct kmeans_device_use {
  const char* name;
  double planned_share;  ///< Before any stealing, so it shows what earlier batches taught.
  size_t rows;
};

struct kmeans_history {
  size_t batches;
  double seconds;  ///< Spent running them.
  const struct kmeans_device_use* devices;
  size_t device_count;
};

struct kmeans_executor;

enum kmeans_status kmeans_open(const struct kmeans_devices* devices, struct kmeans_executor** opened);
void kmeans_close(struct kmeans_executor* executor);

/// Adds a column of type list<float32> to the pass's sums, counts and inertia, or on failure leaves them as they were.
/// The column is neither kept nor released.
enum kmeans_status kmeans_add_batch(struct kmeans_executor* executor, const struct ArrowSchema* type,
                                    const struct ArrowArray* column, struct kmeans_pass* pass);

/// Its pointers are good until the executor's next batch.
struct kmeans_history kmeans_history_of(const struct kmeans_executor* executor);

/// The message of this thread's last failure.
const char* kmeans_last_error(void);  // NOLINT(modernize-redundant-void-arg)

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
