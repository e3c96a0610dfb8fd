// yoke's CUDA back end on the stand-in. It is one file for nvcc, so that all the tests share their kernels.
#include <doctest/doctest.h>

TEST_SUITE_BEGIN("conformance");
#include "conformance/suite.hpp"
TEST_SUITE_END();

#include "backend/accumulating.cuh"
#include "backend/borrowing.cuh"
#include "backend/devices.cuh"
#include "backend/faults.cuh"
#include "backend/memory.cuh"
#include "backend/ordering.cuh"
#include "backend/platforms.cuh"
#include "backend/sharing.cuh"
#include "backend/threads.cuh"

std::vector<conformance::platform> conformance::platforms() {
  using wishes = const std::vector<device_wish>&;
  return {{"GPUs", [](wishes devices, std::uint64_t seed) { return cuda_double::open_rig(devices, seed, false); }},
          {"GPUs and others",
           [](wishes devices, std::uint64_t seed) { return cuda_double::open_rig(devices, seed, true); }}};
}
