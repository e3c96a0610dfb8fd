#include "busy_kernel.hpp"

namespace cuda_double {

__global__ void busy_kernel() {}

void launch_busy_kernel(unsigned threads, cudaStream_t stream) { busy_kernel<<<busy_blocks, threads, 0, stream>>>(); }

}  // namespace cuda_double
