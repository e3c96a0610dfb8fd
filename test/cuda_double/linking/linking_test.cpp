#include <doctest/doctest.h>

#include <cstdlib>

#include "cuda_double/runtime/machine.hpp"
#include "parts.hpp"

namespace {

cuda_double::machine* host = nullptr;  // Never destroyed: the globals that use it go after main().

}  // namespace

TEST_CASE("one global executor runs tasks from a .cpp file and a .cu file, and the process exits with 0") {
  host = new cuda_double::machine({.gpus = {{}, {}}});
  CHECK(linking::run_both(linking::add_task_with_nvcc));
  CHECK(host->stats().gpus[0].kernels + host->stats().gpus[1].kernels > 0);
  CHECK(host->take_violations().empty());
  // As the real runtime does, it goes before any global that was built before its first use.
  REQUIRE(std::atexit([] { host->unload(); }) == 0);
}
