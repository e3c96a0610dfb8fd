#pragma once

#include "cuda_double/runtime/timing.hpp"

namespace cuda_double {

/// For machine_spec::clock. From the first call on, the calling thread and all that it starts run one at a time, and
/// the process's clocks, sleeps and waits go by virtual time. Host code takes none, but for what `cost` lists.
///
/// Call it before any other thread starts. It replaces the C library's functions, which rules out the sanitizers.
host_clock& virtual_time();

}  // namespace cuda_double
