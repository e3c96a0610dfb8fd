// What the host code that nvcc generates expects of the runtime. A launch with <<<>>> arrives at cudaLaunchKernel.
#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>

#include "modules.hpp"
#include "world.hpp"

using namespace cuda_double;

namespace {

struct call_configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

// A stack, since a launch's arguments may themselves launch. It has no destructor, since those of globals may launch.
thread_local std::array<call_configuration, 16> configurations;
thread_local std::size_t pending_configurations = 0;

code_module* module_of(void** handle) { return reinterpret_cast<code_module*>(handle); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): nvcc chose the names
extern "C" {

void** __cudaRegisterFatBinary(void* fatbin) {
  const runtime_lock lock;
  return reinterpret_cast<void**>(registered().modules.emplace_back(new code_module(fatbin)));
}

void __cudaRegisterFatBinaryEnd(void** /*module*/) {}
void __cudaUnregisterFatBinary(void** /*module*/) {}
char __cudaInitModule(void** /*module*/) { return 1; }

void __cudaRegisterFunction(void** module, const char* stub, char* /*function*/, const char* name, int /*thread_limit*/,
                            uint3* /*thread*/, uint3* /*block*/, dim3* /*block_size*/, dim3* /*grid_size*/,
                            int* /*warp_size*/) {
  const runtime_lock lock;
  registered().kernels[stub] = {module_of(module), name};
}

void __cudaRegisterVar(void** module, char* shadow, char* /*device_variable*/, const char* name, int /*external*/,
                       std::size_t /*bytes*/, int /*constant*/, int /*global*/) {
  const runtime_lock lock;
  registered().variables[shadow] = {module_of(module), name};
}

void __cudaRegisterManagedVar(void** module, void** host_pointer, char* /*device_variable*/, const char* name,
                              int /*external*/, std::size_t /*bytes*/, int /*constant*/, int /*global*/) {
  const runtime_lock lock;
  ptx::program& code = module_of(module)->code();
  *host_pointer = registered().managed(code, code.source().variables.at(name)).data;
  registered().variables[*host_pointer] = {module_of(module), name};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  configurations.at(pending_configurations++) = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes, void* stream) {
  if (pending_configurations == 0) return cudaErrorMissingConfiguration;
  const call_configuration& last = configurations[--pending_configurations];
  *grid = last.grid;
  *block = last.block;
  *shared_bytes = last.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = last.stream;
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
