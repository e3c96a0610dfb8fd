// What the host code that nvcc generates expects of the runtime. Device code is never loaded, so there is nothing to
// register; a launch with <<<>>> arrives at cudaLaunchKernel.
#include <cuda_runtime_api.h>

#include <cstddef>
#include <vector>

namespace {

struct call_configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

thread_local std::vector<call_configuration> configurations;  // A launch's arguments may themselves launch.
void* module_handle = nullptr;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): nvcc chose the names
extern "C" {

void** __cudaRegisterFatBinary(void* /*code*/) { return &module_handle; }
void __cudaRegisterFatBinaryEnd(void** /*module*/) {}
void __cudaUnregisterFatBinary(void** /*module*/) {}
char __cudaInitModule(void** /*module*/) { return 1; }

void __cudaRegisterFunction(void** /*module*/, const char* /*stub*/, char* /*function*/, const char* /*name*/,
                            int /*thread_limit*/, uint3* /*thread*/, uint3* /*block*/, dim3* /*block_size*/,
                            dim3* /*grid_size*/, int* /*warp_size*/) {}

void __cudaRegisterVar(void** /*module*/, char* /*host_variable*/, char* /*device_variable*/, const char* /*name*/,
                       int /*external*/, std::size_t /*bytes*/, int /*constant*/, int /*global*/) {}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes, void* stream) {
  if (configurations.empty()) return cudaErrorMissingConfiguration;
  *grid = configurations.back().grid;
  *block = configurations.back().block;
  *shared_bytes = configurations.back().shared_bytes;
  *static_cast<cudaStream_t*>(stream) = configurations.back().stream;
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared_bytes,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
