#include "busy_kernel.hpp"

namespace cuda_double {

__global__ void busy_kernel() {}

void launch_busy_kernel(unsigned threads, cudaStream_t stream) { busy_kernel<<<1, threads, 0, stream>>>(); }

}  // namespace cuda_double
