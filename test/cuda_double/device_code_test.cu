// The stand-in runs device code as a GPU would. It is one file for nvcc, which is slow to start.
#include "device_code/arithmetic.cuh"
#include "device_code/calls.cuh"
#include "device_code/cooperation.cuh"
#include "device_code/planted_faults.cuh"
#include "raw_kernels.hpp"

namespace cuda_double {

__global__ void run(do_nothing /*step*/) {}
__global__ void run(store step) { *step.target = step.value; }
__global__ void run(append_letter step) { atomicExch(&step.text[atomicAdd(step.text, 1) + 1], step.letter); }

template <class Step>
const void* stub_of() {
  return reinterpret_cast<const void*>(static_cast<void (*)(Step)>(run));
}

const void* kernel_for(do_nothing /*step*/) { return stub_of<do_nothing>(); }
const void* kernel_for(store /*step*/) { return stub_of<store>(); }
const void* kernel_for(append_letter /*step*/) { return stub_of<append_letter>(); }

}  // namespace cuda_double
